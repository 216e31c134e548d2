simd_sources += files('continuous_solver.c', 'count_solver.c', 'log_odds.c', 'tables.c')
