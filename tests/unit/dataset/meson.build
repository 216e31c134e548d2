unit_tests += {'dataset': ['records']}
