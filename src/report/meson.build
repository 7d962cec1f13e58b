report_dependencies = [
  reader,
  dependency('yajl'),
  cc.find_library('m'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

report_sources = []
subdir('compare')
subdir('export')
subdir('html')
subdir('lines')
subdir('places')

# The analysis, the views and the formats.
report = declare_dependency(
  link_with: static_library(
    'ktrace-report',
    analysis_sources + report_sources,
    files(
      'advice.c',
      'advice_waves.c',
      'csv.c',
      'cutoff.c',
      'dispatch.c',
      'filter.c',
      'json.c',
      'lists.c',
      'live.c',
      'losses.c',
      'memory_view.c',
      'names.c',
      'options.c',
      'progress.c',
      'prose.c',
      'report.c',
      'request.c',
      'story.c',
      'summary.c',
      'summary_text.c',
      'terminal.c',
      'text.c',
      'totals.c',
      'waves_view.c',
      'wording.c',
      'words.c',
    ),
    c_args: inlining,
    dependencies: report_dependencies,
  ),
  dependencies: report_dependencies,
)
