high_register_pressure_sources += files(
  'binary_linear.c',
  'binary_nested.c',
  'digits.c',
  'points.c',
  'shifts.c',
  'streams.c',
)
