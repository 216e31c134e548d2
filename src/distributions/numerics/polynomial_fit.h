// Fits the piecewise polynomials that replace slow quantile and distribution functions.
#pragma once

#include "base/arena.h"
#include "kernels/tables/tables.h"

typedef struct {
    ScalarFunction *function; // smooth and monotonic
    const double *parameters;
    double start, end; // the domain
    // The arguments are expected to follow a logistic distribution with this center and scale.
    double center, scale;
    // Beyond these values of `function`, the table's result has saturated, and needs no accuracy.
    double min_value, max_value;
} FitProblem;

// Interpolates the function at Chebyshev points, on pieces as wide as its rounding error allows,
// with at most 2,560 calls. Fills `polynomial` with memory from `arena`, and `max_error` with an
// estimated bound on the absolute error. Returns false if the function is too steep or noisy.
bool polynomial_fit(const FitProblem *problem, Arena *arena, PiecewisePolynomial *polynomial,
                    double *max_error);
