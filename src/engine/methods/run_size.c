// The number and the size of a run's units.
#include "engine/methods/run_size.h"

#include <math.h>

enum {
    MIN_ROW_COUNT = 256, // of samples or pairs, whose t interval is poor on fewer
    // A run's nets are within this factor of the last size that the pilot measured.
    MAX_EXTRAPOLATION_FACTOR = 16,
};

// Returns the run that uses all of `limits`, in nets as large as possible.
static RunSize size_to_budget(Candidate candidate, Projection projection, const RunLimits *limits,
                              double deviations) {
    uint64_t net_size = 1;
    while (2 * net_size <= MIN(limits->max_net_size, limits->max_evaluations / MIN_REPLICATE_COUNT))
        net_size *= 2;
    RunSize size = {.net_size = net_size,
                    .unit_count =
                        limits->max_evaluations / candidate_get_unit_size(candidate, net_size),
                    .nanoseconds = (double)limits->max_evaluations * limits->evaluation_nanoseconds,
                    .score = INFINITY};
    if (projection.is_known) {
        projection = projection_extrapolate(projection, net_size);
        size.score = 3 * OVER_BUDGET_SCORE + projection_get_level(&projection, deviations) -
                     log((double)size.unit_count);
    }
    return size;
}

static double count_min_units(Candidate candidate, uint64_t net_size, const RunLimits *limits) {
    return fmax(
        candidate_is_net(candidate) ? MIN_REPLICATE_COUNT : MIN_ROW_COUNT,
        ceil(limits->min_evaluations / (double)candidate_get_unit_size(candidate, net_size)));
}

// Returns the sample size at which a t interval meets the target, for a sample variance at `level`:
// that for a normal interval, plus Guenther's correction. Its error is O(1 / sample size).
static double count_required_units(double level, const RunLimits *limits) {
    double square = limits->multiplier * limits->multiplier;
    return square * exp(level) + (square + 1) / 2;
}

static double count_units(Candidate candidate, Projection projection, const RunLimits *limits) {
    double min_count = count_min_units(candidate, projection.net_size, limits), count = min_count;
    // The bound depends only weakly on the count, so three fixed-point iterations suffice.
    for (int iteration = 0; iteration < 3; iteration++)
        count = fmax(min_count,
                     count_required_units(projection_bound_level(&projection, count), limits));
    return ceil(count);
}

RunSize run_size_choose(Candidate candidate, Projection projection, const RunLimits *limits) {
    uint64_t factor = candidate_is_net(candidate) ? MAX_EXTRAPOLATION_FACTOR : 1;
    uint64_t max_size = MIN(projection.net_size * factor, limits->max_net_size);
    RunSize best = {.nanoseconds = INFINITY};
    // A net may owe most of its accuracy to its last doubling, so none is smaller than the pilot's.
    for (uint64_t net_size = MAX(projection.net_size, limits->min_net_size);
         projection.is_known && net_size <= max_size; net_size *= 2) {
        double count = count_units(candidate, projection_extrapolate(projection, net_size), limits);
        double evaluation_count = count * (double)candidate_get_unit_size(candidate, net_size);
        double nanoseconds = evaluation_count * limits->evaluation_nanoseconds;
        if (evaluation_count <= (double)limits->max_evaluations && nanoseconds <= best.nanoseconds)
            best = (RunSize){net_size, (uint64_t)count, nanoseconds, log(nanoseconds)};
    }
    return best.unit_count ? best : size_to_budget(candidate, projection, limits, 0);
}

// Returns the evaluations at which the fewest nets meet the target, for a net size that need not be
// a power of two.
static double estimate_net_evaluations(Projection projection, const RunLimits *limits,
                                       double deviations) {
    double square = limits->multiplier * limits->multiplier;
    double allowed_level = log(fmax(MIN_REPLICATE_COUNT - (square + 1) / 2, 1) / square);
    double rate = projection.means[STATE_RATE];
    double step = (projection_get_level(&projection, 0) - allowed_level) / rate;
    double net_size = CLAMP((double)projection.net_size * exp(step), (double)limits->min_net_size,
                            (double)limits->max_net_size);
    projection = projection_extrapolate(projection, (uint64_t)net_size);
    double excess = projection_get_level(&projection, deviations) - allowed_level;
    double growth = exp(net_size < (double)limits->max_net_size ? excess / rate : excess);
    return MIN_REPLICATE_COUNT * fmax(net_size * growth, (double)limits->min_net_size);
}

RunSize run_size_estimate(Candidate candidate, Projection projection, const RunLimits *limits,
                          double deviations) {
    double evaluation_count = INFINITY;
    if (projection.is_known && candidate_is_net(candidate)) {
        evaluation_count = estimate_net_evaluations(projection, limits, deviations);
    } else if (projection.is_known) {
        double level = projection_get_level(&projection, deviations);
        evaluation_count = fmax(count_required_units(level, limits), MIN_ROW_COUNT) *
                           (double)candidate_get_unit_size(candidate, 1);
    }
    evaluation_count = fmax(evaluation_count, limits->min_evaluations);
    double nanoseconds = evaluation_count * limits->evaluation_nanoseconds;
    if (evaluation_count <= (double)limits->max_evaluations)
        return (RunSize){.nanoseconds = nanoseconds, .score = log(nanoseconds)};
    return size_to_budget(candidate, projection, limits, deviations);
}
