# The package takes a whole build of its own, so it starts first.
test(
  'package',
  python,
  args: pytest + files('test_package.py'),
  kwargs: python_test + {'timeout': 1200, 'priority': 10},
  suite: 'package',
)
test('quickstart', python, args: pytest + files('test_quickstart.py'), kwargs: python_test, suite: 'package')
