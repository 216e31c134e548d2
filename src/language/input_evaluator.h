// Evaluates a model's inputs at many points, without the setup that model_evaluate_inputs repeats.
#pragma once

#include "language/model.h"

typedef struct InputEvaluator InputEvaluator;

// Returns an evaluator of the inputs of `model`, which must outlive it.
InputEvaluator *input_evaluator_new(const Model *model);

// Frees `evaluator`.
void input_evaluator_free(InputEvaluator *evaluator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InputEvaluator, input_evaluator_free)

// As model_evaluate_inputs.
size_t input_evaluator_run(const InputEvaluator *evaluator, const double *point, Arena *arena,
                           NamedArray **inputs);
