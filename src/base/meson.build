xxhash = dependency('libxxhash').partial_dependency(compile_args: true, includes: true)

# Every event passes through a dozen files, so inlining across them saves a fifth of a report's
# time. Fat objects keep the installed library usable without it.
is_optimised = get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none'
inlining = cc.get_id() == 'gcc' and is_optimised ? ['-O3', '-flto=auto', '-ffat-lto-objects'] : []

# Apart from the rest, because the tracer needs it too.
unknown_source = files('unknown.c')
base_sources = files(
  'array.c',
  'catalog.c',
  'duration.c',
  'fail.c',
  'file.c',
  'map.c',
  'relay.c',
  'sorter.c',
)
