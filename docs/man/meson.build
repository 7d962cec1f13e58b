scdoc = find_program('scdoc', required: false)
if not scdoc.found()
  summary('man pages', 'left out: they need scdoc')
  subdir_done()
endif

foreach page : [
  'ktrace.1',
  'ktrace-attach.1',
  'ktrace-report.1',
  'ktrace-run.1',
  'ktrace-top.1',
  'ktrace.7',
]
  custom_target(
    page,
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[1],
  )
endforeach
