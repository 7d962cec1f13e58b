report_sources += files('../../analysis/gain.c', '../../analysis/gain_replay.c', 'estimate.c')
