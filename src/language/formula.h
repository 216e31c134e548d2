// A derived value: a smooth expression of a model's output means and params, with exact
// derivatives. A formula never changes, so threads may share it.
#pragma once

#include "language/model.h"

typedef struct Formula Formula;

// Compiles `text`, one scalar expression of the outputs of `model`, in their own shapes, and of the
// params of `source`. Rejects a discontinuity, such as a comparison or `floor` of an output.
Formula *formula_compile(const char *text, const Model *model, const ModelSource *source,
                         const Limits *limits, Error *error);

// Frees `formula`, which may be null.
void formula_free(Formula *formula);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Formula, formula_free)

// Returns the number k of outputs that `formula` reads, and points `outputs` at their indices, in
// increasing order.
size_t formula_get_outputs(const Formula *formula, const size_t **outputs);

// Returns the value at the k `means`. Writes the k first derivatives to `gradient`, and the k-by-k
// second derivatives to `hessian`; either may be null.
double formula_evaluate(const Formula *formula, const double *means, double *gradient,
                        double *hessian);

// Returns the number of singularities: the margins that must not be 0 for the formula to be smooth,
// such as denominators and the arguments of logarithms.
size_t formula_count_singularities(const Formula *formula);

// Returns the margin of singularity `index` at `means`, and writes its `gradient` unless null.
double formula_evaluate_singularity(const Formula *formula, size_t index, const double *means,
                                    double *gradient);
