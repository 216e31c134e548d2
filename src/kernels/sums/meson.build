high_register_pressure_sources += files('partition.c', 'powers.c', 'sums.c')
