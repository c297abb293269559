foreach scope : ['system', 'user']
    subdir(scope)
endforeach
install_data('tranche.sysusers', rename: 'tranche.conf', install_dir: prefix / 'lib/sysusers.d')
install_data('tranche.catalog', install_dir: prefix / 'lib/systemd/catalog')
