unit_tests += {'distributions': ['quantiles', 'solvers', 'statements', 'joint', 'functions']}
