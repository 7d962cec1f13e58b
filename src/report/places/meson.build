report_dependencies += [dependency('libdw'), dependency('libelf')]
report_sources += files(
  'costs.c',
  'elf_file.c',
  'frame.c',
  'groups.c',
  'ranges.c',
  'sites.c',
  'slow.c',
  'stacks.c',
  'symbols.c',
)
