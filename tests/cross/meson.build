executable('operation_digests', 'operation_digests.c', dependencies: engine, build_by_default: false)
