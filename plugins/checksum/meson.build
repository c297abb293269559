shared_module('checksum-plugin', 'checksum.c', dependencies: [plugin_api, glib], kwargs: stock_plugin_options)
