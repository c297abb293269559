configure_file(
    input: 'tranche@.service.in',
    output: 'tranche@.service',
    configuration: paths,
    install_dir: prefix / 'lib/systemd/system',
)
# On the Unix socket it is root only to become the connecting user.
foreach unit : [
    {'name': 'tranche-rpc', 'for': '', 'user': 'root', 'capabilities': 'CAP_SETUID CAP_SETGID'},
    {'name': 'tranche-rpc-tcp', 'for': ' for TCP', 'user': 'tranche-rpc', 'capabilities': ''},
]
    install_data(unit['name'] + '.socket', install_dir: prefix / 'lib/systemd/system')
    configure_file(
        input: 'tranche-rpc.service.in',
        output: unit['name'] + '.service',
        configuration: paths + unit,
        install_dir: prefix / 'lib/systemd/system',
    )
endforeach
