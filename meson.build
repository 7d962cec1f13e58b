project(
  'ktrace',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
# Clang builds the fuzzers.
oldest_version = {'gcc': '16', 'clang': '22'}.get(cc.get_id(), '')
if oldest_version == '' or cc.version().version_compare('<' + oldest_version)
  error('ktrace needs GCC 16 or later, and this is', cc.get_id(), cc.version() + '. Name one in CC.')
endif

add_project_arguments(
  '-std=c23', # The option c_std takes it only from Meson 1.4.
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DKT_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wvla',
  language: 'c',
)

includes = include_directories('include', 'src')

subdir('include')
subdir('src')
subdir('inject')
subdir('tools')
subdir('docs/man')
subdir('examples')
subdir('tests')

manual = get_option('datadir') / 'doc' / 'ktrace'
install_data('README.md', 'CHANGELOG.md', install_dir: manual)
install_subdir('docs', install_dir: manual, exclude_directories: 'man')
