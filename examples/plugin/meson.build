# meson setup build && ninja -C build && tranchectl run --plugin build hello NAME=world
project('tranche-examples', 'c', default_options: ['warning_level=2'])

tranche = dependency('tranche')
foreach name : [
    'hello', # a job
    'pack', # a job with a tree of steps
    'count-lines', # a task, which is a type of step
    'initials', # stages that take a row at a time
    'luhn', # a stage that takes blocks
    'low-space', # a trigger
    'rates', # a service
]
    shared_module(
        name + '-plugin',
        name + '.c',
        name_prefix: '',
        c_args: '-Wno-unused-parameter',
        dependencies: tranche,
        install: true,
        install_dir: tranche.get_variable('plugindir'),
    )
endforeach
