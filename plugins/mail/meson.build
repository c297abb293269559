shared_module(
    'mail-plugin',
    'headers.c',
    'job.c',
    'plugin.c',
    'service.c',
    'spool.c',
    'step.c',
    dependencies: [plugin_api, glib, curl, systemd],
    kwargs: stock_plugin_options,
)
