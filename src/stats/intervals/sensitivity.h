// Estimates Sobol' indices by pick-freeze: Saltelli's first-order estimator, centred, and Jansen's
// total-effect estimator. The intervals come from a jackknife over groups of whole units.
#pragma once

#include "stats/intervals/diagnostics.h"

// Sets the indices of `estimate`, allocated in diagnostics->arena, for the output whose raw series
// is `raw`. The indices are NaN if the output's variance is within its rounding error. Does nothing
// if no indices are requested.
void sensitivity_estimate_indices(const SeriesStatistics *raw, Estimate *estimate,
                                  DiagnosticList *diagnostics);
