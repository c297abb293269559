foreach name : ['tranche@.service', 'tranche-rpc.service']
    configure_file(input: name + '.in', output: name, configuration: paths, install_dir: prefix / 'lib/systemd/user')
endforeach
install_data('tranche-rpc.socket', install_dir: prefix / 'lib/systemd/user')
