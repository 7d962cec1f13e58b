ktrace_report = executable(
  'ktrace-report',
  'ktrace-report.c',
  c_args: inlining,
  dependencies: report,
  install: true,
)

ktrace = executable(
  'ktrace',
  'ktrace.c',
  files('../src/command/command.c', '../src/command/run.c', '../src/command/top.c'),
  attach_sources,
  c_args: '-DKT_BINDIR_TO_LIBDIR="@0@"'.format('..' / get_option('libdir')),
  dependencies: [report, attach_dependencies],
  install: true,
)

# bash-completion loads the file that has the command's name.
completions = get_option('datadir') / 'bash-completion' / 'completions'
install_data('completion.sh', rename: 'ktrace', install_dir: completions)
install_symlink('ktrace-report', pointing_to: 'ktrace', install_dir: completions)
