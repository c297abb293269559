shared_module(
    'postgres-plugin',
    'binary.c',
    'connection.c',
    'encode.c',
    'read.c',
    'statements.c',
    'tables.c',
    'write.c',
    dependencies: [plugin_api, glib, libpq],
    kwargs: stock_plugin_options,
)
