foreach scope : ['system', 'user']
    subdir(scope)
endforeach
install_subdir('sysusers', strip_directory: true, install_dir: prefix / 'lib/sysusers.d')
install_data('tranche.catalog', install_dir: prefix / 'lib/systemd/catalog')
