# It mostly waits on Slurm, so it starts early and runs beside the others.
test(
  'cluster',
  find_program('isolated'),
  args: [python.full_path()] + pytest + files('test_faults.py', 'test_queue.py', 'test_results.py'),
  kwargs: python_test + {'priority': 5},
  depends: [program, fault_layer],
  suite: 'cluster',
)
