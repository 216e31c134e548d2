// Folds loops and arrays with the reference evaluator, which gives the bits of a run. The graph
// builders fold single operations themselves.
#include "language/lowering/folding.h"

#include <inttypes.h>

#include "base/text.h"
#include "ir/evaluate.h"

enum {
    COST_LIVENESS = 2,    // for each node of the graph
    COST_EVALUATION = 16, // for each operation that is evaluated
    OPTIONAL_FOLDING_BUDGET = 160000000,
    OPERATIONS_PER_ITERATION = 2, // to count and to test
    OPERATIONS_PER_STEP = 256,
};

constexpr double MAX_INTEGER = 1e18;

double count_operations(const Graph *graph, const Regions *regions, LoopId *costliest_loop) {
    size_t loop_count = graph_get_loop_count(graph);
    g_autofree double *execution_counts = g_new(double, loop_count);
    double total = 0, largest = -1;
    for (LoopId loop = NO_LOOP; loop < loop_count; loop++) {
        const Loop *region = graph_get_loop(graph, loop);
        execution_counts[loop] =
            loop == NO_LOOP ? 1 : region->trip_count * execution_counts[region->parent];
        NodeList nodes = regions_get_nodes(regions, loop);
        double count = 0;
        for (size_t i = 0; i < nodes.count; i++) {
            const Node *node = graph_get_node(graph, nodes.items[i]);
            count += node->kind == NODE_SORT    ? node->length * log2(2.0 * node->length)
                     : node->kind == NODE_ARRAY ? node->length
                     : node->kind == NODE_DOT   ? node->operand_count
                                                : 1;
        }
        count = count > 0 ? (count + OPERATIONS_PER_ITERATION) * execution_counts[loop] : 0;
        total += count;
        if (costliest_loop && count > largest) {
            largest = count;
            *costliest_loop = loop;
        }
    }
    return total;
}

uint64_t get_operation_limit(const Compiler *compiler) {
    return MIN(compiler->step_budget * OPERATIONS_PER_STEP, UINT32_MAX);
}

bool reject_operation_count(Compiler *compiler, double operation_count) {
    return REJECT_OVER_LIMIT(
        compiler,
        "One evaluation of this takes up to %.3g operations, and the limit of %" PRIu64
        " steps allows %" PRIu64 ". Use fewer iterations or smaller arrays, or ask the "
        "operator to raise the limit on steps.",
        operation_count, compiler->limits->steps, get_operation_limit(compiler));
}

static bool has_run_time_leaf(const Graph *graph, const Regions *regions) {
    for (LoopId loop = NO_LOOP; loop < graph_get_loop_count(graph); loop++) {
        NodeList nodes = regions_get_nodes(regions, loop);
        for (size_t i = 0; i < nodes.count; i++) {
            NodeKind kind = graph_get_node(graph, nodes.items[i])->kind;
            if (kind == NODE_COORDINATE || kind == NODE_PARAMETER || kind == NODE_CALL)
                return true;
        }
    }
    return false;
}

static bool charge_folding(Compiler *compiler, double cost, bool is_optional) {
    if (!is_optional)
        return compiler_charge_work(compiler, (uint64_t)fmin(cost, MAX_INTEGER), 1);
    if (cost > (double)(OPTIONAL_FOLDING_BUDGET - compiler->folding_work))
        return false;
    compiler->folding_work += (uint64_t)cost;
    return true;
}

static Value *fold(Compiler *compiler, Value *value, bool is_optional) {
    const Graph *graph = compiler->graph;
    size_t size = shape_size(value->shape);
    if (value_is_constant(value))
        return value;
    bool is_array = value->kind != VALUE_NODES;
    NodeId array = is_array ? value_get_array(compiler, value) : NAN_NODE;
    const NodeId *roots = is_array ? &array : value->items;
    size_t root_count = is_array ? 1 : size;
    for (size_t i = 0; i < root_count; i++) {
        if (graph_get_node(graph, roots[i])->loop != NO_LOOP)
            return value;
    }
    if (graph_is_exhausted(graph) ||
        !charge_folding(compiler, (double)graph_get_node_count(graph) * COST_LIVENESS, is_optional))
        return value;
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    if (has_run_time_leaf(graph, regions) ||
        !charge_folding(compiler, count_operations(graph, regions, nullptr) * COST_EVALUATION,
                        is_optional))
        return value;

    g_autoptr(Evaluation) evaluation =
        evaluation_new(graph, roots, root_count, &(EvaluationInputs){});
    Value *result = value_new_constants(compiler, value->shape);
    for (size_t i = 0; i < size; i++)
        result->constants[i] = is_array ? evaluation_get_element(evaluation, array, i)
                                        : evaluation_get_value(evaluation, roots[i]);
    return value_finish_constants(compiler, result);
}

Value *value_fold(Compiler *compiler, Value *value) {
    return fold(compiler, value, false);
}

Value *value_fold_if_cheap(Compiler *compiler, Value *value) {
    return fold(compiler, value, true);
}

bool value_to_constant(Compiler *compiler, Value *value, const char *role, double *constant) {
    if (shape_size(value->shape) != 1)
        return REJECT(compiler, "%s must be one number, but this is %s.", role,
                      shape_describe(value->shape).text);
    if (!value_find_constant(value_fold(compiler, value), 0, constant)) {
        const Node *node = graph_get_node(compiler->graph, value_get_item(compiler, value, 0));
        compiler->needs_constant = true;
        if (node->loop != NO_LOOP)
            return REJECT(compiler, "%s on line %u changes between iterations.", role,
                          compiler->line);
        if (node->is_uniform)
            return REJECT(compiler,
                          "%s must be known before the run, but this depends on a param "
                          "that is set at run time.",
                          role);
        return REJECT(compiler,
                      "%s must be known before the run, but this is random. Use its largest "
                      "possible value, and skip the rest with 'if i >= n { break }' or where(...).",
                      role);
    }
    if (!isfinite(*constant))
        return REJECT(compiler, "%s must be finite, but this is %s.", role,
                      text_number(*constant).text);
    return true;
}

bool value_to_integer(Compiler *compiler, Value *value, const char *role, int64_t *integer) {
    double constant;
    if (!value_to_constant(compiler, value, role, &constant))
        return false;
    if (constant != floor(constant))
        return REJECT(compiler, "%s must be a whole number, but this is %s. Use round or floor.",
                      role, text_number(constant).text);
    *integer = (int64_t)CLAMP(constant, -MAX_INTEGER, MAX_INTEGER);
    return true;
}

bool value_to_length(Compiler *compiler, Value *value, size_t *length) {
    int64_t integer;
    if (!value_to_integer(compiler, value, "A size", &integer))
        return false;
    if (integer < 0)
        return REJECT(compiler, "A size must not be negative, but this is %" PRId64 ".", integer);
    *length = (size_t)integer;
    return true;
}

bool lower_integer(Compiler *compiler, const AstNode *expression, const char *role,
                   int64_t *integer) {
    Value *value = lower_expression(compiler, expression);
    return value && value_to_integer(compiler, value, role, integer);
}
