# A layer includes only those before it. Each adds its files to one of these lists.
engine_sources = []
engine_arguments = []
service_sources = []
service_dependencies = []
program_sources = []

embed = [find_program('base/embed'), '@OUTPUT@', '@INPUT@'] # see base/embedded.h

subdir('base')
subdir('numerics')
subdir('kernels')
subdir('points')
subdir('ir')
subdir('distributions')
subdir('backend')
subdir('language')
subdir('stats')
subdir('engine')

engine_library = static_library(
  'engine',
  engine_sources,
  objects: kernel_objects,
  c_args: engine_arguments,
  include_directories: includes,
  dependencies: engine_dependencies,
  pic: true,
)
engine = declare_dependency(
  link_with: engine_library,
  include_directories: includes,
  dependencies: engine_dependencies,
)

subdir('dataset')
subdir('json')
subdir('job')
subdir('library')
subdir('store')
subdir('service')
subdir('evaluators')
subdir('web')
subdir('http')

service = declare_dependency(
  link_with: static_library(
    'service',
    service_sources,
    dependencies: [engine, service_dependencies],
  ),
  dependencies: [engine, service_dependencies],
)

subdir('cli')
