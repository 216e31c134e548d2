// The comparison of two stored jobs.
#pragma once

#include "service/service.h"

typedef struct {
    OwnerId owner;           // of the request
    JobId ids[2];            // the first minus the second
    const atomic_bool *stop; // once it is set, reading units fails
} ComparisonQuery;

// Appends the reply of the compare route to `out`, and calls `done` once, on any thread. Call it
// from a TASK_READ task that holds no MEMORY_REQUEST reservation.
void service_compare_jobs(Service *service, ComparisonQuery query, GString *out, Completion done);
