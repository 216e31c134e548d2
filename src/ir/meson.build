engine_sources += files(
  'arrays.c',
  'build.c',
  'coordinates.c',
  'evaluate.c',
  'fold.c',
  'graph.c',
  'loops.c',
  'passes/fuse.c',
  'persistent_array.c',
  'regions.c',
  'rewriter.c',
  'scalar.c',
)
