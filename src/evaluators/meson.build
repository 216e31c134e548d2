subdir('external')
subdir('simulator')
subdir('client')
subdir('slurm')
