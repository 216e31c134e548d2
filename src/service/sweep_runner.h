// Starts the points of the unfinished sweeps, and ends each sweep after its last job.
//
// A sweep keeps only a window of jobs unfinished, enough to keep the workers busy. So its memory
// does not depend on its size, and it takes a bounded share of its owner's turns. The runner's lock
// is taken before a job's.
#pragma once

#include "service/quotas.h"
#include "service/service.h"
#include "store/sweeps.h"

typedef struct SweepRunner SweepRunner;

// Returns a runner with no sweep.
SweepRunner *sweep_runner_new(Service *service);

// Frees `runner`, which may be null, once the service's threads have stopped.
void sweep_runner_free(SweepRunner *runner);

// Starts `sweep`, which has just been committed. Takes ownership of `quota`. Does not block.
void sweep_runner_start(SweepRunner *runner, const SweepRecord *sweep, QuotaReservation *quota);

// Resumes the sweeps that an earlier daemon left unfinished, after recovery_start. May block.
bool sweep_runner_recover(SweepRunner *runner, Error *error);

// Returns why the sweep `id` cannot start its next point, owned by `arena`; or null.
const char *sweep_runner_get_wait_reason(SweepRunner *runner, SweepId id, Arena *arena);
