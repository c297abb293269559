shared_module(
    'files-plugin',
    'events.c',
    'folder.c',
    'jobs.c',
    'names.c',
    'plugin.c',
    'readiness.c',
    'scan.c',
    'transfer.c',
    dependencies: [plugin_api, glib],
    kwargs: stock_plugin_options,
)
