// Executes a sampling statement: binds its arguments, and calls its distribution.
#include <string.h>

#include "distributions/arguments.h"
#include "distributions/elements.h"
#include "distributions/sampler.h"
#include "distributions/truncation.h"

static NodeId sample_scalar(SamplingContext *context, ElementIndex row, ElementIndex column,
                            Probability u, [[maybe_unused]] void *data) {
    const Parameterization *parameterization = context->parameterization;
    NodeId p[MAX_DISTRIBUTION_PARAMETERS] = {};
    for (size_t slot = 0; parameterization->parameters[slot]; slot++)
        p[slot] = sampling_read_argument(context, slot, row, column);
    parameterization->validate(context, p);
    if (context->is_rejected)
        return NAN_NODE;
    if (!context->arguments[LOWER_ARGUMENT].name && !context->arguments[UPPER_ARGUMENT].name)
        return parameterization->make_quantile(context, p, u);
    NodeId lower = sampling_read_argument(context, LOWER_ARGUMENT, row, column);
    NodeId upper = sampling_read_argument(context, UPPER_ARGUMENT, row, column);
    return truncation_make_quantile(context, p, lower, upper, u);
}

static void sample_values(SamplingContext *context) {
    if (context->parameterization->sample_joint) {
        context->parameterization->sample_joint(context);
        return;
    }
    for (size_t slot = 0; slot < ARGUMENT_SLOT_COUNT; slot++)
        if (!sampling_check_broadcast(context, slot))
            return;
    sampling_sample_elements(context, false, sample_scalar, nullptr);
}

// Writes the scalar nodes, or the one array node, to `result`.
static bool execute_statement(Sampler *sampler, const SamplingStatement *statement, NodeId *result,
                              Error *error) {
    g_autoptr(Arena) scratch = arena_new();
    Shape shape = statement->uniforms.shape;
    size_t count = shape_size(shape);
    SamplingContext context = {
        .sampler = sampler,
        .graph = sampler->graph,
        .scratch = scratch,
        .statement = statement,
        .row_count = get_shape_row_count(shape),
        .column_count = get_shape_column_count(shape),
        .values = node_vector_new(sampler->graph, scratch, count, statement->is_array),
        .coordinate = UNKNOWN_COORDINATE,
        .error = error};
    if (sampling_bind_arguments(&context) && count > 0 && !graph_is_exhausted(context.graph))
        sample_values(&context);
    // The NaN nodes of an exhausted graph look like invalid parameters. The caller reports the
    // exhaustion instead.
    bool is_exhausted = graph_is_exhausted(context.graph);
    const NodeId *nodes = statement->is_array ? &context.values.array : context.values.items;
    for (size_t i = 0; i < (statement->is_array ? 1 : count); i++)
        result[i] = is_exhausted ? NAN_NODE : nodes[i];
    return is_exhausted || !context.is_rejected;
}

bool sampler_sample(Sampler *sampler, const SamplingStatement *statement, NodeId *values,
                    Error *error) {
    g_assert(!statement->is_array);
    return execute_statement(sampler, statement, values, error);
}

bool sampler_sample_array(Sampler *sampler, const SamplingStatement *statement, NodeId *array,
                          Error *error) {
    g_assert(statement->is_array);
    return execute_statement(sampler, statement, array, error);
}
