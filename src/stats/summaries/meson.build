engine_sources += files('summary.c')
engine_sources += custom_target(
  input: ['prelude.cl', 'layout.h', 'summary.cl', 'sketches.cl'],
  output: 'summary_sources.c',
  command: embed,
)
