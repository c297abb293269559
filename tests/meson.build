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
foreach shape : ['shorter', 'longer']
    shared_module(
        shape + '-plugin',
        'plugins/sizes.c',
        c_args: '-DLONGER=@0@'.format((shape == 'longer').to_int()),
        dependencies: plugin_api,
        kwargs: plugin_options,
    )
endforeach
foreach name : ['pulse', 'tasks', 'stages', 'sums']
    shared_module(name + '-plugin', 'plugins' / name + '.c', dependencies: plugin_api, kwargs: plugin_options)
endforeach
foreach name : ['faulty-disk', 'fake-nfs']
    shared_module(name, 'plugins' / name + '.c', name_prefix: '', override_options: 'b_sanitize=none')
endforeach

executable('orders', 'bench/orders.c')
executable('stamp', 'bench/stamp.c')
foreach name : ['latency', 'calls']
    executable(name, 'bench' / name + '.c', dependencies: systemd)
endforeach

cmocka = dependency('cmocka')
foreach name, parts : {
    'values': [[], common],
    'calendar': [[], queue],
    'expressions': [[], expr],
    'link': [[], common],
    'power-loss': ['unit/fragile-disk.c', queue],
    'scan': [['../plugins/formats/scan.c', '../plugins/formats/fields.c'], [plugin_api, glib]],
}
    program = executable('test-' + name, 'unit/test-@0@.c'.format(name), parts[0], dependencies: [parts[1], cmocka])
    test(name, program, env: {'G_SLICE': 'always-malloc', 'UBSAN_OPTIONS': 'halt_on_error=1'}, timeout: 900)
endforeach
