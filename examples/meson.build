# plugin/ is a project of its own, for use outside this tree.
foreach name : ['hello', 'pack', 'count-lines', 'low-space', 'initials', 'luhn', 'rates']
    shared_module(name + '-plugin', 'plugin' / name + '.c', dependencies: plugin_api, kwargs: plugin_options)
endforeach
install_subdir('plugin', install_dir: docdir / 'examples')
install_subdir('jobs', install_dir: docdir / 'examples')
