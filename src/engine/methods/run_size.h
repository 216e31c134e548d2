// Sizes a run from a projection of its variance. Private to the engine.
#pragma once

#include "engine/methods/projection.h"

// The limits on the run of one contender.
typedef struct {
    double multiplier;                   // of a normal interval at the spec's confidence
    uint64_t min_net_size, max_net_size; // powers of two
    double min_evaluations;              // enough for an interval on each quantile
    uint64_t max_evaluations;
    double evaluation_nanoseconds;
} RunLimits;

typedef struct {
    uint64_t net_size, unit_count;
    double nanoseconds;
    // Lower is better. It is log(`nanoseconds`) if the run is expected to meet the target. If not,
    // it is above OVER_BUDGET_SCORE and increases with the run's variance, or is infinite.
    double score;
} RunSize;

constexpr double OVER_BUDGET_SCORE = 1000;

// Returns the cheapest run of `candidate` that meets the target with high probability. If there is
// none within `limits`, or `projection` is unknown, returns the run that uses all of them.
RunSize run_size_choose(Candidate candidate, Projection projection, const RunLimits *limits);

// Returns the `score` and `nanoseconds` of a perfectly sized run, if the level is `deviations`
// standard deviations above its projection.
RunSize run_size_estimate(Candidate candidate, Projection projection, const RunLimits *limits,
                          double deviations);
