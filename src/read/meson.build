reader_dependencies = [xxhash, zstd, import_dependencies]
reader_library = static_library(
  'ktrace-reader',
  files('ahead.c', 'gather.c', 'imports.c', 'reader.c', 'recognise.c'),
  unknown_source + base_sources + format_reader_sources + import_sources,
  include_directories: includes,
  dependencies: reader_dependencies,
  c_args: inlining,
  pic: true,
  install: true,
)
reader = declare_dependency(
  include_directories: includes,
  link_with: reader_library,
  dependencies: reader_dependencies,
)

import('pkgconfig').generate(
  reader_library,
  name: 'ktrace',
  description: 'Reads traces of CUDA programs',
)
