page_files = files(
  'page/api.js',
  'page/base.css',
  'page/charts.js',
  'page/code.js',
  'page/dataset-list.js',
  'page/dom.js',
  'page/draft.js',
  'page/editor.css',
  'page/editor.js',
  'page/estimates.js',
  'page/format.js',
  'page/icon.svg',
  'page/index.html',
  'page/job-components.js',
  'page/job-list.js',
  'page/job-page.js',
  'page/job-provenance.js',
  'page/jobs.css',
  'page/levels.js',
  'page/main.js',
  'page/paged-list.js',
  'page/pilot.js',
  'page/plot.js',
  'page/sign-in.js',
  'page/spec-form.js',
  'page/spec.js',
  'page/sweep-chart.js',
  'page/sweep-list.js',
  'page/sweep-page.js',
)
gallery = custom_target(
  input: example_specs,
  output: 'gallery.json',
  command: [find_program('gallery'), '@INPUT@'],
  capture: true,
)

service_sources += files('assets.c')
service_sources += custom_target(
  input: [page_files, gallery, get_option('chart_js')],
  output: 'web_files.c',
  command: embed,
)
