// A run on the cluster, as a source of chunks for the worker pool.
#pragma once

#include "evaluators/slurm/state.h"

// Returns a run of `plan` that starts at `next_chunk`. It holds references to `job` and `plan`.
ClusterRun *cluster_run_new(Cluster *cluster, Job *job, Plan *plan, uint64_t next_chunk);

// Releases one reference. Any thread may call it.
void cluster_run_unref(ClusterRun *run);

// Returns the source that decodes the run's imported chunks. Its context is `run`.
ChunkSource cluster_run_get_source(ClusterRun *run);

// Returns an upper bound on the memory that importing the chunks of `plan` requires.
EvaluatorUsage cluster_run_estimate_usage(const Plan *plan);

// Returns a new array of the run's stages, which are valid as long as `run`. Takes the run's lock.
GPtrArray *cluster_run_list_stages(ClusterRun *run);

// Returns a new array with a reference to each current run, in the order of their starts. Takes the
// cluster's lock.
GPtrArray *cluster_list_runs(Cluster *cluster);
