// Reduces the rows of each net to its mean, the unit value, by compensated summation about the
// net's first value. A net's value depends only on its own rows, and cannot overflow.
#pragma once

#include "stats/accumulators/state.h"

// Returns a power of two that is small enough that no weighted sum over a net overflows.
double nets_get_weight(uint64_t points);

// Measures the next `rows` rows of `series`. Returns false if a value is not finite.
bool nets_measure_block(const Accumulator *accumulator, size_t series, size_t rows);

// Adds the measured block, and stores the nets that it completes in accumulator->nets. Call it
// before incrementing accumulator->rows.
void nets_add_block(Accumulator *accumulator, size_t rows);

// Like nets_add_block, for `rows` rows of one net that `sums` has added up for each series. They
// are the whole net, or all that the accumulator will hold. The row moments are not changed.
void nets_add_sums(Accumulator *accumulator, const PartialNetSum *sums, uint64_t rows);

// Like nets_add_block, for the partial net in `next`.
void nets_merge(Accumulator *accumulator, const Accumulator *next);
