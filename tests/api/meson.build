# Each program drives the real daemon. `api_kills 200` runs that test with more kills.
api_support = declare_dependency(
  link_with: static_library(
    'api_support',
    'client.c',
    'daemon.c',
    'raw_socket.c',
    include_directories: test_includes,
    dependencies: [program_dependencies, cmocka],
  ),
  include_directories: test_includes,
  dependencies: [program_dependencies, cmocka],
)

api_tests = {
  'clients': 'api',
  'disk': 'api',
  'fixtures': 'soak',
  'jobs': 'api',
  'kills': 'soak',
  'limits': 'api',
  'memory': 'api',
  'operator': 'api',
  'recovery': 'api',
  'sharing': 'api',
  'units': 'api',
}

foreach name, suite : api_tests
  test(
    'api_' + name,
    executable(
      'api_' + name,
      'test_' + name + '.c',
      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      dependencies: api_support,
    ),
    env: test_environment,
    depends: program,
    suite: suite,
    protocol: 'tap',
    timeout: 300,
  )
endforeach
