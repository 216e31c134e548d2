// The statistics of the multilevel pilot's stages. Private to the method.
//
// A pilot stage evaluates the levels up to some level, which is its `candidate`. Its outputs are
// those levels, and then the difference of each pair of them. The variances of two levels and of
// their difference give their covariance, with no cancellation when the levels nearly agree.
#pragma once

#include "engine/methods/multilevel/levels.h"
#include "engine/stage_state.h"

// The distribution of one output's mean over a net.
typedef struct {
    double mean, sd;
    double df; // the degrees of freedom of `sd`, reduced for heavy tails
    // The interval on m nets is wider than the t interval by about `excess` / m on each side, as
    // the adjustments for skewness and for heavy tails are.
    double excess;
    bool is_reliable; // the stage has an interval for it
} NetMoments;

// Returns the number of outputs of a stage that evaluates `level_count` levels.
static inline size_t measurement_count_outputs(size_t level_count) {
    return level_count * (level_count + 1) / 2;
}

// Returns the output that is `level` minus the earlier level `coarse`, or `level` itself if
// `coarse` is NO_LEVEL. It is the same in every stage that evaluates `level`.
static inline size_t measurement_get_output(size_t level, size_t coarse) {
    return measurement_count_outputs(level) + (coarse == NO_LEVEL ? level : coarse);
}

// Returns the stage of `completed` with the largest nets among those that evaluate `level`. The
// first stage evaluates every level.
const StageState *measurement_find_stage(StageStates completed, size_t level);

// Returns the moments in `state` of `level` minus `coarse`, which may be NO_LEVEL.
NetMoments measurement_get_moments(const StageState *state, size_t level, size_t coarse);

// Returns the cost of the pilot stage `stage`.
double measurement_get_stage_cost(const Spec *spec, const Stage *stage);

// Returns the cost of all `completed` stages.
double measurement_get_total_cost(const Spec *spec, StageStates completed);
