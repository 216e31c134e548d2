// Runs a whole job and blocks until it ends, for callers that have no store and no external
// evaluator: the command line and the library.
#pragma once

#include "engine/pool.h"
#include "job/driver.h"

// Callbacks that observe a job. They are called one at a time, and either may be null.
typedef struct {
    // Called on the calling thread before each plan runs. Returning false, with `error` set, ends
    // the job.
    bool (*on_plan)(void *context, const Plan *plan, Error *error);
    // Called on any thread after each chunk is merged, with the job's evaluations so far and the
    // units that the chunk completed, which it borrows.
    void (*on_progress)(void *context, uint64_t evaluation_count, const UnitBatch *units);
    void *context;
} JobObserver;

// A job that has ended.
typedef struct {
    Plan *plan;       // the last plan
    Outcome *outcome; // has a result or a failure
} FinishedJob;

// Takes ownership of `spec`, plans it under `context`, and runs it and any run that it chooses on
// `pool`. `observer` may be null. Returns false, with `error` set, if a spec is rejected; a failed
// evaluation is an outcome. In both cases the caller releases `job` with finished_job_clear.
bool job_run(Pool *pool, Spec *spec, const PlanContext *context, const JobObserver *observer,
             FinishedJob *job, Error *error);

// Releases the plan and the outcome of `job`, either of which may be null.
void finished_job_clear(FinishedJob *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FinishedJob, finished_job_clear)
