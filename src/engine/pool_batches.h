// How the threads of a device take part in a pool's executions: they claim batches of consecutive
// chunks, while the workers take single ones. Every function is thread-safe. Private to the engine.
#pragma once

#include "engine/pool.h"

// Computes chunks outside the pool's workers.
typedef struct {
    // Returns whether `plan` is worth offering. It must not block.
    bool (*accepts)(void *context, const Plan *plan);
    // Takes a reference to the new `execution`, all of whose chunks are reserved for it. It must
    // not block, and must call execution_reserve_chunks.
    void (*offer)(void *context, Execution *execution, Plan *plan, uint64_t owner,
                  const char *job_id);
    // Called when the pool begins to close. It blocks until it uses no execution; it then ignores
    // those that are offered.
    void (*stop)(void *context);
    void (*free)(void *context); // called when the pool has closed
    void *context;
} Accelerator;

// Gives `pool`, on which nothing has been started, the ownership of `accelerator`.
void pool_set_accelerator(Pool *pool, Accelerator accelerator);

// Adds a reference to `execution`, and returns it.
Execution *execution_ref(Execution *execution);

// Returns the index of the next chunk to start or, if the needed chunks have all started, of the
// last one. Returns UINT64_MAX once `execution` has stopped.
uint64_t execution_get_position(Execution *execution);

// Returns the flag that is set when `execution` stops, which `execution` owns.
const atomic_bool *execution_get_stop_flag(const Execution *execution);

// Keeps the workers from starting new chunks from index `first` on; none if it is UINT64_MAX.
void execution_reserve_chunks(Execution *execution, uint64_t first);

// The chunks that a device can take.
typedef struct {
    uint64_t first, end;
    size_t max_count;
    size_t window; // the execution's window grows to this size
} BatchRequest;

// Starts the next chunks of `execution`, if they are in the requested range. Returns their number,
// and sets `*first` to the index of the first. If that is not 0, execution_finish_batch must
// follow.
size_t execution_claim_batch(Execution *execution, const BatchRequest *request, uint64_t *first);

// Takes ownership of the `count` `chunks` that were claimed from index `first`. The workers compute
// those that are null. It may merge chunks, and so call hooks.
void execution_finish_batch(Execution *execution, uint64_t first, Chunk *const *chunks,
                            size_t count);
