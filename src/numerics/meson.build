engine_sources += files('operations.c')

# These also compile as OpenCL C.
portable_headers = files(
  'angles.h',
  'arithmetic.h',
  'coefficients.h',
  'continuous_solver.h',
  'count_solver.h',
  'elementary.h',
  'functions.h',
  'gaussian.h',
  'generators.h',
  'initial_guesses.h',
  'log_gamma.h',
  'log_odds.h',
  'normal_quantile.h',
  'operations.h',
  'polynomials.h',
  'power.h',
  'table_types.h',
  'tables.h',
  'tail_probabilities.h',
  'uniforms.h',
)
