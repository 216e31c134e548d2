// Estimates one tail of a series from the runs of subset simulation. Private to the search.
//
// Each run is a weighted sample of the whole space, but is accurate only near its own goal, and
// errs low elsewhere. So the runs are not averaged. They are taken in order of what they found, and
// each adds only its points outside the sets of those before it.
#pragma once

#include "engine/search/subset_simulation.h"
#include "engine/search/weighted_quantile.h"

// The run that is being judged.
typedef struct {
    double size;       // its number of evaluations, or of rows
    double tail_count; // a tail begins where it expects this many values beyond
    bool has_nets;
    // The run samples another distribution, so only the range of its values says what it missed.
    bool is_reweighted;
} RunScale;

typedef struct {
    PointIndex point;
    uint16_t run, level;
    double weight, excess; // its probability, and its distance beyond the start of the tail
    double log_variance;   // of the sum over its run's points in this part of the tail
    bool is_unsampled;     // it is so extreme that the run has no such value
} TailPoint;

typedef struct {
    TailFinding finding;
    double start;      // of the tail, as a value of the series times -1 for the lower one
    TailPoint *points; // those of one run are consecutive; free them with g_free
    size_t point_count;
} Tail;

// Returns the `side` tail of column `series`, whose mean the run estimates with `mcse`. Its
// finding has no shape.
Tail tail_analyze(const SearchSample *sample, const SubsetRun *runs, size_t run_count,
                  size_t series, TailSide side, RunScale scale, double mcse);

// Returns the exponent s for which the excess of `series` over the start of `tail` grows as
// probability^-s throughout the levels of `run`; 0 if it does not. The relative error is about 10%.
double tail_estimate_shape(const Tail *tail, const SearchSample *sample, const SubsetRun *run,
                           size_t series, TailSide side, RunScale scale);

// Returns the `side` tail of the weighted sample `rows`, of which no value is NaN. `bound_factor`
// is the ratio of an upper bound on a small probability to its weight.
TailFinding tail_analyze_rows(const WeightedValue *rows, size_t count, TailSide side,
                              RunScale scale, double mcse, double bound_factor);

// Returns the factor by which an estimate may be too low if its logarithm has `log_variance`.
double get_bound_factor(double log_variance);
