// The fixed-size methods that `pilot` and `auto` compare. Each is measured by tuning stages on
// streams of their own, whose values never enter a result. Private to the engine.
#pragma once

#include "engine/methods/method.h"

typedef enum {
    CANDIDATE_IID,
    CANDIDATE_PAIRS,
    CANDIDATE_SOBOL,
    CANDIDATE_LATTICE,
    CANDIDATE_TENT,
    CANDIDATE_COUNT
} Candidate;

// A candidate on a model, which may have a transform if the candidate's units are nets.
typedef struct {
    const StageModel *model;
    Candidate candidate;
    double prior_rate; // of its convergence, as projection.h defines it; 0 if there is none
} Contender;

// Returns whether `stage` measures `contender`.
static inline bool contender_has_stage(Contender contender, const Stage *stage) {
    return stage->model == contender.model && stage->candidate == contender.candidate;
}

enum {
    MIN_REPLICATE_COUNT = 16, // of a run that a pilot chooses, if the budget allows
    MIN_NET_SIZE = 4,         // of a tuning stage
};

// Returns the largest net that a candidate may use in `plan`.
static inline uint64_t candidate_get_max_net_size(const Plan *plan) {
    return MIN(plan->limits.net_points, UINT64_C(1) << 32);
}

// Checks that the budget of `plan` is at least `min_budget`, and within the engine's range.
bool candidate_check_budget(const Plan *plan, uint64_t min_budget, Error *error);

// Returns the name of `candidate` in a pilot's report.
const char *candidate_get_label(Candidate candidate);

// Returns whether the units of `candidate` are nets.
bool candidate_is_net(Candidate candidate);

// Returns whether the design of `candidate` supports the dimension of the plan's model.
bool candidate_is_supported(const Plan *plan, Candidate candidate);

// Returns the evaluations in one unit of `candidate`, where a net has `net_size` points.
uint64_t candidate_get_unit_size(Candidate candidate, uint64_t net_size);

// Returns the next tuning stage of `plan`: `contender` with as many evaluations as `net_count` nets
// of `net_size` points, which is a power of two.
Stage candidate_make_stage(const Plan *plan, Contender contender, uint64_t net_size,
                           uint64_t net_count);

// Gives `spec` the transform of `model`, if it has one, and its compilation.
void candidate_set_model(Spec *spec, const StageModel *model);

// Returns a shallow copy of `request`, owned by its arena, that runs `unit_count` units of
// `contender`.
Spec *candidate_make_spec(const Plan *plan, const Spec *request, Contender contender,
                          uint64_t net_size, uint64_t unit_count);

// Returns how many units of `candidate` certainly fit in the limit `unit_bytes`.
uint64_t candidate_count_storable_units(const Plan *plan, Candidate candidate);
