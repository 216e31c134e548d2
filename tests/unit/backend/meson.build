unit_tests += {'backend': ['interpreter', 'kernel_source', 'random_graphs']}
