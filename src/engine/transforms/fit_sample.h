// A sample of normal scores at which a fitter evaluates one output, its outer margins and their
// gradients. Private to the fitters.
#pragma once

#include "engine/search/score_function.h"
#include "engine/transforms/fitting.h"

// The index of the output among a point's values. The margins follow it.
enum { OUTPUT_VALUE = 0 };

// The run must be this many times as long as a proposal that is not the likeliest to win.
enum { ALTERNATIVE_PROPOSAL_COST_FACTOR = 16 };

typedef struct {
    TransformFit *fit;
    Arena *arena; // owns the members, and the fitter's temporary arrays
    ScoreEvaluator *evaluator;
    size_t dimension, value_count, point_count;
    const double *points; // a scrambled Sobol' net, one row of scores for each point
    const double *values; // one row of `value_count` for each point; NaN where it failed
    double mean, sd;      // of the output's finite values
} FitSample;

// The gradients of one value, divided by a common `scale` so that none exceeds 1.
typedef struct {
    double *rows; // one for each point; 0 where it is not finite
    size_t row_count;
    double scale;
    double *energies; // per coordinate: the sum of the squares of its column
} GradientSample;

// A list of coordinates, in the form of a step's parameter.
typedef struct {
    double *items;
    size_t count;
} CoordinateList;

// Initializes `sample`, which `arena` owns. Returns false if the run of `fit` is too short to pay
// for it, or if the model has no gradient.
bool fit_sample_init(FitSample *sample, TransformFit *fit, Arena *arena);

// As fit_sample_init, for a larger sample of the output alone, which cannot be differentiated.
bool fit_sample_init_without_gradients(FitSample *sample, TransformFit *fit, Arena *arena);

// Returns whether the run is at least `factor` times as long as compiling and measuring a proposal.
bool fit_sample_can_afford_proposal(const FitSample *sample, double factor);

// Returns the rows of values at `count` `points`. They are NaN once the fit must stop.
double *fit_sample_evaluate(const FitSample *sample, const double *points, size_t count);

// Returns the gradients of value number `value` at `count` `points`. If `normalizes`, each that is
// not 0 has length 1.
GradientSample fit_sample_differentiate(const FitSample *sample, size_t value, const double *points,
                                        size_t count, bool normalizes);

// Returns the mean of the finite `values[i * stride]`, and sets `*sd` unless it is null. Both are
// NaN if there is none.
double compute_finite_mean(const double *values, size_t count, size_t stride, double *sd);
