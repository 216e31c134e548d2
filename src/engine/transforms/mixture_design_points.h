// Design points: the most probable points at which an event's margins change sign. In high
// dimension a sample of the event gives its modes only with much noise, and gradients give them
// with none.
#pragma once

#include "engine/search/score_function.h"
#include "engine/transforms/mixture.h"
#include "engine/transforms/mixture_moments.h"

enum { MAX_DESIGN_POINT_EVALUATIONS = 8192 };

typedef struct {
    ScoreSource source;
    const bool *is_fitted; // per output
    // Per output: its value outside the event. If null, every seed is taken to be in the event.
    const double *centers;
    WeightedPoints seeds; // points in or near the event
} DesignPointQuery;

// Returns a mixture with a standard normal component at each distinct design point that the seeds
// lead to, owned by `arena`. It is empty if the margins have no gradients, or if the points do not
// form a few modes. The method is the iteration of Hasofer, Lind, Rackwitz and Fiessler, on all the
// margins that a seed has crossed. Adds at most MAX_DESIGN_POINT_EVALUATIONS to
// `*evaluation_count`.
Mixture mixture_find_design_points(const DesignPointQuery *query, uint64_t *evaluation_count,
                                   Arena *arena);
