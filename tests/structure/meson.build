test('structure', python, args: pytest + files('test_structure.py'), kwargs: python_test, suite: 'structure')
