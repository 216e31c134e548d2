// The job driver, shared by the daemon, the command line and the library.
//
// A job is a sequence of plans: a tuning plan ends in a chosen spec, which is planned and frozen in
// its turn, and the last plan ends in a result or a failed evaluation. The functions here are the
// non-blocking steps between plans. The daemon calls them from its state machine; job/run.h
// composes them into a blocking call. None takes a lock.
#pragma once

#include "engine/reducer.h"

// A plan's protocol in the form that is stored and reported.
typedef struct {
    const char *json; // canonical: equal protocols have equal text
    const char *hash; // "sha256:" and 64 hexadecimal digits
    // The job's evaluations, including those of an earlier pilot; an upper bound for a tuning plan.
    uint64_t evaluation_count;
} FrozenProtocol;

// Serializes and hashes the protocol of `plan`. The strings are owned by `arena`.
FrozenProtocol job_freeze_protocol(const Plan *plan, Arena *arena);

// Returns the spec to plan after the tuning plan `plan` has ended in `outcome`, or null if
// `outcome` ends the job. Its `frozen.chosen_by` is the hash of the job's first protocol. The
// caller owns it.
Spec *job_get_next_spec(const Plan *plan, const Outcome *outcome);

// Returns the job's evaluations so far: those merged into `reducer`, which belongs to `plan`, and
// those of an earlier pilot.
uint64_t job_count_evaluations(const Plan *plan, const ChunkReducer *reducer);

// The members of a job document that record how the job ended, as JSON text. Exactly one of
// `result_json` and `error_json` is set.
typedef struct {
    const char *result_json;
    const char *timings_json; // set only for the `pilot` method
    const char *error_json;
} JobReport;

// Serializes `outcome`, which has a result or a failure. The strings are owned by `arena`.
JobReport job_report_outcome(const Outcome *outcome, Arena *arena);
