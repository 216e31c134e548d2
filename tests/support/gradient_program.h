// Compiles the full gradient of a model, for the tests and the benchmark of differentiation.
#pragma once

#include "ir/algebra.h"
#include "ir/passes/differentiate.h"
#include "ir/program.h"
#include "ir/rewriter.h"
#include "language/model.h"

// Returns the model `text`, whose params `a` = 1.3 and `b` = 0.4 are run-time parameters, or
// aborts.
static inline Model *compile_with_runtime_params(const char *text) {
    static const double a = 1.3, b = 0.4;
    static const NamedArray params[] = {{"a", {.values = &a}}, {"b", {.values = &b}}};
    static const char *const names[] = {"a", "b"};
    Error error;
    ModelSource source = {text, params, 2, .runtime_params = names, .runtime_param_count = 2};
    Model *model = model_compile(&source, &DEFAULT_LIMITS, &error);
    if (!model)
        g_error("%s: %s", text, error.detail);
    return model;
}

// Returns a program whose outputs are the model's first output, its derivatives by the run-time
// parameters, and its derivatives by the coordinates.
static inline Program *compile_gradient(const ModelInfo *info) {
    DerivativeVariables variables = {(uint32_t)info->parameter_count, (uint32_t)info->dimension};
    size_t count = 1 + info->parameter_count + info->dimension;
    g_autofree NodeId *outputs = g_new(NodeId, count);
    g_autoptr(Graph) graph = graph_copy_roots(info->graph, info->output_nodes, 1, outputs);
    NodeId gradient;
    Error error;
    if (!graph_differentiate_reverse(graph, outputs, &variables, &gradient, &error))
        g_error("%s", error.detail);
    for (size_t i = 1; i < count; i++)
        outputs[i] = graph_make_read(graph, gradient, make_constant(graph, (double)i - 1));
    return program_new(graph, outputs, count);
}
