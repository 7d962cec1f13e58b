cubin_sources = files('cubin.c', 'line_table.c')

recorder_sources += cubin_sources + files(
  'cubins.c',
  'reservation.c',
  'sampler.c',
  'sampling.c',
  'shortfalls.c',
  'tally.c',
  '../../src/base/array.c',
)
