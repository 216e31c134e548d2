// Finds the uniform nodes that are small integers, such as the indices of a loop. Generated code
// computes those in integer arithmetic, and omits the checks of indices that are always valid.
#pragma once

#include "ir/regions.h"

typedef struct {
    bool is_integer;   // if not, the other members are 0
    int64_t low, high; // within the range of an int; for an array, of every element
} IntegerRange;

// Returns the range of each node of `graph`, in an array that the caller frees with g_free.
IntegerRange *integer_ranges_find(const Graph *graph, const Regions *regions);

// Returns whether every value in `range` is a valid index for `length`.
static inline bool integer_range_is_within(IntegerRange range, size_t length) {
    return range.is_integer && range.low >= 0 && range.high < (int64_t)length;
}
