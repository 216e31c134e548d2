simd_sources += files('indexing.c', 'ordering.c', 'tiles.c')
