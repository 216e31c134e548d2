// The region search: finds where a model has values that a run of a given size would sample a few
// times or never, and how much of a mean they carry. docs/methods.md describes the method.
//
// It is a pure function of its options and queries, unless it is cancelled. A Search belongs to one
// thread at a time.
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "engine/search/score_function.h"
#include "ir/coordinates.h"
#include "stats/region_search.h"

typedef struct {
    ScoreSource source; // the search chooses its margins and gradients
    uint64_t seed;
    double run_size;   // the evaluations that enter the run's mean
    uint64_t net_size; // the points of one of its nets; 0 for other units
    // The run has a transform that `source` lacks. If that has weights, a tail starts at the end of
    // a query's `unweighted_range`.
    bool is_transformed, is_reweighted;
    bool has_pairs;
    const MirrorMap *mirrors; // of pairs; null to reflect every coordinate
    bool substitutes_failures;
    double failure_value;

    // The budget: an estimate of time that is the same on every machine, and a count, or 0 for
    // none.
    double nanoseconds;
    uint64_t max_evaluations;
    bool is_repeated; // a pilot has searched the model too, so the first runs have fewer chains
    const atomic_bool *stop; // may be null
} SearchOptions;

// A budget in which a search of a model with up to about a hundred inputs is complete.
constexpr double MIN_SEARCH_NANOSECONDS = 9e6;

typedef struct Search Search;

// Searches for the `count` `queries`, whose terms index the roots of the source. A query whose
// `mcse` is NaN is skipped. With an `mcse` of 0, all of a tail counts as unsampled. The graph must
// outlive the result.
Search *search_run(const SearchOptions *options, const SeriesQuery *queries, size_t count);

// Frees `search`, which may be null.
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

// Returns the status of `search`, and its number of evaluations.
SearchReport search_get_report(const Search *search);

// Returns whether `query` was searched: it was not skipped, proved plain, or beyond the budget.
bool search_has_finding(const Search *search, size_t query);

// Returns what `search` found for `query`.
SeriesFinding search_get_finding(const Search *search, size_t query);

// Returns the finding for `function` of the `member_count` members of a pick-freeze row, where the
// members are values of `query` and `selector` is as in weighted_rows.h. Consecutive calls for one
// query share their evaluations, which take at most `budget_fraction` of the remaining budget.
SeriesFinding search_analyze_pick_freeze(Search *search, size_t query, size_t member_count,
                                         bool (*selector)(const void *, unsigned, uint32_t),
                                         const void *selector_context, RowSeries *function,
                                         const void *function_context, double mcse,
                                         double budget_fraction);

// The part of a tail that one goal found. All positions are normal scores.
typedef struct {
    TailSide side;
    bool is_unsampled; // see TailFinding
    double probability;
    double mass; // the mean of the series' excess over the start of its tail, in this region
    // A sample of the region: rows of `dimension` scores. Their weights are proportional to
    // probability times excess, and sum to 1. The region may have several modes.
    const double *points, *weights;
    size_t point_count;
    const double *center, *sds; // per coordinate, under those weights
} SearchRegion;

// Sets `*regions` to the regions in the tails of `query`, unsampled ones first and then by falling
// mass, and returns their number. They are owned by `arena`.
size_t search_list_regions(const Search *search, size_t query, Arena *arena,
                           SearchRegion **regions);
