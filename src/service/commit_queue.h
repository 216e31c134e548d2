// A job's writes to the store. At most one commit of a job is with the store at a time, so a failed
// one leaves no gap behind it; later commits are merged and wait. A failed commit is kept and
// retried, so a full disk loses nothing and the job continues once there is space.
//
// A queue is thread-safe. Its lock is taken after the job's.
#pragma once

#include "service/waiters.h"
#include "store/jobs.h"

// A commit with more bytes than this yields to the small writes of other jobs.
enum { BULK_COMMIT_BYTES = 64 << 10 };

// What the commit queues of one daemon share.
typedef struct {
    Store *store;
    WaiterList *timers;
    uint64_t max_pending_bytes;
    atomic_uint_fast64_t pending_bytes; // of units and checkpoints, in every JobCommit
    atomic_size_t failing_queue_count;
} CommitContext;

// One atomic update of a job. Its parts are applied in this order, and each may be absent. Every
// commit also resets the job's recovery count.
typedef struct {
    CommitContext *context;
    Arena *arena; // owns the text of `protocol` and of `completion`
    int64_t started_at;
    const char *device_name; // interned; null if no device has computed part of the job

    GArray *batches; // of UnitBatch
    size_t batch_bytes;

    bool has_progress;
    JobProgress progress;
    uint64_t chunk_count; // merged into `progress`
    GBytes *checkpoint;

    // If it has a `text`, the job restarts under it. In a terminal commit it is applied first, and
    // the other parts are those of its run.
    ProtocolRecord protocol;
    uint64_t pilot_evaluations, reserved_bytes;

    JobCompletion completion; // if its `state` is terminal

    uint64_t owner_stored_bytes; // set by job_commit_apply
} JobCommit;

// Returns an empty commit.
JobCommit *job_commit_new(CommitContext *context);

// Frees `commit`, which may be null.
void job_commit_free(JobCommit *commit);

// Appends `batch`, taking a reference to its bytes.
void job_commit_add_units(JobCommit *commit, const UnitBatch *batch);

// Replaces the checkpoint of `commit`. Takes ownership of `checkpoint`, which may be null.
void job_commit_set_checkpoint(JobCommit *commit, GBytes *checkpoint);

// Applies `commit` to the job `id` of `owner`, within a write of the store.
void job_commit_apply(JobCommit *commit, Db *db, JobId id, OwnerId owner);

static inline bool job_commit_is_terminal(const JobCommit *commit) {
    return job_state_has_ended(commit->completion.state);
}

// Returns whether the commits of all jobs together hold more than their share of memory.
static inline bool commit_context_is_congested(const CommitContext *context) {
    return context->pending_bytes > context->max_pending_bytes;
}

typedef struct CommitQueue CommitQueue;

// Called on the store's writer thread after each write, with no lock held. `commit` is borrowed. It
// is null after a failure, and so is `error` if the failed commit had been discarded.
typedef void CommitListener(void *context, const JobCommit *commit, const Error *error);

// Returns an empty queue for the job `id` of `owner`.
CommitQueue *commit_queue_new(CommitContext *context, JobId id, OwnerId owner,
                              CommitListener *listener, void *listener_context);

// Releases `queue`, which has no write with the store.
void commit_queue_unref(CommitQueue *queue);

// Takes ownership of `commit`, and writes it after those pushed earlier. Nothing may follow a
// terminal commit, and only a terminal commit may follow an uncommitted protocol.
void commit_queue_push(CommitQueue *queue, JobCommit *commit);

// Drops the commits that are not with the store. The one that is will be dropped if it fails.
void commit_queue_discard(CommitQueue *queue);

// Returns whether every pushed commit is durable or discarded.
bool commit_queue_is_empty(CommitQueue *queue);

// Returns whether the job should stop computing. If so, the queue is not empty, so the listener
// will be called again: no job is ever left waiting for the commits of another.
bool commit_queue_needs_backpressure(CommitQueue *queue);

// Returns a copy, owned by `arena`, of the message of the failure being retried; or null.
const char *commit_queue_get_failure(CommitQueue *queue, Arena *arena);
