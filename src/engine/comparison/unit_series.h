// Series of independent values, one for each compared output, which the estimator treats as a run
// of samples. So a difference gets the same adjustments for rare events, two-valued units, skewness
// and heavy tails as any mean. Private to the comparison.
#pragma once

#include "base/arena.h"
#include "stats/uncertainty.h"

typedef struct UnitSeries UnitSeries;

// Returns a series that expects `unit_count` rows, at least 2, with a value for each of the
// `output_count` `names`, which must outlive it.
UnitSeries *unit_series_new(const char *const *names, size_t output_count, uint64_t unit_count,
                            double confidence);

// Frees `series`, which may be null.
void unit_series_free(UnitSeries *series);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnitSeries, unit_series_free)

// Returns a bound on the memory of such a series.
size_t unit_series_get_max_bytes(const char *const *names, size_t output_count,
                                 uint64_t unit_count);

// Appends one row.
void unit_series_add_row(UnitSeries *series, const double *values);

// Returns the uncertainty of each output's mean, in `arena`, once every row has been added. It is
// NaN for an output with a value that was not finite.
const Uncertainty *unit_series_finish(UnitSeries *series, Arena *arena);
