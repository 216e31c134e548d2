// Compiles models for the tests in this directory, and evaluates them with the backend.
#pragma once

#include "backend/backend.h"
#include "language/model.h"
#include "support/check.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__})

// Initializes the outputs of a ModelSource.
#define OUTPUTS(...) .outputs = NAMES(__VA_ARGS__), .output_count = G_N_ELEMENTS(NAMES(__VA_ARGS__))

// Returns the compiled `source`. The test fails if it is rejected.
static inline Model *compile_with_limits(ModelSource source, Limits limits) {
    Error error;
    Model *model = model_compile(&source, &limits, &error);
    if (!model)
        fail_msg("%.4000s\n%s\n%s", source.text, error.detail, error.excerpt);
    return model;
}

// As compile_with_limits, under the default limits.
static inline Model *compile_source(ModelSource source) {
    return compile_with_limits(source, DEFAULT_LIMITS);
}

// As compile_source, for a model with no params.
static inline Model *compile_text(const char *text) {
    return compile_source((ModelSource){.text = text});
}

// Returns the error for `source`. The test fails if it is accepted.
static inline Error get_source_error(ModelSource source, Limits limits) {
    Error error;
    g_autoptr(Model) model = model_compile(&source, &limits, &error);
    if (model)
        fail_msg("This was accepted: %.200s", source.text);
    return error;
}

// As get_source_error, for a model with no params under the default limits.
static inline Error get_text_error(const char *text) {
    return get_source_error((ModelSource){.text = text}, DEFAULT_LIMITS);
}

static inline void draw_test_point(void *point, uint32_t coordinate, [[maybe_unused]] size_t first,
                                   [[maybe_unused]] size_t count, double *out) {
    for (size_t row = 0; row < BLOCK_POINTS; row++)
        out[row] = ((const double *)point)[coordinate];
}

// Returns all outputs, including the hidden ones, at `point` with the run-time `parameters`. `call`
// answers simulator calls. The caller frees the result.
static inline double *evaluate_with_hooks(const Model *model, const double *point,
                                          const double *parameters,
                                          void (*call)(void *, const ExecutorCall *)) {
    const ModelInfo *info = model_get_info(model);
    size_t output_count = info->output_count + info->hidden_count;
    double *values = g_new(double, output_count);
    g_autoptr(Program) program = program_new(info->graph, info->output_nodes, output_count);
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(Executor) executor =
        executor_new(executable, &(ExecutorOptions){.parameters = parameters});
    ExecutorHooks hooks = {.draw = draw_test_point, .call = call, .context = (void *)point};
    assert_true(executor_evaluate(executor, 1, &hooks));
    for (size_t k = 0; k < output_count; k++)
        values[k] = executor_get_output(executor, k, 0)[0];
    return values;
}

// As evaluate_with_hooks, with the source's own params and no simulators.
static inline double *evaluate_outputs(const Model *model, const double *point) {
    return evaluate_with_hooks(model, point, model_get_info(model)->parameters, nullptr);
}

// Returns whether `actual` is within `tolerance` of `expected`, relative to it if it exceeds 1.
static inline bool is_close(double actual, double expected, double tolerance) {
    return isfinite(expected) ? fabs(actual - expected) <= tolerance * fmax(1, fabs(expected))
                              : actual == expected || (isnan(actual) && isnan(expected));
}
