report_sources += files(
  'condition.c',
  'diff.c',
  'diff_write.c',
  'digest.c',
  'estimate.c',
  'gate.c',
)
