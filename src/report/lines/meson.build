report_sources += files('lines.c', 'profile.c', 'source.c', 'stall_words.c')
