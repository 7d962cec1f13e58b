report_sources += files('lines.c')
