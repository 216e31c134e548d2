// A method decides which stages a plan has, the order in which they run, and how their values are
// combined. To add one, write a descriptor, and list it in registry.c and in the `Method` enum.
// Chunking, threads, checkpoints, stored units and the cluster then apply to it unchanged.
#pragma once

#include "engine/plan_internal.h"
#include "engine/stage_state.h"

struct MethodDescriptor {
    uint32_t fields; // the FIELD_BIT of each method-specific field that applies

    // Adds stages to `plan`, whose spec is checked and whose own model is compiled, with
    // plan_add_stage, and any further models with plan_add_model.
    bool (*plan)(Plan *plan, const PlanContext *context, Error *error);

    // Returns the stage to run after the `completed` ones, or null to end. It must come later in
    // the plan than all of them, and be a pure function of the arguments. Only tuning stages may be
    // skipped. If `next_stage` is null, all stages run in order.
    const Stage *(*next_stage)(const Plan *plan, StageStates completed);

    // Sets `outcome->result` or, for a plan with only tuning stages, `outcome->chosen`. It is not
    // called if an evaluation failed.
    void (*combine)(const Plan *plan, StageStates completed, Outcome *outcome);

    // These two bound the memory of a run.
    size_t max_stage_runs;     // with `next_stage`: the plan ends after this many stages; 0 for all
    size_t max_reported_specs; // the specs that a result may contain
};

extern const MethodDescriptor iid_method, antithetic_method, rqmc_method, pilot_method, auto_method,
    multilevel_method;

// Returns the descriptor of `method`.
const MethodDescriptor *method_get_descriptor(Method method);

// Returns the largest number of stages that a run of `plan` can start.
static inline size_t method_get_max_stage_runs(const Plan *plan) {
    size_t limit = plan->method->max_stage_runs;
    return limit ? MIN(limit, plan->stages->len) : plan->stages->len;
}

// The purposes of random streams. Each candidate stage of a pilot takes the next one.
enum { RESULT_PURPOSE, FITTING_PURPOSE, FIRST_CANDIDATE_PURPOSE };
