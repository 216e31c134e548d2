// Runs one plan of a job on the worker pool, and turns its merged chunks into commits.
#pragma once

#include "service/job.h"

// Called once, on any thread, when a run has ended or could not start. Must not block. Takes
// ownership of `next_spec`: the spec that a pilot chose, or else null. If that is null and the job
// is still active, the run was preempted and has queued its checkpoint.
typedef void RunCallback(void *context, Spec *next_spec);

// Returns the bytes of MEMORY_JOB that a run of `plan` needs.
uint64_t run_estimate_memory(Service *service, const Plan *plan);

// Starts `plan` for the PLANNING `job`. Takes ownership of `reducer`, which holds `progress`; with
// a null `reducer` it starts at the first chunk. May block unless the plan is local.
void run_start(Job *job, Plan *plan, ChunkReducer *reducer, JobProgress progress, RunCallback *done,
               void *context);

// Returns whether `plan` costs no more than a commit, so that run_inline should compute it.
bool run_is_inline(const Service *service, const Plan *plan);

// Computes such a `plan` on the calling thread, and returns its one terminal commit. `replay_of` is
// the job to compare it with, or 0.
JobCommit *run_inline(Service *service, Plan *plan, JobId replay_of);
