// Fits the warp of one bounded coordinate. Private to the gradient fit.
#pragma once

#include "engine/transforms/fit_sample.h"

enum { FITTED_WARP_DEGREE = 4 };

// Writes the FITTED_WARP_DEGREE `coefficients` of the warp whose density is nearly proportional to
// the output along `coordinate`. `gradients` are the output's, at the points of `sample`, and the
// output has one sign there. If the output is a product of one factor for each coordinate, the
// warps of all of them make it nearly constant.
void warp_fit_coordinate(const FitSample *sample, const GradientSample *gradients,
                         size_t coordinate, double *coefficients);
