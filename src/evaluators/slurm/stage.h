// A stage of a cluster run: its directory, its division into tasks, and its manifest.
#pragma once

#include "evaluators/slurm/state.h"

enum {
    ARRAYS_PER_WINDOW = 4, // the window of tasks is refilled in about this many submissions
    TARGET_FRAME_BYTES = 1 << 20,
    MAX_IMPORTED_FRAMES = 4, // in memory, for each stage
};

// Returns a stage of `run`, which must outlive it, for the chunks of `span`. It has no layout yet.
ClusterStage *cluster_stage_new(ClusterRun *run, StageSpan span);

// Frees `stage` with its frames. It deletes no file.
void cluster_stage_free(ClusterStage *stage);

// Frees `frame` with the chunks that remain in it.
void imported_frame_free(ImportedFrame *frame);

// Returns the job that the directory `name` belongs to, or 0 if it is not the name of a stage.
JobId cluster_stage_parse_job_id(const char *name);

// Restores the layout from a manifest that an earlier daemon wrote, if there is one. Its tasks may
// be running, so that layout overrides the current settings. Only the reconciler may call it.
void cluster_stage_restore_layout(ClusterStage *stage);

// Chooses the layout for a cluster that runs `slot_count` tasks at once (0 if that is unknown). It
// computes one chunk twice. Only the reconciler may call it.
void cluster_stage_choose_layout(ClusterStage *stage, uint64_t slot_count);

// Creates the directory, the protocol file and the manifest, unless they are up to date.
bool cluster_stage_write_manifest(const ClusterStage *stage, Error *error);

// Returns the maximum number of tasks that are queued, running or not yet imported.
uint64_t cluster_stage_get_window_size(const ClusterStage *stage);
