engine_sources += files('backend.c')
subdir('interpreter')
subdir('opencl')
