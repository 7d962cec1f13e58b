zstd = dependency('libzstd')

# The writer, for the tracer and for tests. Whoever links it chooses a shared or a static zstd.
format_writer = declare_dependency(
  include_directories: includes,
  link_with: static_library(
    'ktrace-writer',
    files('batch.c', 'chunk.c', 'encoder.c', 'schema.c', 'stall_names.c', 'writer.c') + unknown_source,
    include_directories: includes,
    dependencies: [xxhash, zstd.partial_dependency(compile_args: true, includes: true)],
    gnu_symbol_visibility: 'hidden',
    pic: true,
    override_options: ['optimization=3'], # Which vectorises the loops over columns.
  ),
)

format_reader_sources = files(
  'archive.c',
  'chunk.c',
  'cursor.c',
  'origin.c',
  'scanner.c',
  'schema.c',
  'stall_names.c',
  'table.c',
)
