// Compiles specs within the memory budget.
//
// The memory that a compile needs is not known in advance, but `Limits.steps` bounds it. So the
// first attempt runs under a low limit and a small reservation, and an attempt that exceeds its
// limit is repeated under a higher one. Only large models wait for large reservations.
#pragma once

#include "service/internal.h"

typedef enum {
    PLAN_TO_ACCEPT, // a new protocol: the current limits and the evaluator's checks apply
    PLAN_TO_RESUME, // an accepted protocol: limits that were lowered since do not apply
    PLAN_TO_READ,   // as PLAN_TO_RESUME, but it will not run, so its simulators may be absent
} PlanPurpose;

// A plan, and the MEMORY_COMPILE reservation that covers it. Holding the reservation delays other
// compiles, so a plan that is kept must be moved to a reservation of another kind.
typedef struct {
    Plan *plan;
    MemoryReservation *memory;
} CompiledPlan;

// Releases the members of `compiled`, which may be null.
void compiled_plan_clear(CompiledPlan *compiled);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompiledPlan, compiled_plan_clear)

typedef struct {
    OwnerId owner;
    PlanPurpose purpose;
    size_t input_bytes; // the size of the spec as JSON
    // Returns a new spec, or null with `error` set. Called once for each attempt.
    Spec *(*create_spec)(void *context, Error *error);
    // Called once. On success it runs on a task thread and takes ownership of `compiled`. With an
    // `error` it may run on any thread and must not block, and `compiled` is empty.
    void (*done)(void *context, CompiledPlan compiled, const Error *error);
    void *context;
} PlanRequest;

// Compiles `request` on the calling task thread if its memory is available, and otherwise later on
// a TASK_SHORT thread. May block.
void planner_compile(Service *service, PlanRequest request);

// Returns the latest protocol of the job `id` as a new spec, or null. May block.
Spec *planner_load_spec(Service *service, JobId id, Error *error);

// As planner_load_spec, for the ended job's protocol `number`, as jobs_get_protocol counts them.
Spec *planner_load_numbered_spec(Service *service, JobId id, uint64_t number, Error *error);

// Returns the protocol of `plan` as the store records it. `arena` owns all its text.
ProtocolRecord planner_freeze_protocol(const Plan *plan, Arena *arena);

// Returns what a job that runs `plan` takes from its owner's quotas, without its large values.
JobUsage planner_estimate_usage(Service *service, const Plan *plan);

// Sets `usage->value_bytes` to what storing `protocol` would newly charge to `owner`. May block.
bool planner_add_value_usage(Service *service, OwnerId owner, const ProtocolRecord *protocol,
                             JobUsage *usage, Error *error);
