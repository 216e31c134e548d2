service_sources += files(
  'arithmetic.c',
  'cluster.c',
  'command.c',
  'compute.c',
  'importer.c',
  'leg.c',
  'order.c',
  'results.c',
  'settings.c',
  'slurm.c',
  'steward.c',
  'tasks.c',
)
