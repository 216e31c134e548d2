engine_sources += files('machine.c', 'program.c', 'schedule.c')
