report_sources += files(
  '../../analysis/gain.c',
  '../../analysis/gain_replay.c',
  'condition.c',
  'diff.c',
  'diff_write.c',
  'digest.c',
  'estimate.c',
  'gate.c',
  'progress.c',
)
