unit_tests += {'kernels': ['math']}
