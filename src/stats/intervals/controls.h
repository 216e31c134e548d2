// Control variates at the end of a run: least-squares fitting of coefficients over units, and
// validation of the stated means.
#pragma once

#include "stats/intervals/diagnostics.h"
#include "stats/intervals/means.h"

// Fits the controls of `output` that have no coefficient, and updates means[output] with the
// residual mean and variance. Allocates in `arena`.
void controls_apply_fit(const Accumulator *accumulator, OutputMean *means, size_t output,
                        Arena *arena);

// Writes one coefficient per control, as estimator_fit_controls specifies. Allocates in `arena`.
void controls_fit_coefficients(const Accumulator *accumulator, const OutputMean *means,
                               double *coefficients, Arena *arena);

// Withholds the interval of each output with a control whose stated mean the run contradicts, and
// widens it if the stated mean appears to be rounded. Appends a diagnostic in either case.
void controls_check_means(const Accumulator *accumulator, OutputMean *means,
                          DiagnosticList *diagnostics);
