report_sources += files('html.c')
