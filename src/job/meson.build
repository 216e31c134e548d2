# A static library, so that the public library links only the objects that it uses.
job_driver = declare_dependency(
  link_with: static_library(
    'job',
    'driver.c',
    'replay.c',
    'run.c',
    json_sources,
    dependencies: [engine, cjson],
    pic: true,
  ),
  dependencies: [engine, cjson],
)
service_dependencies += job_driver
