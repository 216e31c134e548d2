engine_sources += files('spec.c', 'units.c')
