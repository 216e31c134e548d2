public_library = shared_library(
  'estimand',
  'job.c',
  'run.c',
  dependencies: job_driver,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: meson.project_version(),
  install: true,
)

# Giving linker flags, not the target, keeps private dependencies out of the .pc file.
import('pkgconfig').generate(
  name: 'estimand',
  description: 'Monte Carlo and quasi-Monte Carlo estimates with confidence intervals',
  libraries: ['-L${libdir}', '-lestimand'],
)
