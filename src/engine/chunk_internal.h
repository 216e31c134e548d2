// The members of a chunk, and how chunks are merged. Private to the engine.
#pragma once

#include "engine/evaluation_status.h"
#include "engine/plan_internal.h"
#include "engine/units.h"
#include "stats/summaries/summary.h"

struct Chunk {
    const Plan *plan;
    const Stage *stage;
    uint64_t index;
    EvaluationStatus status;
    Accumulator *accumulator; // null after a failure
    UnitBatch units;          // empty unless units are stored and the chunk has whole ones
    const char *device_name;  // interned; null if the CPU computed it. It is not encoded.
};

// The values of blocks that a device has evaluated.
typedef struct {
    // Returns the columns of `rows`, as accumulator_add_rows takes them, or null on failure.
    double *const *(*load)(void *context, RowRange rows);
    void *context;
    uint64_t recomputed_block_count; // incremented by chunk_run_from_source
} BlockSource;

// As chunk_run without a resolver, but evaluates only the blocks for which `source` has a value
// that is not finite. Returns null if `source` fails.
Chunk *chunk_run_from_source(Workspace *workspace, uint64_t index, BlockSource *source,
                             const atomic_bool *stop);

// Returns chunk `index` of `plan`, which belongs to `stage`, from a device's `record` of it.
// Returns null if accumulator_add_summary rejects that. The stage stores no units, or they are
// nets.
Chunk *chunk_new_from_summary(const Plan *plan, const Stage *stage, uint64_t index,
                              const SummaryPlan *summary, const void *record);

// Merges `chunk` into the `status` and `accumulator` of the rows before it. If `returns_units`,
// returns the units that it completes, whose bytes the caller releases.
UnitBatch chunk_merge_into(const Chunk *chunk, EvaluationStatus *status, Accumulator *accumulator,
                           bool returns_units);
