// Prepares a request that reads ended jobs: compiles their protocols, and reserves the memory that
// the plans and the request need, as one MEMORY_REQUEST reservation. The request must hold no
// other.
#pragma once

#include "service/service.h"

typedef struct {
    const JobRecord *job;     // from service_get_job_metadata
    uint64_t protocol_number; // in the order in which the job froze them, from 1; 0 for the latest

    // Set when the loader completes.
    Plan *plan;
    unsigned numerics_version; // under which the job ran; the plan has the current one
} LoadedPlan;

typedef struct {
    Service *service;
    OwnerId owner;        // of the request
    uint64_t fixed_bytes; // that the request needs apart from its plans
    LoadedPlan plans[2];
    size_t plan_count; // may be 0
    // Returns what the request needs for `plan`, in addition to the plan itself.
    uint64_t (*estimate_bytes)(const Plan *plan);
    TaskKind task_kind;
    // Called once: on success from a task of `task_kind`, and with an error from any thread.
    Completion done;

    // Private.
    MemoryReservation *memory;
    size_t loaded_count;
} PlanLoader;

// Starts `loader`, whose public members are set. Call it from a TASK_READ task.
void plan_loader_start(PlanLoader *loader);

// Releases the plans and the memory of `loader`, which may be zero. No completion may be pending.
void plan_loader_clear(PlanLoader *loader);

// Returns what recomputing chunks of `plan`, one at a time, needs in addition to the plan.
uint64_t plan_estimate_recompute_bytes(const Plan *plan);

// Returns whether `loaded` reproduces the bits of its job.
bool loaded_plan_has_current_numerics(const LoadedPlan *loaded);

// Fails with ERROR_VERSION_MISMATCH unless it does. `subject` names
// what would be recomputed, such as "units".
bool loaded_plan_check_numerics(const LoadedPlan *loaded, const char *subject, Error *error);
