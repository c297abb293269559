shared_module(
    'sqlite-plugin',
    'database.c',
    'read.c',
    'statements.c',
    'tables.c',
    'write.c',
    dependencies: [plugin_api, glib, sqlite],
    kwargs: stock_plugin_options,
)
