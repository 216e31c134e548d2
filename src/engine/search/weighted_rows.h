// Weighted samples of rows with several members, for the series that depend on more than one
// evaluation: the mean of an antithetic pair, and the linearization of a Sobol' index. The members
// are drawn from a series' base points and tails. Private to the search.
#pragma once

#include "engine/search/tail_analysis.h"
#include "ir/coordinates.h"

// Returns whether `member` of a pick-freeze row takes `coordinate` from its second point.
typedef bool MemberSelector(const void *context, unsigned member, uint32_t coordinate);

typedef struct {
    size_t count, member_count;
    double *weights; // per row: its probability
    double *members; // per row: the series at each member
} WeightedRows;

// Returns up to `count` pairs of a point and its image under `mirrors`, owned by `arena`. `tails`
// are those of column `series`, by side.
WeightedRows weighted_rows_draw_pairs(SearchSample *sample, size_t series, const Tail *tails,
                                      const MirrorMap *mirrors, size_t count, Arena *arena);

// Likewise returns `count` rows of two independent points, and `member_count` - 2 mixtures of them.
WeightedRows weighted_rows_draw_pick_freeze(SearchSample *sample, size_t series, const Tail *tails,
                                            MemberSelector *selector, const void *context,
                                            size_t member_count, size_t count, Arena *arena);

// Returns the finding for the series that `function` computes from each of `rows`. `tails` are
// those from which the rows were drawn, and `scale` counts rows.
SeriesFinding weighted_rows_analyze(const WeightedRows *rows, RowSeries *function,
                                    const void *context, const Tail *tails, RunScale scale,
                                    double mcse);
