// Estimates smooth functions of output means, by the delta method over units.
#pragma once

#include "stats/intervals/diagnostics.h"
#include "stats/intervals/means.h"

typedef struct {
    Estimate estimate;
    ErrorSum error; // as in OutputMean
    double variance_df;
} DerivedMean;

// Writes the `gradient` of `derived` at `means`, and returns the MCSE; NaN if it is not finite.
double derived_linearize(const Accumulator *accumulator, const OutputMean *means,
                         const DerivedOutput *derived, double *gradient);

// Returns the estimate of `derived` at `means`, whose linearization has `finding`. If the
// first-order expansion is unreliable, the interval is withheld and a diagnostic is appended. The
// error terms are allocated in `scratch`.
DerivedMean derived_estimate_output(const Accumulator *accumulator, const OutputMean *means,
                                    const DerivedOutput *derived, const SeriesFinding *finding,
                                    DiagnosticList *diagnostics, Arena *scratch);
