// Estimates quantiles of an output's evaluations, with distribution-free intervals, and the
// expected shortfalls beyond them.
#pragma once

#include "stats/intervals/diagnostics.h"
#include "stats/intervals/means.h"

// Sets the quantiles and shortfalls of `estimate`, allocated in diagnostics->arena, for the output
// of `mean`. Appends a diagnostic if an interval is withheld. Does nothing if none are requested.
void quantiles_estimate_output(const OutputMean *mean, Estimate *estimate,
                               DiagnosticList *diagnostics);
