unit_tests += {'store': ['documents', 'store']}
