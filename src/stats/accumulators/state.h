// The definition of Accumulator, private to src/stats.
//
// A series is the sequence of values of an output, either raw or adjusted by its controls. A raw
// series has its output's index, and the adjusted series follow the raw ones.
#pragma once

#include "stats/accumulators/accumulator.h"
#include "stats/accumulators/moments.h"
#include "stats/accumulators/segments.h"

enum {
    RARE_EVENT_COUNT = 30, // an output with fewer non-zero evaluations may be a rare event
    MAX_GROUPS = 32,
};

// The sum of the rows of an incomplete net: count * pivot + (sum + compensation) / weight.
typedef struct {
    double pivot, sum, compensation;
} PartialNetSum;

typedef struct {
    Moments units;
    Moments rows; // for nets only
    PartialNetSum net;
    uint64_t nonzero_count; // of evaluations; counting stops at RARE_EVENT_COUNT
    uint64_t checksum;
} SeriesAccumulator;

// The values and moments of one series in the block that is being added.
typedef struct {
    const double *values, *mirrors;
    Moments moments;
    uint64_t checksum;
    Interval member_range; // over all members of the rows, for Sobol' indices
} SeriesBlock;

// Sums of products of the units' scaled deviations, for a subset of the series.
typedef struct {
    size_t count;
    size_t *series;
    size_t *position; // per series: its index in `series`, or SIZE_MAX
    double *products; // the strict lower triangle, row-major
    MergeFactors *merge_factors;
} CoMoments;

typedef struct QuantileSketches QuantileSketches;

struct Accumulator {
    const EstimatorConfig *config;
    UnitsKernel *unit_kernel;
    uint64_t first_row, rows;

    size_t series_count;
    size_t *final_series; // per output: the series that gives its estimate
    SeriesAccumulator *series;
    CoMoments comoments;
    RowSegments extremes;        // the minimum and maximum evaluation of each series
    RowSegments row_sample;      // one row per segment, for histograms
    RowSegments pick_freeze;     // the sums for Sobol' indices, one segment per group
    QuantileSketches *quantiles; // null if no quantiles are requested

    // Scratch buffers, which are not encoded.
    SeriesBlock *blocks;
    double *adjusted, *centred;
    double **nets; // per series
    const double **output_nets;
    size_t net_count;
};

// Returns the number of rows in the whole run.
static inline uint64_t estimator_count_rows(const EstimatorConfig *config) {
    return config->units * estimator_count_unit_rows(config);
}

// Returns whether the run is long enough that an upper bound on the units' kurtosis, from their
// range, is sufficient. The third and fourth power sums are then not computed.
static inline bool estimator_has_many_units(const EstimatorConfig *config) {
    return config->units > 1 << 19;
}

// Returns the number of members of a row that contribute to the unit's value.
static inline size_t estimator_count_unit_members(const EstimatorConfig *config) {
    return config->unit == UNIT_PAIR ? 2 : 1;
}

// Returns the number of outputs in the result, excluding derived outputs.
static inline size_t estimator_count_reported_outputs(const EstimatorConfig *config) {
    return config->output_count - config->hidden_count;
}

typedef struct {
    size_t first, count;
} OutputRange;

// Returns the outputs of the row sample: the reported ones or, in a weighted run, their unweighted
// values and the weight.
static inline OutputRange estimator_get_sampled_outputs(const EstimatorConfig *config) {
    return (OutputRange){estimator_get_unweighted_output(config, 0),
                         estimator_count_reported_outputs(config) + (config->weighting != nullptr)};
}

// Returns the number of rows in a group of whole units. Intervals of quantiles and Sobol' indices
// are based on the variance between groups.
static inline uint64_t estimator_count_group_rows(const EstimatorConfig *config) {
    return divide_up(config->units, MAX_GROUPS) * estimator_count_unit_rows(config);
}

// Returns the index of the next row to be added.
static inline uint64_t accumulator_get_end_row(const Accumulator *accumulator) {
    return accumulator->first_row + accumulator->rows;
}
