if get_option('console')
    pagedir = datadir / 'cockpit/tranche'
    install_subdir(
        'page',
        strip_directory: true,
        exclude_files: 'types.d.ts',
        exclude_directories: 'yaml',
        install_dir: pagedir,
    )
    install_subdir('/usr/share/nodejs/yaml/browser/dist', strip_directory: true, install_dir: pagedir / 'yaml')
    install_data('/usr/share/doc/node-yaml/copyright', install_dir: pagedir / 'yaml')
endif
