// Converts the smoothness of outputs, and implements the callbacks of stats/config.h on formulas.
#include "engine/model_callbacks.h"

static Regularity get_regularity(const StageModel *model, size_t output) {
    if (model->compilation->smoothness[output] == SMOOTHNESS_SMOOTH)
        return REGULARITY_SMOOTH;
    return model->compilation->smoothness[output] == SMOOTHNESS_KINKED ? REGULARITY_KINKS
                                                                       : REGULARITY_JUMPS;
}

const Regularity *regularity_from_model(const StageModel *model, Arena *arena) {
    size_t output_count = program_count_outputs(model->compilation->program);
    Regularity *regularity = ARENA_NEW(arena, Regularity, output_count);
    for (size_t output = 0; output < output_count; output++)
        regularity[output] = get_regularity(model, output);
    return regularity;
}

static double evaluate_formula(const void *formula, const double *means, double *gradient,
                               double *hessian) {
    return formula_evaluate(formula, means, gradient, hessian);
}

static double evaluate_singularity(const void *formula, size_t index, const double *means,
                                   double *gradient) {
    return formula_evaluate_singularity(formula, index, means, gradient);
}

DerivedOutput derived_output_from_formula(const char *name, const Formula *formula) {
    DerivedOutput derived = {
        .name = name,
        .singularity_count = formula_count_singularities(formula),
        .context = formula,
        .evaluate = evaluate_formula,
        .evaluate_singularity = evaluate_singularity,
    };
    derived.argument_count = formula_get_outputs(formula, &derived.arguments);
    return derived;
}
