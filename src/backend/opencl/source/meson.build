engine_sources += files(
  'array_source.c',
  'draw_source.c',
  'function_source.c',
  'integer_ranges.c',
  'kernel_source.c',
  'matrix_source.c',
  'node_source.c',
  'point_source.c',
  'region_source.c',
  'shared_source.c',
  'writer.c',
)

kernel_files = files(
  'kernel/affine.cl',
  'kernel/entry.cl',
  'kernel/independent.cl',
  'kernel/lattice.cl',
  'kernel/model.cl',
  'kernel/nested.cl',
  'kernel/operations.cl',
  'kernel/point_header.h',
  'kernel/prelude.cl',
  'kernel/solvers.cl',
  'kernel/tables.cl',
  'kernel/tile.cl',
)
engine_sources += custom_target(
  input: kernel_files + portable_headers,
  output: 'shared_source_files.c',
  command: embed,
)
