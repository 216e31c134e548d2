// The daemon's memory budget. Work reserves memory before it allocates, and waits in a queue that
// is fair among owners if the reservation does not fit. No reservation is rejected for its size.
//
// The budget is partitioned by MemoryKind. A holder may wait only for a kind that is later in the
// enumeration than every kind that it holds, which rules out deadlock. Within a kind:
//
//   - small reservations have capacity of their own, so they never wait for large ones;
//   - an owner leaves free a quarter of what it holds, so another owner seldom waits;
//   - an owner that holds nothing is served before later requests, so it cannot starve;
//   - a reservation that exceeds the capacity is granted when it would be the only one.
//
// All functions are thread-safe and non-blocking, and none calls a completion: they may be called
// under any lock. Completions run on the budget's thread and must not block.
#pragma once

#include "store/tokens.h"

typedef struct MemoryBudget MemoryBudget;
typedef struct MemoryReservation MemoryReservation;

typedef enum {
    MEMORY_REQUEST, // request bodies and replies, until the client has read them
    MEMORY_JOB,     // loaded jobs: plans, accumulators, checkpoints and chunks
    MEMORY_COMPILE, // parsing and compiling a spec
    MEMORY_KIND_COUNT,
} MemoryKind;

// The division of the budget, in bytes. The remainder is for connections and SQLite's caches.
typedef struct {
    uint64_t by_kind[MEMORY_KIND_COUNT];
    uint64_t worker_bytes; // the workers' cached workspaces and unmerged chunks
    uint64_t commit_bytes; // units and checkpoints that await their commit
} MemoryShares;

typedef struct {
    uint64_t reserved_bytes;
    size_t waiting_count; // reservations that are not yet granted
} MemoryUsage;

// Returns the division of a budget of `total_bytes`.
MemoryShares memory_budget_divide(uint64_t total_bytes);

// Returns a budget of `total_bytes`, and starts its thread.
MemoryBudget *memory_budget_new(uint64_t total_bytes);

// Fails every current and future wait with ERROR_UNAVAILABLE.
void memory_budget_begin_stop(MemoryBudget *budget);

// Blocks until no completion is pending or running.
void memory_budget_flush(MemoryBudget *budget);

// Frees `budget`, which may be null. All its reservations must have been freed.
void memory_budget_free(MemoryBudget *budget);

// Returns the current totals of `kind`.
MemoryUsage memory_budget_get_usage(MemoryBudget *budget, MemoryKind kind);

// Returns a reservation of `kind` for `owner` that holds 0 bytes.
MemoryReservation *memory_reservation_new(MemoryBudget *budget, MemoryKind kind, OwnerId owner);

// Releases and frees `reservation`, which may be null. Its completion must not be pending.
void memory_reservation_free(MemoryReservation *reservation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryReservation, memory_reservation_free)

// Releases what `reservation` holds, and acquires `bytes` if that needs no wait. Returns whether
// it did.
bool memory_reservation_try_acquire(MemoryReservation *reservation, uint64_t bytes);

// Releases what `reservation` holds, and waits for `bytes`. `done` is called exactly once: without
// an error when they are held, or with ERROR_UNAVAILABLE if the wait is cancelled or the daemon
// stops.
void memory_reservation_acquire(MemoryReservation *reservation, uint64_t bytes, Completion done);

// Ends the wait of `reservation`, if it is waiting, with an error.
void memory_reservation_cancel(MemoryReservation *reservation);

// Returns the bytes that `reservation`, which is not waiting, holds.
uint64_t memory_reservation_get_bytes(MemoryReservation *reservation);

// Sets the bytes that `reservation`, which is not waiting, holds; 0 releases it. Growth is granted
// even beyond the capacity: it records memory that is already allocated.
void memory_reservation_resize(MemoryReservation *reservation, uint64_t bytes);

// Sets whether `reservation` is pinned: held indefinitely, and never yielded. An oversized
// reservation does not wait for pinned ones. A change releases what `reservation` holds.
void memory_reservation_set_pinned(MemoryReservation *reservation, bool is_pinned);

// Returns whether the holder should release `reservation` for an owner that holds nothing. The
// holder of a long-lived, unpinned reservation polls this, and must release it after a true result.
bool memory_reservation_should_yield(MemoryReservation *reservation);
