// The parts of job admission that sweeps use. service.h declares the rest.
#pragma once

#include "service/service.h"

typedef struct {
    Submission submission; // with no idempotency key
    SweepId sweep;
    uint64_t point;
    size_t input_bytes; // an upper bound on the size of the point's spec as JSON

    // Set before `submission.done` is called without an error.
    PlanInfo plan_info; // its pointers are invalid
    bool is_local;
} PointSubmission;

// As service_submit_job, for the spec of one point of a stored sweep. The job is committed together
// with its place in the sweep, and does not count toward the quota of jobs. May block.
void admission_submit_point(Service *service, PointSubmission *point);

// Returns the hash, owned by `arena`, by which a repeated request of `length` bytes is recognized.
const char *admission_compute_fingerprint(Arena *arena, const char *request, size_t length);
