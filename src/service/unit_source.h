// The batches of an ended job's units, one at a time: from the store, or recomputed from its plan.
// It is used by one thread at a time.
#pragma once

#include "service/service.h"

typedef struct {
    Store *store;
    JobId job;
    Workspace *workspace;    // owned; null if the units are stored
    const atomic_bool *stop; // once it is set, recomputing fails

    GBytes *batch; // the latest one
    uint64_t batch_first;
    UnitReader reader; // of `batch`
} UnitSource;

// Frees the batch and the workspace of `source`, which may be zero.
void unit_source_clear(UnitSource *source);

// Loads the batch that holds `unit`, which the job has, unless it is the current one. May block.
bool unit_source_seek(UnitSource *source, uint64_t unit, Error *error);

// Returns a bound on the size of one batch of `job`, which is stored unless `is_recomputed`.
uint64_t unit_source_get_max_bytes(const JobRecord *job, bool is_recomputed);

// Sets `error` to ERROR_UNITS_DELETED for the job `id`, and returns false.
bool fail_units_deleted(JobId id, Error *error);
