// The daemon-side state of the Slurm evaluator. Chunks reach the pool along this path:
//
//     reconciler.c and tasks.c -> Slurm -> compute.c, on a node -> importer.c -> run.c
//
// None of this state is in the database. Result files record the finished tasks, and Slurm's queue
// the unfinished ones. Each reconciliation compares both with the required chunks, so recovery
// after a restart needs no separate code. The pool merges each chunk index once, so a duplicate
// result file has no effect.
//
// Two threads do all blocking work: the reconciler runs Slurm's commands, and the importer reads
// the shared directory. The cluster's lock is taken before a run's, and neither is held during I/O.
#pragma once

#include "base/log.h"
#include "base/wake_event.h"
#include "evaluators/slurm/result_file.h"
#include "evaluators/slurm/slurm.h"
#include "service/evaluator.h"

typedef struct {
    ClusterSettings settings;
    SlurmClient slurm;
    Service *service;
    int lock_fd; // holds the lock on the shared directory
    pthread_t reconciler_thread, importer_thread;
    WakeEvent reconciler_event, importer_event;
    atomic_bool is_closing;

    pthread_mutex_t lock;     // protects the members below
    GPtrArray *runs;          // of ClusterRun
    GHashTable *tracked_jobs; // the set of unfinished JobIds that may have a stage directory
} Cluster;

// One plan of a job. It is reference-counted, because both threads may use it after it stops.
typedef struct {
    Cluster *cluster;
    atomic_uint reference_count;
    Job *job;
    Plan *plan;
    GBytes *protocol;
    NumericsFingerprint fingerprint;
    uint64_t key; // see manifest_compute_key
    uint64_t first_needed_chunk;
    char *stage_name_prefix;
    atomic_bool is_stopped;

    pthread_mutex_t lock; // protects the members below, and some members of each stage
    GPtrArray *stages;    // of ClusterStage
    bool has_parked_chunk;
} ClusterRun;

// Consecutive chunks that have been read from a result file and verified.
typedef struct {
    uint64_t first_chunk;
    GPtrArray *chunks;      // of GBytes; an element is null once the pool has taken it
    size_t remaining_count; // of non-null elements
} ImportedFrame;

// The state of one task, which may take several attempts.
typedef struct {
    ArrayTaskId id;           // of the current attempt; `array_id` is 0 if it needs one
    uint64_t failure_count;   // since the daemon started
    uint64_t failed_array_id; // of the previous attempt, which may still be in the queue
    Deadline result_deadline; // set when the attempt is first seen to have ended with no result
    bool has_result;          // its result file is in the directory
    const QueueRow *row;      // of the current reconciliation, or null
} ClusterTask;

// One stage of a run, with its own directory, manifest and tasks.
typedef struct {
    ClusterRun *run;
    StageSpan span;
    char *name, *directory;

    atomic_bool has_layout; // the reconciler has set `layout`, which is then constant
    TaskLayout layout;
    atomic_uint_fast64_t next_chunk; // the first that the importer has not read

    // Protected by the run's lock.
    GQueue frames;     // of ImportedFrame
    Error *read_error; // of the file with `next_chunk`; blocks the importer until it is deleted

    // Used only by the importer.
    ResultReader *reader;
    Deadline next_poll_time; // for a result file that did not exist

    // Used only by the reconciler.
    GArray *tasks; // of ClusterTask: a window that starts at the first not completely imported
    uint64_t first_task;
    uint64_t max_submission_size; // in tasks; halved whenever Slurm rejects a submission
    bool has_started;             // some of its work has been submitted or completed
} ClusterStage;

// The log field that names the job of `run`.
#define LOG_RUN(run) LOG_TEXT("job", job_id_to_text(job_get_id((run)->job)).text)
