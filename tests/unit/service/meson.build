unit_tests += {'service': ['memory_budget']}
