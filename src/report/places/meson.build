report_sources += files('ranges.c', 'sites.c')
