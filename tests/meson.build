foreach name, version : {'probe': '1', 'probe2': '2'}
    shared_module(
        name + '-plugin',
        'plugins/probe.c',
        c_args: '-DVERSION="@0@"'.format(version),
        dependencies: plugin_api,
        kwargs: plugin_options,
    )
endforeach
foreach fault : ['crashes', 'exits', 'hangs', 'default', 'name', 'empty', 'short', 'abi']
    shared_module(
        fault + '-plugin',
        'plugins/broken.c',
        c_args: '-DFAULT="@0@"'.format(fault),
        dependencies: plugin_api,
        kwargs: plugin_options,
    )
endforeach
shared_module('faulty-disk', 'plugins/faulty-disk.c', name_prefix: '', override_options: 'b_sanitize=none')

executable('stamp', 'bench/stamp.c')
executable('latency', 'bench/latency.c', dependencies: systemd)
