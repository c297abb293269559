configure_file(
    input: 'tranche@.service.in',
    output: 'tranche@.service',
    configuration: paths,
    install_dir: prefix / 'lib/systemd/user',
)
