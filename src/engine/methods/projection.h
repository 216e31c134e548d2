// Projects, from a contender's tuning stages, the variance of its units at any net size. Private to
// the engine.
#pragma once

#include "engine/methods/candidates.h"

// The level is the logarithm of a unit's variance over the square of the target's half-width. It is
// the sum of a trend and of a deviation that is specific to one net size. The rate is the trend's
// decrease per unit of log(net size): 1 for independent points, and 3 for nested nets on a smooth
// function of few coordinates.
enum { STATE_TREND, STATE_RATE, STATE_DEVIATION, STATE_COUNT };

// A normal distribution for that state at one net size.
typedef struct {
    const StageState *latest; // the contender's last stage; null if it has none
    bool is_known;            // false if there is no stage, or if the last one gave no interval
    bool has_repeated_size;   // its last two stages have one size
    Candidate candidate;
    uint64_t net_size;
    double means[STATE_COUNT], covariances[STATE_COUNT][STATE_COUNT];
    double rate_decay; // the expected relative fall of the rate toward 1, per unit of log(net size)
    double df_factor;  // scales the degrees of freedom of a sample variance, for skewed units
} Projection;

// Returns the level of the known `projection`, plus `deviations` of its standard deviation.
double projection_get_level(const Projection *projection, double deviations);

// Returns the projection of `contender` from its stages among `completed`, for the targeted value
// that needs the longest run. If `output` is not null, it receives that value's output.
Projection projection_compute(const Plan *plan, StageStates completed, Contender contender,
                              size_t *output);

// Returns the known `projection` at `net_size`, with the added uncertainty of extrapolation.
Projection projection_extrapolate(Projection projection, uint64_t net_size);

// Returns what the known `projection` is expected to be after a stage of `unit_count` units.
Projection projection_anticipate_stage(Projection projection, double unit_count);

// Returns an upper confidence bound on the level that the sample variance of a run of `unit_count`
// units will have. `unit_count` is above 1, and may be infinite.
double projection_bound_level(const Projection *projection, double unit_count);

// Returns the half-width that the target allows for the mean of `output`, or 0 if a relative target
// applies to a mean that `completed` cannot distinguish from 0.
double projection_get_half_width(const Plan *plan, StageStates completed, size_t output);
