unit_tests += {'engine': ['plan', 'run', 'score_function', 'bits', 'external', 'pool', 'tuning', 'features', 'methods', 'memory', 'input_saturation', 'long_loops', 'weighted_runs']}
