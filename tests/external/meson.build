foreach name : ['clients', 'simulators', 'features', 'borehole', 'multilevel', 'cpp_server', 'events', 'reuse', 'rare_events',
  'comparison', 'export', 'worker']
  test(
    'external ' + name,
    python,
    args: pytest + files('test_@0@.py'.format(name)),
    kwargs: python_test,
    depends: program,
    suite: ['api', 'external'],
  )
endforeach

test(
  'python client',
  python,
  args: pytest + files('test_python.py'),
  kwargs: python_test,
  depends: program,
  suite: 'external',
)
