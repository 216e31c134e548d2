# In order: a database's user_version is the number of migrations that have been applied to it.
migration_files = files(
  '../../schema/migrations/001_jobs.sql',
  '../../schema/migrations/002_outside.sql',
  '../../schema/migrations/003_blobs_and_checksums.sql',
  '../../schema/migrations/004_events_and_reuse.sql',
  '../../schema/migrations/005_datasets_and_sweeps.sql',
  '../../schema/migrations/006_devices.sql',
)

service_dependencies += dependency('sqlite3', version: '>=3.37')
service_sources += custom_target(input: migration_files, output: 'migrations.c', command: embed)
service_sources += files(
  'answers.c',
  'backup.c',
  'blobs.c',
  'checksum.c',
  'database.c',
  'dataset_reads.c',
  'dataset_writes.c',
  'document_spans.c',
  'documents.c',
  'events.c',
  'files.c',
  'health.c',
  'job_deletion.c',
  'job_devices.c',
  'job_id.c',
  'job_reads.c',
  'job_search.c',
  'job_writes.c',
  'reclamation.c',
  'restore.c',
  'sql.c',
  'store.c',
  'sweep_reads.c',
  'sweep_writes.c',
  'token_history.c',
  'tokens.c',
  'verify.c',
  'wal.c',
  'writer.c',
)
