// Merges a plan's chunks in index order, in memory that does not grow with their number. A reducer
// has no locking: one thread uses it at a time.
#pragma once

#include "engine/outcome.h"
#include "engine/units.h"

typedef struct ChunkReducer ChunkReducer;

// Returns a reducer with no chunks merged, which holds a reference to `plan`.
ChunkReducer *reducer_new(Plan *plan);

// Frees `reducer`, which may be null.
void reducer_free(ChunkReducer *reducer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChunkReducer, reducer_free)

// Returns the state of `reducer`, as bytes that the same numerics version can restore.
GBytes *reducer_encode_checkpoint(const ChunkReducer *reducer);

// Returns the reducer of `plan` that `checkpoint` encodes. Fails with ERROR_VERSION_MISMATCH if the
// checkpoint's header is not that of `plan`, and with ERROR_STORAGE if its body is corrupt.
ChunkReducer *reducer_restore(Plan *plan, GBytes *checkpoint, Error *error);

// Returns the index of the next chunk to merge.
uint64_t reducer_get_next_chunk(const ChunkReducer *reducer);

// Returns the end of the range of chunks that is needed now. The plan has ended when that range is
// empty. If the method chooses its stages, completing one range may start another at a later index.
uint64_t reducer_get_end_chunk(const ChunkReducer *reducer);

// Returns the number of evaluations that have been merged.
uint64_t reducer_count_evaluations(const ChunkReducer *reducer);

// Returns the number of the job's units that are complete.
uint64_t reducer_count_units(const ChunkReducer *reducer);

// Returns the interned name of the last device that computed a merged chunk, or null if none did.
const char *reducer_get_device_name(const ChunkReducer *reducer);

// Merges `chunk`, whose index is reducer_get_next_chunk. Returns the units that it completes, if
// they are to be stored; the caller releases their bytes. A failed unit is the job's last.
UnitBatch reducer_merge_chunk(ChunkReducer *reducer, const Chunk *chunk);

// Returns the outcome, which the caller owns. The plan must have ended.
Outcome *reducer_compute_outcome(const ChunkReducer *reducer);

// As reducer_compute_outcome, but returns null if `*stop` becomes true. `stop` may be null.
Outcome *reducer_try_compute_outcome(const ChunkReducer *reducer, const atomic_bool *stop);
