program_sources = files(
  'input.c',
  'local.c',
  'main.c',
  'progress.c',
  'rounding.c',
  'run.c',
  'summary.c',
  'summary_result.c',
  'table.c',
  'terminal.c',
)
