// Fits transforms to the outermost kink or jump of an output. Private to the gradient fit.
#pragma once

#include "engine/transforms/fit_sample.h"

// Proposes a rotation onto the normal of the branch, with and without an alignment. Returns false
// if no branch is within reach, or if its normal has no consistent direction.
bool branch_fit_propose(const FitSample *sample);

// A fitter for a model with one output and one branch, whose margin is smooth and increases along
// nearly the same direction even far into the tails. An alignment then reaches all of the event,
// however rare, so this proposes as branch_fit_propose does, and finishes the fit.
void branch_fit_propose_if_planar(TransformFit *fit);
