// The interface to Slurm, through its command-line programs. A function that takes a SlurmClient
// may block for up to a minute.
#pragma once

#include <stdatomic.h>

#include "base/deadline.h"
#include "evaluators/slurm/settings.h"
#include "store/job_id.h"

typedef struct {
    const ClusterSettings *settings;
    _Atomic Deadline deadline; // at which a running command is killed
} SlurmClient;

// One task of a job array. MaxArraySize limits Slurm's array index, so that is
// `task_index - first_task_index`.
typedef struct {
    uint64_t array_id, first_task_index, task_index;
} ArrayTaskId;

// Slurm's job states, grouped by the action that they require.
typedef enum {
    ARRAY_TASK_RUNNING,
    ARRAY_TASK_WAITING,   // pending, suspended, or between two states
    ARRAY_TASK_HELD,      // after a failure; it stays in the queue until it is cancelled
    ARRAY_TASK_COMPLETED, // this and the following states are terminal
    ARRAY_TASK_FAILED,
    ARRAY_TASK_EVICTED, // by a node failure or preemption, and not requeued
} ArrayTaskState;

// One line of squeue's output.
typedef struct {
    ArrayTaskId id;
    ArrayTaskState state;
    const char *state_name, *node, *reason; // as squeue prints them
} QueueRow;

// Returns whether the attempt can still produce a result.
static inline bool queue_row_is_active(const QueueRow *row) {
    return row->state < ARRAY_TASK_HELD;
}

// Returns whether the attempt is in a terminal state.
static inline bool queue_row_has_ended(const QueueRow *row) {
    return row->state >= ARRAY_TASK_COMPLETED;
}

// Fails unless Slurm's programs are on the PATH.
bool slurm_check_installed(Error *error);

// Returns this daemon's tasks that the controller still lists, as a map from a stage's name to a
// GArray of QueueRow. `arena` owns all of it.
GHashTable *slurm_read_queue(const SlurmClient *slurm, Arena *arena, Error *error);

// Returns the number of consecutive task indices that one array may span, or 0 on an error.
uint64_t slurm_get_max_array_size(const SlurmClient *slurm, Error *error);

// Returns the number of tasks that the partition's usable nodes can run at once, or 0 if unknown.
uint64_t slurm_count_task_slots(const SlurmClient *slurm);

// Submits the `count` increasing `task_indices` of the manifest in `directory`. Returns the array's
// id, or 0. The error is ERROR_INVALID_VALUE if Slurm rejects the settings; after any other error,
// the array may still appear in the queue.
uint64_t slurm_submit_array(const SlurmClient *slurm, JobId job, const char *directory,
                            const uint64_t *task_indices, size_t count, Error *error);

// Cancels all tasks of an array.
bool slurm_cancel_array(const SlurmClient *slurm, uint64_t array_id, Error *error);

// Cancels one task.
bool slurm_cancel_task(const SlurmClient *slurm, ArrayTaskId id, Error *error);

// Returns the end of the task's log in `directory` (or ""), for g_free, and deletes the log.
char *slurm_take_log_tail(const char *directory, ArrayTaskId id);

// Returns whether `file_name` is a task's log, result or partial result, and sets `task_index`.
bool slurm_parse_task_index(const char *file_name, uint64_t *task_index);
