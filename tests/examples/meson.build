test(
  'examples',
  python,
  args: pytest + files('test_examples.py'),
  kwargs: python_test,
  suite: 'examples',
)
