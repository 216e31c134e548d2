// The [slurm] group of the configuration. A spec cannot change any of it.
#pragma once

#include "service/config.h"

typedef struct {
    char *directory, *program;       // absolute paths
    const char *partition, *account; // or null
    char **sbatch_options;           // null-terminated
    uint64_t time_limit_minutes;     // 0 for the partition's default
    uint64_t cpus_per_task;
    uint64_t task_seconds, task_bytes; // the planned maximum duration and result size of a task
    uint64_t max_queued_tasks, max_directory_bytes; // for each stage
    uint64_t max_attempts;                          // for each task
    double poll_seconds;
} ClusterSettings;

// Fills `settings`, which must be cleared in any case, and returns whether the cluster is enabled.
// Invalid values are recorded in `config`, which must outlive `settings`.
bool cluster_settings_read(Config *config, ClusterSettings *settings);

// Frees the members of `settings`.
void cluster_settings_clear(ClusterSettings *settings);
