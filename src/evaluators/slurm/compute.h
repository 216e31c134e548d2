// The node side of the Slurm evaluator. It accesses nothing but a stage's directory.
#pragma once

#include "base/error.h"

// Computes the task `task_index` of the manifest in `directory` on `thread_count` threads, and
// atomically creates its result file. It does nothing if that file exists.
bool cluster_compute_task(const char *directory, uint64_t task_index, unsigned thread_count,
                          Error *error);
