// Reports the hidden outputs that are derivatives of a mean as that output's gradient.
#pragma once

#include "stats/intervals/diagnostics.h"
#include "stats/intervals/means.h"

// Sets the gradient of `estimate`, allocated in diagnostics->arena, for the reported `output`.
// `means` has one element per output. Does nothing if no gradient is requested.
void derivatives_estimate_gradient(const OutputMean *means, size_t output, Estimate *estimate,
                                   DiagnosticList *diagnostics);
