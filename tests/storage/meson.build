# What the daemon stores, how it survives damage, and how it delivers large replies.
foreach name : ['corruption', 'generated_client', 'large_results', 'large_values', 'restore', 'shutdown', 'transfers']
  test(
    'storage_' + name,
    python,
    args: pytest + files('test_' + name + '.py'),
    kwargs: python_test,
    depends: program,
    suite: 'storage',
  )
endforeach
