// The state of a pool and its executions. Private to pool.c, execution.c and pool_batches.c.
#pragma once

#include "base/fair_queue.h"
#include "base/thread.h"
#include "engine/chunk_window.h"
#include "engine/pool_batches.h"
#include "engine/workspace_cache.h"

// A device finishes a chunk in microseconds, so up to this many are merged in one step.
enum { MAX_MERGE_COUNT = 256 };

struct Execution {
    Pool *pool;
    Plan *plan;
    ChunkReducer *reducer; // used only by the thread that merges or ends the execution; may be null
    ChunkConsumer *consume; // if there is no reducer
    ExecutionHooks hooks;
    ChunkSource source;
    int64_t owner;
    atomic_uint reference_count;
    atomic_bool is_stopped; // written under the pool's mutex
    atomic_bool is_aborted; // stopped by request, which also interrupts computing the outcome

    // Protected by the pool's mutex.
    FairQueueEntry ready_entry;
    GList ending_link, live_link;
    bool is_paused, is_merging, is_ending;
    unsigned running_count, batch_count; // of chunks on workers, and of batches on devices
    size_t max_merge_count;
    uint64_t first_reserved_chunk;
    ChunkWindow window;
};

typedef struct {
    Pool *pool;
    pthread_t thread;
    WorkspaceCache workspaces; // keyed by execution, and protected by the pool's mutex
} PoolWorker;

struct Pool {
    Accelerator accelerator; // all zero if there is none
    pthread_mutex_t mutex;   // protects the members below, except `worker_count`
    pthread_cond_t has_work;
    FairQueue *ready_executions; // those that can start a chunk
    GQueue ending_executions;    // those that wait only for `on_end`; they have priority
    GQueue live_executions;      // those that have not ended
    // Plans with long chunks run on a second pool, which is created on demand. The operating system
    // then shares the CPUs between the two, so no short chunk waits for a long one. Lock order:
    // `mutex`, then that pool's.
    Pool *long_chunk_pool;
    bool uses_long_chunk_pool;
    bool is_closing;
    unsigned busy_count, worker_count;
    PoolWorker workers[];
};

// Locks the pool's mutex and returns true, unless `execution` has stopped: its pool may then have
// been freed.
bool execution_lock_unless_stopped(Execution *execution);

// Returns whether every needed chunk of `execution` has been merged.
bool execution_is_finished(const Execution *execution);

// The functions below require the pool's mutex.

// Returns whether a worker of `pool` can start a chunk or end an execution.
bool pool_has_work(const Pool *pool);

// Unlocks the mutex, and wakes one worker if there is work. That worker wakes the next likewise.
void pool_unlock_and_signal(Pool *pool);

// Moves `execution` to the queue that its state requires, if any.
void execution_update_queues(Execution *execution);

// Merges the chunks of `execution` that are next in order. Unlocks the mutex while it works.
void execution_merge_done_chunks(Execution *execution);
