# Each directory lists its programs: 'name' is built from DIRECTORY/test_name.c.
unit_tests = {}
subdir('base')
subdir('kernels')
subdir('points')
subdir('ir')
subdir('backend')
subdir('passes')
subdir('distributions')
subdir('language')
subdir('stats')
subdir('engine')
subdir('dataset')
subdir('json')
subdir('store')
subdir('service')

foreach directory, names : unit_tests
  foreach name : names
    unit_test = executable(
      directory + '_' + name,
      directory / 'test_' + name + '.c',
      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      include_directories: test_includes,
      dependencies: [directory in ['engine', 'dataset', 'json', 'store', 'service'] ? service : engine, cmocka],
    )
    test(directory + '_' + name, unit_test, suite: 'unit', protocol: 'tap', timeout: 300)
  endforeach
endforeach
