# Stock plugins see the public header and nothing else of Tranche.
plugin_options = {'name_prefix': '', 'gnu_symbol_visibility': 'hidden'}
stock_plugin_options = plugin_options + {'install': true, 'install_dir': plugindir}

subdir('checksum')
subdir('files')
subdir('formats')
subdir('mail')
subdir('postgres')
subdir('rows')
subdir('sqlite')
