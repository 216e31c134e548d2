// Chooses the levels, coefficients and sizes of a multilevel run from its pilot. Private to the
// method.
#pragma once

#include "engine/methods/multilevel/measurement.h"

enum { MIN_TERM_NET_COUNT = 16 };

// One term: `coefficient` times `level`, minus the same product of the term before it.
typedef struct {
    size_t level;
    double coefficient;
    const Stage *pilot_stage; // that measured it; its nets have the size of the term's
    NetMoments moments;       // of the term
    double net_cost;
    double net_count;
} TermAllocation;

typedef struct {
    TermAllocation terms[MAX_LEVEL_COUNT]; // cheapest first
    size_t term_count;
    double cost;
    double half_width; // an upper confidence bound
    bool meets_target; // if not, the run takes all that the budget and the limits allow
} LevelAllocation;

// Returns the cheapest run that meets the target of `plan`, or else the most precise one that fits
// in the budget that the `completed` pilot stages left. A difference for which the pilot has no
// interval is used only if `allows_unreliable`, and then with its sample variance.
LevelAllocation allocation_compute(const Plan *plan, StageStates completed, bool allows_unreliable);
