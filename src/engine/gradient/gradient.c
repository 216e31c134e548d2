// A gradient is the derivative of the path that each lane takes, plus the terms of moving jumps.
#include "engine/gradient/gradient.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/gradient/jump_terms.h"
#include "ir/algebra.h"
#include "ir/passes/activity.h"
#include "ir/passes/dataflow.h"
#include "language/model_extension.h"
#include "language/syntax/source_location.h"

static const NamedArray *find_param(const Spec *spec, const char *name) {
    for (size_t i = 0; i < spec->param_count; i++)
        if (g_str_equal(spec->params[i].name, name))
            return &spec->params[i];
    return nullptr;
}

static bool reject_unknown_param(const Spec *spec, const char *name, Error *error) {
    g_autofree const char **names = g_new0(const char *, spec->param_count + 1);
    for (size_t i = 0; i < spec->param_count; i++)
        names[i] = spec->params[i].name;
    fail_field(error, ERROR_INVALID_VALUE, "gradient",
               "`gradient` names '%s', which is not in `params`.", name);
    error_suggest_similar(error, name, names);
    return false;
}

bool gradient_check_spec(const Spec *spec, Error *error) {
    if (spec->gradient.count == 0)
        return true;
    if (!isnan(spec->on_failure.value))
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "on_failure.value",
                          "A substituted value is a jump that `gradient` cannot locate. Omit "
                          "`on_failure.value`, and write the condition in the model with `if`.");
    if (spec->evaluator == EVALUATOR_CLIENT)
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "gradient",
                          "`gradient` differentiates a formula, and a client's values have no "
                          "derivative. Compare two jobs with one seed instead.");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < spec->gradient.count; i++) {
        const char *name = spec->gradient.items[i];
        if (!find_param(spec, name))
            return reject_unknown_param(spec, name, error);
        if (!g_hash_table_add(seen, (void *)name))
            return fail_field(error, ERROR_INVALID_VALUE, "gradient",
                              "`gradient` names '%s' twice. Give it once.", name);
    }
    return true;
}

NameList gradient_list_params(const Spec *spec) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < spec->gradient.count; i++) {
        const NamedArray *param = find_param(spec, spec->gradient.items[i]);
        for (size_t element = 0; element < shape_size(param->array.shape); element++)
            g_ptr_array_add(names, (void *)shape_format_element_name(
                                       param->array.shape, param->name, element, spec->arena));
    }
    return (NameList){arena_copy(spec->arena, names->pdata, names->len, sizeof(char *)),
                      names->len};
}

// `roots` holds the model's outputs, hidden ones included, and has room for the derivatives after
// them. One sweep for each output, of which the first shares its loops with that output.
static bool differentiate_reverse(Graph *graph, const ModelInfo *info, NodeId *roots,
                                  Error *error) {
    const DerivativeVariables variables = {(uint32_t)info->parameter_count, 0};
    NodeId *derivative = roots + info->output_count + info->hidden_count;
    for (size_t i = 0; i < info->output_count; i++) {
        NodeId gradient;
        if (!graph_differentiate_reverse(graph, &roots[i], &variables, &gradient, error))
            return false;
        for (size_t k = 0; k < info->parameter_count; k++)
            *derivative++ = graph_make_read(graph, gradient, make_constant(graph, (double)k));
    }
    return true;
}

// As differentiate_reverse, with one sweep for each parameter. Each sweep also copies the earlier
// derivatives, so that all share one loop.
static bool differentiate_forward(Graph *graph, const ModelInfo *info, NodeId *roots,
                                  Error *error) {
    const size_t first = info->output_count + info->hidden_count, count = info->parameter_count;
    const size_t root_count = first + info->output_count * count;
    const DerivativeVariables variables = {(uint32_t)count, 0};
    const bool has_loops = graph_get_loop_count(graph) > 1;
    g_autofree double *direction = g_new0(double, count);
    g_autofree NodeId *tangents = g_new(NodeId, root_count);
    for (size_t k = 0; k < count; k++) {
        direction[k] = 1;
        if (!graph_differentiate_forward(graph, roots, has_loops ? root_count : first, &variables,
                                         graph_make_data(graph, direction, count), tangents, error))
            return false;
        direction[k] = 0;
        for (size_t i = 0; i < info->output_count; i++)
            roots[first + i * count + k] = tangents[i];
    }
    return true;
}

// A set of run-time parameters, in which those whose indices are equal modulo 64 are one element.
typedef uint64_t ParameterSet;

static ParameterSet make_parameter_set(size_t index) {
    return UINT64_C(1) << index % 64;
}

static void transfer_parameters(const Graph *graph, NodeId id, void *facts,
                                [[maybe_unused]] const void *context) {
    ParameterSet *sets = facts;
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result)) {
        sets[id] = sets[result.carried] | sets[result.guard] | sets[result.exit];
        return;
    }
    const Node *node = graph_get_node(graph, id);
    sets[id] = 0;
    for (size_t i = 0; node->kind == NODE_PARAMETER && i < MAX(node->length, 1); i++)
        sets[id] |= make_parameter_set(node->index + i);
    for (size_t i = 0; i < node->operand_count; i++)
        sets[id] |= sets[graph_get_operands(graph, id)[i]];
}

static bool widen_parameters(void *fact, const void *other) {
    ParameterSet *set = fact, previous = *set;
    *set |= *(const ParameterSet *)other;
    return *set != previous;
}

// Makes the derivative by a parameter that an output does not read a constant, so that it is
// reported as exactly 0.
static void clear_unused_derivatives(Graph *graph, const ModelInfo *info, NodeId *derivatives) {
    g_autoptr(Regions) regions = regions_new(graph, info->output_nodes, info->output_count);
    DataflowAnalysis analysis = {sizeof(ParameterSet), transfer_parameters, widen_parameters,
                                 .weakest_fact = &(ParameterSet){UINT64_MAX}};
    g_autofree ParameterSet *sets = dataflow_solve(graph, regions, &analysis);
    for (size_t i = 0; i < info->output_count; i++)
        for (size_t k = 0; k < info->parameter_count; k++)
            if (!(sets[info->output_nodes[i]] & make_parameter_set(k)))
                derivatives[i * info->parameter_count + k] = make_constant(graph, 0);
}

static bool append_derivatives(Model *model, Error *error) {
    const ModelInfo *info = model_get_info(model);
    Graph *graph = model_get_mutable_graph(model);
    const size_t first = info->output_count + info->hidden_count;
    const size_t count = info->output_count * info->parameter_count;
    g_autofree NodeId *roots = g_new0(NodeId, first + count);
    memcpy(roots, info->output_nodes, first * sizeof *roots);
    g_autoptr(JumpSites) sites = jump_sites_new(model, error);
    // A reverse sweep costs about as much as two forward sweeps.
    bool is_reverse = info->parameter_count > 2 * info->output_count;
    if (!sites ||
        !(is_reverse ? differentiate_reverse : differentiate_forward)(graph, info, roots, error) ||
        !jump_terms_add(sites, roots + first, error) || !graph_check_derivative_size(graph, error))
        return false;
    clear_unused_derivatives(graph, info, roots + first);
    model_extend_outputs(model, roots, first + count);
    return true;
}

// Adds the excerpt of the line of `text` that `error` names.
static void locate_error(const char *text, Error *error) {
    const char *start = text;
    for (int line = 1; line < error->line && strchr(start, '\n'); line++)
        start = strchr(start, '\n') + 1;
    start += strspn(start, " \t");
    error_set_location(error, text,
                       (SourceLocation){(uint32_t)(start - text), (uint32_t)error->line});
}

bool gradient_extend_model(Model *model, const char *text, const Limits *limits, Error *error) {
    const ModelInfo *info = model_get_info(model);
    if (info->output_count * info->parameter_count > limits->outputs)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "gradient",
                          "%zu outputs times %zu params exceed the limit (outputs) of %" PRIu64
                          " derivatives. Split them between jobs with one seed.",
                          info->output_count, info->parameter_count, limits->outputs);
    if (append_derivatives(model, error))
        return true;
    if (error->line)
        locate_error(text, error);
    error_set_field(error, "gradient");
    return false;
}
