engine_sources += files(
  'arena.c',
  'bytes.c',
  'csv_writer.c',
  'double_text.cc',
  'error.c',
  'fair_queue.c',
  'log.c',
  'sorting.cc',
  'text.c',
)
