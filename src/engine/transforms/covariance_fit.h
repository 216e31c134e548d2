// Fits a direction and a shift to an output with jumps, from its values alone.
#pragma once

#include "engine/transforms/fitting.h"

// A TransformFitter. It serves discrete inputs and counts of events, which have no gradient.
void covariance_fit_propose(TransformFit *fit);
