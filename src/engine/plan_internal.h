// The members of a plan, and the functions with which a method builds one. Private to the engine.
#pragma once

#include "engine/stage.h"

constexpr uint64_t MAX_EVALUATION_COUNT = UINT64_C(1) << 57;

typedef struct MethodDescriptor MethodDescriptor;

struct Plan {
    atomic_uint reference_count;
    Spec *spec; // its arena owns the plan and everything below
    PlanInfo info;
    Limits limits;
    bool discards_units;
    // Indexed as in the PlanContext. An element is zero if no model calls that simulator.
    Simulator *simulators;
    size_t simulator_count;

    const MethodDescriptor *method;
    const StageModel *model; // that of `spec`
    GPtrArray *models;       // of StageModel: `model`, and those that the method added
    GArray *stages;
    uint64_t fit_evaluations; // that the method made while it planned, to fit transforms
    size_t scratch_bytes;     // that its `combine` needs beyond the stages' results
};

// Compiles a model for the stages of `plan`. `spec` is the plan's spec, or a shallow copy of it in
// which a method has changed fields such as `outputs` or `params`. The plan owns the result.
const StageModel *plan_add_model(Plan *plan, Spec *spec, const PlanContext *context, Error *error);

// Appends `stage` to `plan`, and adds its cost. The units of all estimating stages form one table,
// so they must be of one kind and have equally many outputs.
void plan_add_stage(Plan *plan, Stage stage);

// Adds the evaluations, time and storage of `stage` to the totals that the limits apply to.
void plan_add_cost(Plan *plan, const Stage *stage);

// Returns the limit on the estimated core-seconds of `plan`, which depends on its evaluator.
static inline uint64_t plan_get_max_seconds(const Plan *plan) {
    return plan->spec->evaluator == EVALUATOR_SLURM ? plan->limits.cluster_seconds
                                                    : plan->limits.work_seconds;
}

// Returns stage `index`. The pointer is valid until the next plan_add_stage.
static inline const Stage *plan_get_stage(const Plan *plan, size_t index) {
    return &g_array_index(plan->stages, Stage, index);
}

// Returns the stage that contains chunk `index`, which is less than PlanInfo.chunks.
const Stage *plan_find_chunk_stage(const Plan *plan, uint64_t index);

// Returns the estimating stage that contains `unit`, which is less than PlanInfo.units.
const Stage *plan_find_unit_stage(const Plan *plan, uint64_t unit);
