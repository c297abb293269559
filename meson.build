project(
    'tranche',
    'c',
    version: '0.1.0',
    meson_version: '>= 1.0.0',
    default_options: ['c_std=gnu2x', 'warning_level=2', 'buildtype=debugoptimized', 'sysconfdir=/etc'],
)

cc = meson.get_compiler('c')
add_project_arguments(
    '-D_GNU_SOURCE',
    cc.get_supported_arguments(
        '-Wformat=2',
        '-Wmissing-prototypes',
        '-Wshadow',
        '-Wstrict-prototypes',
        '-Wvla',
        '-Wno-format-nonliteral',
        '-Wno-format-truncation',
        '-Wno-missing-field-initializers',
        '-Wno-unused-parameter',
        '-fstack-protector-strong',
    ),
    language: 'c',
)
# Binding at load time also spares each forked batch its own symbol lookups.
add_project_link_arguments('-Wl,-z,now', '-Wl,-z,relro', language: 'c')

glib = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')
systemd = dependency('libsystemd', version: '>= 252')
sqlite = dependency('sqlite3', version: '>= 3.37')
inih = dependency('inih')
yaml = dependency('yaml-0.1')
maths = cc.find_library('m')
pcre = dependency('libpcre2-8')
isal = dependency('libisal')
jansson = dependency('jansson', version: '>= 2.13')
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.74')
curl = dependency('libcurl', version: '>= 7.56')
libpq = dependency('libpq', version: '>= 12', include_type: 'system')
smartcols = dependency('smartcols', include_type: 'system')

prefix = get_option('prefix')
bindir = prefix / get_option('bindir')
datadir = prefix / get_option('datadir')
# Not libdir: the paths are public, and the same on every architecture.
librarydir = prefix / 'lib/tranche'
plugindir = librarydir / 'ext'
docdir = datadir / 'doc/tranche'

config = configuration_data()
config.set_quoted('TRANCHE_VERSION', meson.project_version())
config.set_quoted('LIBRARY_FROM_BINDIR', '../lib/tranche')
paths = {'bindir': bindir, 'librarydir': librarydir}

subdir('src')
subdir('src/console')
subdir('plugins')
subdir('examples')
subdir('units')
subdir('dbus')
subdir('policy')
subdir('man')
subdir('completion')
install_data('docs/limits.md', 'docs/migrating.md', 'docs/plugin-tutorial.md', 'docs/scaling.md', install_dir: docdir)
if get_option('tests')
    subdir('tests')
endif
