cmocka = dependency('cmocka', required: false, disabler: true)

dump = executable('dump', 'dump.c', dependencies: reader)

subdir('sim')
subdir('unit')
subdir('standin')
subdir('annotate')
subdir('attach')
subdir('gpu')
subdir('fuzz')
