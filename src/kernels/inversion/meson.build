engine_sources += files('count_inversion.c', 'inversion.c')
