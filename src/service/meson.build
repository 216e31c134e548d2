service_sources += files(
  'accounts.c',
  'address.c',
  'admission.c',
  'config.c',
  'crew.c',
  'deletion.c',
  'documents.c',
  'evaluators.c',
  'folder.c',
  'job.c',
  'metrics.c',
  'plans.c',
  'recovery.c',
  'replay.c',
  'run.c',
  'saving.c',
  'service.c',
  'unit_cursor.c',
  'watchers.c',
)

subdir('cluster')
subdir('outside')
