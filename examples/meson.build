foreach name : ['hello', 'low-space', 'initials', 'luhn', 'rates']
    source = 'plugin' / name + '.c'
    shared_module(name + '-plugin', source, dependencies: plugin_api, kwargs: plugin_options)
    install_data(source, install_dir: docdir / 'examples/plugin')
endforeach
install_data('jobs/backup.yaml', 'jobs/orders.yaml', install_dir: docdir / 'examples/jobs')
