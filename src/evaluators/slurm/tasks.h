// The tasks of one stage. Each is kept either complete or in Slurm's queue, and one that fails
// `attempts` times fails the job. Only the reconciler thread may call these functions.
#pragma once

#include "evaluators/slurm/state.h"

// Shared by all stages during one reconciliation. It starts zero-initialized.
typedef struct {
    uint64_t max_array_size; // 0 until it has been read from Slurm
    Error error;             // unless ERROR_NONE, no more tasks are submitted
} SubmissionState;

// If the importer could not read a result file, deletes it and counts a failure of its task.
void tasks_discard_unreadable_result(ClusterStage *stage);

// Updates the tasks from the stage's directory and from its queue `rows`, which may be null, and
// submits those that need an attempt. Returns false, with `wait_reason` set, if the stage is
// blocked.
bool tasks_reconcile(ClusterStage *stage, const GArray *rows, SubmissionState *submission,
                     Error *wait_reason);
