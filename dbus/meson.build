install_data('io.tranche.Queue1.conf', install_dir: datadir / 'dbus-1/system.d')
foreach scope, folder : {'system': 'system-services', 'user': 'services'}
    install_data(
        'default-@0@.service'.format(scope),
        rename: 'io.tranche.Queue1.default.service',
        install_dir: datadir / 'dbus-1' / folder,
    )
endforeach
install_data(
    'io.tranche.Batch1.xml',
    'io.tranche.Job1.xml',
    'io.tranche.Queue1.xml',
    'io.tranche.Trigger1.xml',
    install_dir: datadir / 'dbus-1/interfaces',
)
