// A quantile sketch: a sorted, weighted subsample that represents many values. It is exact at the
// ranks of the requested quantiles, and its resolution decreases with the distance from them.
// Compaction replaces a range of ranks by one of its values at random, so the count below any
// threshold is unbiased, and the variance between independent sketches includes the compaction
// error. Every item's value is one of the input values.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    double value, weight;
    double residual; // the sum of the represented values, minus weight * value; see has_residuals
} SketchItem;

typedef struct {
    const double *probabilities; // increasing
    size_t count;
    double coarseness; // maximum weight of an item, per rank of distance from the nearest quantile
    // Whether any consecutive values have the distribution of the whole input. If so, ranks far
    // from every quantile need no resolution.
    bool is_exchangeable;
    bool has_residuals; // if false, they are not computed, and sketch_sum_excess must not be used
} SketchConfig;

typedef struct {
    SketchItem *items;
    size_t count;
} Sketch;

// Returns a sketch of `count` values, which it reorders. `key` seeds the random choices. Release
// the sketch with sketch_clear.
Sketch sketch_from_values(double *values, size_t count, const SketchConfig *sketch_config,
                          uint64_t key);

// Merges a copy of `other` into `sketch`, and compacts the result unless `sketch_config` is null.
void sketch_merge(Sketch *sketch, Sketch other, const SketchConfig *sketch_config, uint64_t key);

// Returns an upper bound on the items of a compacted sketch of `value_count` values.
size_t sketch_get_max_count(const SketchConfig *sketch_config, uint64_t value_count);

// Frees the items of `sketch`.
void sketch_clear(Sketch *sketch);

// Replaces the weights by their cumulative sums, as the queries below require.
void sketch_accumulate_weights(Sketch *sketch);

// Returns the total weight of the items below `value`, including those equal to it if `or_equal`.
double sketch_count_below(Sketch accumulated, double value, bool or_equal);

// Returns the value at the 1-based `rank`, or NaN if `rank` is out of range.
double sketch_find_value(Sketch accumulated, double rank);

// Returns the sum of max(x - threshold, 0) over the represented values x. It is exact, except that
// an item with values on both sides of `threshold` counts as if all were at their mean.
double sketch_sum_excess(Sketch accumulated, double threshold);
