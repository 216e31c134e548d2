// Local maxima of f(z) - |z|^2 / 2, where f is output 0 of a ScoreFunction, and their curvature.
#pragma once

#include <stdatomic.h>

#include "engine/search/score_function.h"

enum { MAX_START_COUNT = 8 };

typedef struct {
    double *point;
    double value;  // -infinity if the start is not finite
    double *steps; // per coordinate: roughly the standard deviation of the peak
} LocalMaximum;

typedef struct {
    ScoreEvaluator *evaluator; // of a function with gradients
    size_t dimension;
    const atomic_bool *stop; // may be null
    uint64_t evaluation_count, max_evaluations;
} Maximizer;

// Ascends from the `point` of each of `count` `maxima`, at most MAX_START_COUNT, and replaces it
// and sets the other members, which `arena` owns. The method is BFGS with backtracking, on all
// starts at once. It ends when the predicted gain is below 1e-6, or at `max_evaluations`.
void maximizer_ascend(Maximizer *maximizer, LocalMaximum *maxima, size_t count, Arena *arena);

// Writes minus the Hessian at `maximum` to `precision`, by central differences of the gradient over
// a fraction of the peak's width, which also averages over kinks. It takes 2 * dimension
// evaluations. Returns false if they exceed `max_evaluations`, or the result is not finite.
bool maximizer_compute_precision(Maximizer *maximizer, const LocalMaximum *maximum,
                                 double *precision);
