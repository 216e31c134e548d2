unit_tests += {'base': ['bytes', 'compiler', 'fair_queue', 'text']}
