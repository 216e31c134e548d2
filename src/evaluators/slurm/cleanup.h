// Removal of the Slurm arrays and stage directories that no unfinished job needs.
#pragma once

#include "evaluators/slurm/state.h"

// Returns a new set of the names of the stage directories that exist.
GHashTable *cleanup_list_stage_directories(const Cluster *cluster);

// Cancels the arrays of obsolete stages, and deletes the directories of those with no tasks left.
// `queue` is from slurm_read_queue, and `runs` from cluster_list_runs. Returns whether an obsolete
// stage remains. It blocks on Slurm, and takes the cluster's lock.
bool cleanup_remove_obsolete_stages(Cluster *cluster, GHashTable *queue, const GPtrArray *runs);
