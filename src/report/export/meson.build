report_sources += files('perfetto.c', 'sqlite.c')
