simd_sources += files('math.c', 'normal_quantile.c')
