// Builds the search table of a discrete distribution.
#pragma once

#include "base/arena.h"
#include "kernels/tables/tables.h"

// An upper bound on the memory of a table, per weight.
enum { DISCRETE_TABLE_BYTES_PER_ENTRY = 32 };

// Returns the table, owned by `arena`, of the distribution that gives `first_value` + k with a
// probability proportional to weights[k]. No weight is negative, and at least one is positive. Each
// tail is summed from its own end in extended precision, so its relative error is below 1e-15.
//
// If `fallback` is not null, the weights may omit tails of less than 1e-36, and the fallback gives
// the quantiles outside [2^-53, 1 - 2^-53].
const DiscreteTable *discrete_table_new(Arena *arena, const long double *weights, size_t count,
                                        double first_value, const ScalarFallback *fallback);

// Returns the estimated cost of one lookup in `table`.
unsigned discrete_table_get_picoseconds(const DiscreteTable *table);
