test(
  'library',
  executable(
    'test_library',
    'test_library.c',
    include_directories: test_includes,
    link_with: public_library,
    dependencies: [engine, cmocka],
  ),
  suite: 'unit',
  protocol: 'tap',
)
