fault_layer = shared_module(
  'fault_layer',
  'fault_layer.c',
  dependencies: dependency('OpenCL').partial_dependency(includes: true),
)

pocl_environment = test_environment + {
  'OCL_ICD_VENDORS': '/etc/OpenCL/vendors/pocl.icd',
  'POCL_CACHE_DIR': meson.current_build_dir() / 'pocl-cache',
}
test(
  'device_summaries',
  executable(
    'device_summaries',
    'test_summaries.c',
    include_directories: test_includes,
    dependencies: [engine, driver_server, cmocka],
  ),
  env: pocl_environment,
  suite: 'device',
  protocol: 'tap',
  timeout: 600,
)
test(
  'device_kernels',
  executable(
    'device_kernels',
    'test_kernels.c',
    include_directories: test_includes,
    dependencies: [engine, dependency('OpenCL'), cmocka],
  ),
  env: pocl_environment,
  suite: 'device',
  protocol: 'tap',
  timeout: 600,
)

foreach name : ['examples', 'scheduling']
  test(
    'device_' + name,
    python,
    args: pytest + files('test_' + name + '.py'),
    depends: fault_layer,
    kwargs: python_test,
    suite: 'device',
  )
endforeach
