import_sources = files(
  'database.c',
  'descriptor_vfs.c',
  'json.c',
  'kineto.c',
  'kineto_records.c',
  'nsys.c',
  'nsys_capture.c',
  'nsys_nvtx.c',
  'nsys_session.c',
  'staging.c',
  'stalls.c',
  'words.c',
)
import_dependencies = [
  dependency('sqlite3', version: '>=3.31'),
  dependency('threads'),
  dependency('yajl'),
  dependency('zlib'),
]
