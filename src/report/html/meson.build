# Scripts share one scope, and run in this order.
page_sources = files(
  'page/page.html',
  'page/colours.css',
  'page/layout.css',
  'page/dom.js',
  'page/words.js',
  'page/data.js',
  'page/colours.js',
  'page/rows.js',
  'page/view.js',
  'page/paint.js',
  'page/paint_charts.js',
  'page/paint_spans.js',
  'page/paint_timeline.js',
  'page/describe.js',
  'page/pointer.js',
  'page/controls.js',
  'page/summary.js',
  'page/tables.js',
  'page/main.js',
)

report_sources += files(
  'detail.c',
  'html.c',
  'lanes.c',
  'overview.c',
  'section.c',
  'spots.c',
  'timeline.c',
  'timeline_json.c',
)
report_sources += custom_target(
  input: page_sources,
  output: 'page.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
