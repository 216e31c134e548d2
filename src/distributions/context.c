// Errors, requirements and saturation sites of a sampling statement.
#include "distributions/context.h"

#include "base/text.h"
#include "distributions/formulas.h"
#include "distributions/sampler.h"

typedef struct {
    NodeId condition;
    const char *message;
} RandomRequirement;

bool sampling_reject(SamplingContext *context, const char *format, ...) {
    if (context->is_rejected)
        return false;
    context->is_rejected = true;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(context->error, ERROR_MODEL, "In %s, %s", context->statement->distribution->name,
                reason);
}

void sampling_require(SamplingContext *context, NodeId condition, NodeId subject,
                      const char *requirement) {
    double constant_condition, value;
    if (!graph_is_constant(context->graph, condition, &constant_condition)) {
        if (!context->conditions)
            context->conditions =
                arena_adopt(context->scratch, g_array_new(false, false, sizeof(RandomRequirement)),
                            (GDestroyNotify)g_array_unref);
        RandomRequirement random_requirement = {condition, requirement};
        g_array_append_val(context->conditions, random_requirement);
    } else if (constant_condition != 1) {
        if (subject != NAN_NODE && graph_is_constant(context->graph, subject, &value))
            sampling_reject(context, "%s, but it is %s.", requirement, text_number(value).text);
        else
            sampling_reject(context, "%s.", requirement);
    }
}

void sampling_require_positive(SamplingContext *context, NodeId x, const char *requirement) {
    Graph *g = context->graph;
    sampling_require(context, make_less(g, make_constant(g, 0), x), x, requirement);
}

void sampling_require_nonnegative(SamplingContext *context, NodeId x, const char *requirement) {
    Graph *g = context->graph;
    sampling_require(context, make_less_equal(g, make_constant(g, 0), x), x, requirement);
}

void sampling_require_at_most(SamplingContext *context, NodeId x, double bound,
                              const char *requirement) {
    Graph *g = context->graph;
    sampling_require(context, make_less_equal(g, x, make_constant(g, bound)), x, requirement);
}

void sampling_require_all_nonnegative(SamplingContext *context, NodeVector *vector,
                                      const char *requirement) {
    for (size_t i = 0; vector->items && !vector->data && i < vector->length; i++)
        if (graph_is_constant(context->graph, vector->items[i], nullptr))
            sampling_require_nonnegative(context, vector->items[i], requirement);
    sampling_require_nonnegative(context, node_vector_reduce(context->graph, vector, OP_MIN),
                                 requirement);
}

size_t sampling_count_conditions(const SamplingContext *context) {
    return context->conditions ? context->conditions->len : 0;
}

NodeId sampling_guard(const SamplingContext *context, NodeId value) {
    // The first requirement is outermost, so that a failure is traced to it.
    for (size_t i = sampling_count_conditions(context); i-- > 0;) {
        const RandomRequirement *requirement =
            &g_array_index(context->conditions, RandomRequirement, i);
        value =
            graph_make_require(context->graph, value, requirement->condition, requirement->message);
    }
    return value;
}

void sampling_truncate_conditions(SamplingContext *context, size_t count) {
    if (context->conditions)
        g_array_set_size(context->conditions, (guint)count);
}

NodeId sampling_mark_saturation(SamplingContext *context, SaturationSite site) {
    if (graph_is_constant(context->graph, site.node, nullptr))
        return site.node;
    site.coordinate = context->coordinate;
    site.line = graph_get_node(context->graph, site.node)->line;
    site.distribution_name = context->statement->distribution->name;
    g_array_append_val(context->sampler->saturation_sites, site);
    return site.node;
}
