// The interface through which the statistics ask what a run may have missed. A *series* is a
// function of one row of evaluations whose mean carries the error of an estimate: an output, an
// output minus its controls, or the linearization of a derived value or a Sobol' index. The engine
// implements the search; its findings may widen an interval, and never enter an estimate.
#pragma once

#include "stats/estimate.h"

typedef struct {
    size_t output;
    double weight;
} SeriesTerm;

// A series that is a weighted sum of outputs, and the error that the run claims for its mean.
typedef struct {
    const SeriesTerm *terms;
    size_t term_count;
    double mcse;
    Interval range; // contains the run's values; ignored if both ends are 0
    // In a weighted run: contains the values before weighting. Both ends are NaN if it is unknown.
    Interval unweighted_range;
} SeriesQuery;

typedef enum { TAIL_LOWER, TAIL_UPPER, TAIL_SIDE_COUNT } TailSide;

// Returns 1 for the upper side and -1 for the lower.
static inline double tail_side_get_sign(TailSide side) {
    return side == TAIL_UPPER ? 1 : -1;
}

// The values of a series on one side that a run of its size samples only a few times, if at all.
// Magnitudes are measured from where that tail begins. All members are 0 if nothing was found.
typedef struct {
    // The part so extreme that one value of it would exceed the run's whole error, so the run has
    // none: its probability, its contribution to the mean, and an upper bound on that contribution.
    double probability, mass, mass_bound;
    double mcse;  // the standard error that the remaining part gives to a run's mean
    double shape; // if it is a power law as far as the search reaches: 1 / its number of moments
} TailFinding;

typedef struct RegionSearch RegionSearch;

typedef struct {
    const RegionSearch *search; // null if the series was not searched
    size_t query;
    bool is_complete; // so a shape of 0 is evidence
    TailFinding tails[TAIL_SIDE_COUNT];
    // Jumps perpendicular to one coordinate, on whose position all nets can agree and be wrong: the
    // largest, and a bound on their total bias.
    double jump_size, jump_error;
} SeriesFinding;

// Returns the value of a series at the `members` of one output in a row; see
// estimator_count_members.
typedef double RowSeries(const void *context, const double *members);

struct RegionSearch {
    void *context;
    // Searches for all the `queries` at once, and writes one finding for each. It is called once.
    void (*search)(void *context, const SeriesQuery *queries, size_t count,
                   SeriesFinding *findings);
    // Returns the finding for `series` of the output of `query`, which has that single term.
    SeriesFinding (*search_rows)(void *context, size_t query, RowSeries *series,
                                 const void *series_context, double mcse);
    // Returns where the tail of `query` is, in the model's inputs, such as "near x = 3.1". The
    // text lives as long as the search.
    const char *(*describe_tail)(void *context, size_t query, TailSide side);
};

typedef enum { SEARCH_COMPLETE, SEARCH_PARTIAL, SEARCH_IMPOSSIBLE } SearchStatus;

typedef struct {
    SearchStatus status;
    uint64_t evaluations;
    // Unless it is complete: an event of a lower probability may have been missed by the run and
    // the search alike. Otherwise NaN.
    double missed_probability;
} SearchReport;
