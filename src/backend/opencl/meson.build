engine_sources += files('driver.c')
subdir('source')

# Only an executable that serves as its own driver process links the ICD loader.
driver_server = declare_dependency(
  sources: 'driver_server.c',
  dependencies: dependency('OpenCL', include_type: 'system'),
)
