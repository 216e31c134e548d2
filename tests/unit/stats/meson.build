unit_tests += {'stats': ['accumulator', 'estimator']}
