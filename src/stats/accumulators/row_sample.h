// A bounded stratified sample of the rows, from which histograms are computed.
#pragma once

#include "stats/accumulators/state.h"

// Returns the most rows of `width` values that a sample keeps.
size_t row_sample_get_max_rows(size_t width);

// Returns an empty sample for rows from `first_row`. A pilot's has width 0, and stores nothing.
RowSegments row_sample_new(const EstimatorConfig *config, uint64_t first_row);

// Adds the sampled rows among the `rows` rows in accumulator->blocks.
void row_sample_add_block(Accumulator *accumulator, size_t rows);

// Merges the sample of `next`.
void row_sample_merge(Accumulator *accumulator, const Accumulator *next);

// Copies the sampled evaluations of `output` from a complete `accumulator`, and returns their
// count. `values` has capacity for two per segment. Those of a weighted run are unweighted values,
// resampled so that they follow the model's own distribution.
size_t row_sample_copy_values(const Accumulator *accumulator, size_t output, double *values);
