// The worker threads that compute chunks. Chunks are scheduled round-robin by owner, and then by
// execution. Every function here is thread-safe.
#pragma once

#include "engine/reducer.h"

typedef struct Pool Pool;

// One run of a plan on a pool.
typedef struct Execution Execution;

// Callbacks that run on a worker or a device's thread, one at a time per execution, without the
// pool's mutex.
typedef struct {
    // Called after each merge, in order; but only once for consecutive chunks from a device that
    // complete no stored units. It borrows `reducer` and `units`. May be null.
    void (*on_merge)(void *context, const ChunkReducer *reducer, const UnitBatch *units);
    // Called once, last, after the execution's workspaces and unmerged chunks have been freed. It
    // takes ownership of `outcome`, which is null if the execution was stopped; `reducer` is then
    // in the state of the last merge.
    void (*on_end)(void *context, const ChunkReducer *reducer, Outcome *outcome);
    void *context;
} ExecutionHooks;

// Borrows the next `chunk` of an execution that merges none. Returns false to stop the execution.
typedef bool ChunkConsumer(void *context, const Chunk *chunk);

// Produces an execution's chunks in place of chunk_run. `produce` is called on several workers at
// once, and must not block. If it returns null, the chunk is parked until it is woken.
typedef struct {
    Chunk *(*produce)(void *context, Workspace *workspace, uint64_t index, const atomic_bool *stop);
    void *context;
    // The maximum number of chunks that are running, parked or unmerged; 0 for the default.
    size_t window;
} ChunkSource;

// Starts `worker_count` workers or, if that is 0, one for each CPU that this process may use.
Pool *pool_new(unsigned worker_count);

// Stops every execution, blocks until their `on_end` has returned, and frees `pool`, which may be
// null.
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

// Returns the number of workers. An execution has at most that many workspaces.
unsigned pool_get_worker_count(const Pool *pool);

// Returns the number of workers that are not idle.
unsigned pool_count_busy_workers(Pool *pool);

// Returns the window that `plan` has on `pool` if ChunkSource.window is 0.
size_t pool_get_default_window(const Pool *pool, const Plan *plan);

// Starts `plan` for `owner`, and takes ownership of `reducer`, which is new or restored. `source`
// may be null. The hooks may run before this returns. The caller owns a reference to the result.
Execution *pool_start(Pool *pool, Plan *plan, ChunkReducer *reducer, uint64_t owner,
                      const ExecutionHooks *hooks, const ChunkSource *source);

// As pool_start, but a device may compute any of the chunks, so `source` must produce those of
// chunk_run. `job_id` is for the log, and may be null.
Execution *pool_start_local(Pool *pool, Plan *plan, ChunkReducer *reducer, uint64_t owner,
                            const ExecutionHooks *hooks, const ChunkSource *source,
                            const char *job_id);

// As pool_start_local, but passes the chunks [first, end) of `plan` to `consume`, in order and with
// the context of `hooks`, and merges none. The reducer and the outcome of `on_end` are null.
Execution *pool_start_chunks(Pool *pool, Plan *plan, uint64_t first, uint64_t end,
                             ChunkConsumer *consume, const ExecutionHooks *hooks);

// Returns whether `pool` would offer a local execution of `plan` to a device.
bool pool_would_offer(const Pool *pool, const Plan *plan);

// Releases a reference to `execution`, which may be null. This does not stop it.
void execution_unref(Execution *execution);

// The functions on an execution below do not block or call a hook, and do nothing after it has
// stopped or ended.

// Interrupts the running chunks, starts no more, and schedules `on_end`.
void execution_stop(Execution *execution);

// Schedules the next chunk of `execution` before those of its owner's other executions.
void execution_promote(Execution *execution);

// While `is_paused`, no chunk is started.
void execution_set_paused(Execution *execution, bool is_paused);

// Runs the parked chunk `index` again. If it is running, it runs again should it park.
void execution_wake_chunk(Execution *execution, uint64_t index);

// As execution_wake_chunk, for every started chunk.
void execution_wake_all_chunks(Execution *execution);

// Returns whether `execution` can continue only after it is woken or unpaused.
bool execution_is_idle(Execution *execution);

// Runs `plan` on `pool`, blocks until it ends, and returns its outcome. `hooks` may be null, and
// its `on_end` is not called. A plan of one chunk runs on the calling thread, unless it is for a
// device.
Outcome *pool_run(Pool *pool, Plan *plan, const ExecutionHooks *hooks);

// Runs pool_start_chunks, and blocks until the execution ends.
void pool_run_chunks(Pool *pool, Plan *plan, uint64_t first, uint64_t end, ChunkConsumer *consume,
                     void *context);
