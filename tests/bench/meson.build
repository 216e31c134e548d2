executable('bench_points', 'points.c', dependencies: engine, build_by_default: false)
executable('bench_operations', 'operations.c', dependencies: engine, build_by_default: false)
executable('bench_csv', 'csv.c', dependencies: service, build_by_default: false)
executable('bench_engine', 'engine.c', dependencies: service, build_by_default: false)
