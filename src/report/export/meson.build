report_sources += files(
  'export.c',
  'nsys_facts.c',
  'nsys_tables.c',
  'packets.c',
  'perfetto.c',
  'sheets.c',
  'sqlite.c',
  'tracks.c',
)

perfetto_messages = custom_target(
  input: 'perfetto.proto',
  output: ['perfetto.pb-c.c', 'perfetto.pb-c.h'],
  command: [
    find_program('protoc-c'),
    '--proto_path=@CURRENT_SOURCE_DIR@',
    '--c_out=@OUTDIR@',
    '@INPUT@',
  ],
)
report_sources += perfetto_messages
report_dependencies += dependency('libprotobuf-c')
