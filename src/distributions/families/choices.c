// The categorical and empirical distributions, which choose from a list. A vector is one list for
// all elements, and a matrix has one row for each column of the input. The quantiles are exact, up
// to the rounding error of the cumulative weights.
#include <stdlib.h>

#include "distributions/arguments.h"
#include "distributions/elements.h"
#include "distributions/families/families.h"
#include "distributions/numerics/discrete_table.h"
#include "distributions/sampler.h"
#include "kernels/kernels.h"

enum {
    READS_PER_NODE = 16, // finding a list in the cache makes no node, but takes time
    SORTED_PICOSECONDS = 400,
    MAX_COMPARED_WEIGHTS = 64, // more random weights are searched by bisection
};

// A list, prepared for sampling.
typedef struct {
    const Function *table; // for a constant list
    NodeVector values;     // otherwise, the cumulative weights or the sorted values
    NodeId total;          // of random weights; NaN where they are invalid
} PreparedList;

typedef PreparedList ListPreparer(SamplingContext *context, NodeVector *list);

static void sample_lists(SamplingContext *context, ListPreparer *prepare, ElementSampler *sample) {
    const BoundArgument *argument = &context->arguments[0];
    size_t list_count = get_shape_row_count(argument->shape);
    if (argument->values.length == 0) {
        sampling_reject(context, "%s must not be empty.", argument->name);
        return;
    }
    if (list_count > 1 && list_count != context->column_count) {
        sampling_reject(context, "%s has %zu rows, one for each element: write x[%zu] ~ %s(...).",
                        argument->name, list_count, list_count,
                        context->statement->distribution->name);
        return;
    }
    graph_charge(context->graph, argument->values.length / READS_PER_NODE);
    PreparedList *lists = ARENA_NEW(context->scratch, PreparedList, list_count);
    for (size_t row = 0; row < list_count; row++) {
        NodeVector list = sampling_get_argument_row(context, 0, row);
        lists[row] = prepare(context, &list);
        if (context->is_rejected || graph_is_exhausted(context->graph))
            return;
    }
    sampling_sample_elements(context, list_count > 1, sample, lists);
}

static PreparedList *select_list(const SamplingContext *context, PreparedList *lists,
                                 ElementIndex column) {
    return get_shape_row_count(context->arguments[0].shape) > 1 ? &lists[column.offset] : lists;
}

static const Function *cache_table(SamplingContext *context, FunctionKey key, ArrayKernel *kernel,
                                   FunctionForm form, unsigned picoseconds) {
    const FunctionForm *stored_form =
        arena_copy(graph_get_arena(context->graph), &form, 1, sizeof form);
    const Function *function =
        sampler_copy_function(context->sampler, (Function){.name = key.name,
                                                           .kernel = kernel,
                                                           .state = form.table,
                                                           .form = stored_form,
                                                           .arity = 1,
                                                           .picoseconds = picoseconds,
                                                           .smoothness = SMOOTHNESS_DISCONTINUOUS,
                                                           .finite_moments = INFINITY});
    sampler_cache_function(context->sampler, key, function);
    return function;
}

// Returns u times `total`, kept positive so that u = 0 skips leading weights of 0.
static NodeId make_search_target(Graph *g, Probability u, NodeId total) {
    NodeId target = make_product(g, probability_get_lower(g, u), total);
    return u.kind == PROBABILITY_COORDINATE ? target : make_max_constant(g, target, DBL_MIN);
}

static void read_discrete_table(const void *state, const double *const *in, double *out,
                                size_t count) {
    kernels_get_active()->tables->discrete_quantiles(state, in, out, count);
}

static const Function *build_category_table(SamplingContext *context, FunctionKey key) {
    graph_charge(context->graph, key.value_count);
    if (context->is_rejected || graph_is_exhausted(context->graph))
        return nullptr;
    g_autofree long double *weights = g_new(long double, key.value_count);
    for (size_t k = 0; k < key.value_count; k++)
        weights[k] = key.values[k];
    const DiscreteTable *table =
        discrete_table_new(graph_get_arena(context->graph), weights, key.value_count, 0, nullptr);
    return cache_table(context, key, read_discrete_table,
                       (FunctionForm){.kind = FORM_DISCRETE_QUANTILE, .table = table},
                       discrete_table_get_picoseconds(table));
}

static PreparedList prepare_weights(SamplingContext *context, NodeVector *weights) {
    Graph *g = context->graph;
    const char *positive_message = "the sum of the weights must be positive";
    FunctionKey key = {"categorical", weights->data, weights->length};
    PreparedList list = {.table = weights->data ? sampler_find_function(context->sampler, key)
                                                : nullptr};
    if (list.table)
        return list;
    sampling_require_all_nonnegative(context, weights, "a weight must not be negative");
    if (weights->data) {
        sampling_require_positive(context, node_vector_reduce(g, weights, OP_MAX),
                                  positive_message);
        list.table = build_category_table(context, key);
        return list;
    }
    list.values = node_vector_accumulate(g, context->scratch, weights);
    NodeId total = node_vector_read(g, &list.values, index_from_size(weights->length));
    sampling_require_positive(context, total, positive_message);
    sampling_require_at_most(context, total, DBL_MAX, "the weights must be finite");
    list.total = sampling_guard(context, total);
    sampling_truncate_conditions(context, 0);
    return list;
}

// With random weights, the category is the number of partial sums below u times the total.
static NodeId sample_category(SamplingContext *context, [[maybe_unused]] ElementIndex row,
                              ElementIndex column, Probability u, void *data) {
    Graph *g = context->graph;
    PreparedList *list = select_list(context, data, column);
    // Such a u rounds to 1 where it should select one of several weights below 2^-53.
    if (u.kind == PROBABILITY_LOG_ODDS || u.kind == PROBABILITY_NORMAL_SCORE) {
        NodeId zero = make_constant(g, 0), one = make_constant(g, 1);
        sampling_mark_saturation(
            context, (SaturationSite){probability_get_lower(g, u), .low = zero, .high = one});
    }
    if (list->table)
        return graph_make_function(g, list->table, (NodeId[]){probability_get_lower(g, u)});
    NodeVector *sums = &list->values;
    NodeId target = make_search_target(g, u, list->total);
    if (!sums->items || sums->length > MAX_COMPARED_WEIGHTS)
        return make_shifted(g, -1,
                            graph_make_search(g, node_vector_get_array(g, sums), target, false));
    NodeId category = make_less(g, sums->items[1], target);
    for (size_t k = 2; k + 1 < sums->length; k++)
        category = make_sum(g, category, make_less(g, sums->items[k], target));
    return category;
}

static void sample_categorical(SamplingContext *context) {
    sample_lists(context, prepare_weights, sample_category);
}

const Distribution categorical_distribution = {
    "categorical",
    "categorical(weights)",
    "p=weights prob=weights probs=weights pvals=weights probabilities=weights w=weights",
    SUPPORT_BOUNDED,
    {{{"weights"}, 1, .sample_joint = sample_categorical}},
};

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void read_sorted_values(const void *state, const double *const *in, double *out,
                               size_t count) {
    kernels_get_active()->tables->sorted_quantiles(state, in, out, count);
}

static PreparedList prepare_values(SamplingContext *context, NodeVector *values) {
    Graph *g = context->graph;
    if (!values->data)
        return (PreparedList){
            .values = {values->length,
                       .array = graph_make_sort(g, node_vector_get_array(g, values), false)}};
    FunctionKey key = {"empirical", values->data, values->length};
    PreparedList list = {.table = sampler_find_function(context->sampler, key)};
    if (list.table)
        return list;
    graph_charge(g, values->length / 2);
    if (graph_is_exhausted(g))
        return list;
    Arena *arena = graph_get_arena(g);
    double *sorted = arena_copy(arena, values->data, values->length, sizeof *sorted);
    qsort(sorted, values->length, sizeof *sorted, compare_doubles);
    SortedValues table = {values->length, sorted};
    list.table = cache_table(context, key, read_sorted_values,
                             (FunctionForm){.kind = FORM_SORTED_QUANTILE,
                                            .table = arena_copy(arena, &table, 1, sizeof table)},
                             SORTED_PICOSECONDS);
    return list;
}

static NodeId sample_value(SamplingContext *context, [[maybe_unused]] ElementIndex row,
                           ElementIndex column, Probability u, void *data) {
    Graph *g = context->graph;
    const PreparedList *list = select_list(context, data, column);
    if (list->table)
        return graph_make_function(g, list->table, (NodeId[]){probability_get_lower(g, u)});
    NodeId target = make_search_target(g, u, make_constant(g, (double)list->values.length));
    NodeId index = make_shifted(g, -1, graph_make_unary(g, OP_CEIL, target));
    return graph_make_read(g, list->values.array, index);
}

static void sample_empirical(SamplingContext *context) {
    sample_lists(context, prepare_values, sample_value);
}

const Distribution empirical_distribution = {
    "empirical",
    "empirical(values)",
    "a=values x=values data=values sample=values samples=values",
    SUPPORT_BOUNDED,
    {{{"values"}, 1, .sample_joint = sample_empirical}},
};
