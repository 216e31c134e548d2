// Block extremes, in the sense of extreme value theory: the minimum and maximum evaluation of each
// series in each segment of rows. A record holds (minimum, maximum) for each series in order.
#pragma once

#include "stats/accumulators/state.h"

enum { MAX_EXTREME_SEGMENTS = 256 };

// Returns empty records for `series_count` series. The segment length is a power of two.
RowSegments extremes_new(const EstimatorConfig *config, uint64_t first_row, size_t series_count);

// Adds the `rows` rows measured in accumulator->blocks. For pairs, the extremes may be outer
// bounds.
void extremes_add_block(Accumulator *accumulator, size_t rows);

// Merges the extremes of `next`.
void extremes_merge(Accumulator *accumulator, const Accumulator *next);
