// Analyzes the expression of an index. Each analysis visits a bounded number of nodes, and reports
// nothing for a larger expression.
#include "language/lowering/index_analysis.h"

#include "ir/evaluate.h"

enum { MAX_VISIT_COUNT = 64, MAX_COUNTER_COUNT = 8 };

// Sums and products of integers up to this magnitude are exact.
constexpr double MAX_AFFINE_MAGNITUDE = 0x1p40;

// constant + sum(coefficients[k] * counter of loops[k])
typedef struct {
    double constant;
    LoopId loops[MAX_COUNTER_COUNT];
    double coefficients[MAX_COUNTER_COUNT];
    size_t counter_count, visit_count;
} AffineForm;

static bool is_small_integer(double value) {
    return value == floor(value) && fabs(value) <= MAX_AFFINE_MAGNITUDE;
}

static bool add_counter(AffineForm *form, LoopId loop, double factor) {
    size_t k = 0;
    while (k < form->counter_count && form->loops[k] != loop)
        k++;
    if (k == MAX_COUNTER_COUNT)
        return false;
    form->counter_count = MAX(form->counter_count, k + 1);
    form->loops[k] = loop;
    form->coefficients[k] += factor;
    return true;
}

// Adds `factor` times node `id` to `form`. Returns false if that is not affine.
static bool add_term(const Graph *graph, AffineForm *form, NodeId id, double factor) {
    const Node *node = graph_get_node(graph, id);
    if (++form->visit_count > MAX_VISIT_COUNT || !is_small_integer(factor))
        return false;
    if (node->kind == NODE_CONSTANT) {
        form->constant += factor * node->constant;
        return is_small_integer(node->constant) && is_small_integer(form->constant);
    }
    if (node->kind != NODE_OPERATION)
        return node->kind == NODE_COUNTER && add_counter(form, node->loop, factor);
    const NodeId *operands = graph_get_operands(graph, id);
    double constant;
    switch (node->operation) {
    case OP_NEGATE:
        return add_term(graph, form, operands[0], -factor);
    case OP_ADD:
    case OP_SUBTRACT:
        return add_term(graph, form, operands[0], factor) &&
               add_term(graph, form, operands[1], node->operation == OP_ADD ? factor : -factor);
    case OP_MULTIPLY: // the graph puts a constant operand first
        return graph_is_constant(graph, operands[0], &constant) && is_small_integer(constant) &&
               add_term(graph, form, operands[1], factor * constant);
    default:
        return false;
    }
}

bool find_index_range(const Compiler *compiler, NodeId node, IndexRange *range) {
    AffineForm form = {};
    if (!add_term(compiler->graph, &form, node, 1))
        return false;
    *range = (IndexRange){form.constant, form.constant};
    for (size_t k = 0; k < form.counter_count; k++) {
        double last_counter = graph_get_loop(compiler->graph, form.loops[k])->trip_count - 1;
        *(form.coefficients[k] < 0 ? &range->low : &range->high) +=
            form.coefficients[k] * last_counter;
    }
    return true;
}

bool find_constant_difference(const Compiler *compiler, NodeId a, NodeId b, int64_t *difference) {
    AffineForm form = {};
    if (!add_term(compiler->graph, &form, b, 1) || !add_term(compiler->graph, &form, a, -1))
        return false;
    for (size_t k = 0; k < form.counter_count; k++) {
        if (form.coefficients[k] != 0)
            return false;
    }
    *difference = (int64_t)form.constant;
    return true;
}

static bool evaluate_node(const Graph *graph, NodeId id, bool is_last, size_t *visit_count,
                          double *value) {
    const Node *node = graph_get_node(graph, id);
    if (graph_is_constant(graph, id, value))
        return true;
    if (node->kind == NODE_COUNTER) {
        *value = is_last ? graph_get_loop(graph, node->loop)->trip_count - 1 : 0;
        return true;
    }
    if (node->kind != NODE_OPERATION || ++*visit_count > MAX_VISIT_COUNT)
        return false;
    double operands[MAX_OPERANDS] = {};
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!evaluate_node(graph, graph_get_operands(graph, id)[i], is_last, visit_count,
                           &operands[i]))
            return false;
    }
    *value = operation_evaluate(node->operation, operands);
    return true;
}

bool evaluate_at_loop_bound(const Compiler *compiler, NodeId node, bool is_last, double *value) {
    return evaluate_node(compiler->graph, node, is_last, &(size_t){0}, value);
}
