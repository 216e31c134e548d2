// The fitter that uses an output's gradients, and those of its outermost branch.
#pragma once

#include "engine/transforms/fitting.h"

// Proposes rotations, alignments, shifts, warps and orders, from the likeliest to win, while the
// run is long enough to pay for them.
void gradient_fit_propose(TransformFit *fit);
