test(
  'cli',
  python,
  args: pytest + files('test_client.py', 'test_replay.py', 'test_run.py', 'test_schema.py', 'test_tutorial.py'),
  kwargs: python_test,
  depends: program,
  suite: 'cli',
)
