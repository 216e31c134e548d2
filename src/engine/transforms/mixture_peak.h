// Laplace's approximation of an integrand with narrow peaks, such as a likelihood under its prior:
// a mixture with a normal component at each maximum of the output times the inputs' density.
#pragma once

#include "engine/transforms/fitting.h"

// A TransformFitter. Proposes the mixture if a few of the inputs' points carry the whole output.
void mixture_propose_peaks(TransformFit *fit);
