// Builds scalar nodes, each in the cheapest form that has the same value.
#include "ir/internal.h"

enum {
    MAX_SQUARED_EXPONENT = 5, // up to this exponent, repeated squaring is within 4 ulp
    MIN_DOT_LENGTH = 8,
};

NodeId graph_make_parameter(Graph *graph, uint32_t index, uint32_t length) {
    Node node = node_init(NODE_PARAMETER);
    node.index = index;
    node.length = length;
    return graph_insert(graph, node, nullptr, 0);
}

NodeId graph_make_coordinate(Graph *graph, uint32_t coordinate) {
    Node node = node_init(NODE_COORDINATE);
    node.coordinate = coordinate;
    return graph_insert(graph, node, nullptr, 0);
}

NodeId graph_make_coordinate_at(Graph *graph, uint32_t base, NodeId offset) {
    g_assert(get_node(graph, offset)->is_uniform);
    Node node = node_init(NODE_COORDINATE);
    node.coordinate = base;
    return graph_fold_or_insert(graph, node, &offset, 1);
}

static bool equals_constant(const Graph *graph, NodeId id, double expected) {
    double value;
    return graph_is_constant(graph, id, &value) && value == expected;
}

static bool is_nan_constant(const Graph *graph, NodeId id) {
    double value;
    return graph_is_constant(graph, id, &value) && isnan(value);
}

static NodeId make_operation(Graph *graph, Operation operation, const NodeId *operands) {
    size_t arity = MIN(operations[operation].arity, MAX_OPERANDS);
    size_t strict_count = operation == OP_CHAIN ? 0 : operation == OP_WHERE ? 1 : arity;
    for (size_t i = 0; i < strict_count; i++) {
        if (is_nan_constant(graph, operands[i]))
            return operands[i];
    }
    Node node = node_init(NODE_OPERATION);
    node.operation = (uint8_t)operation;
    return graph_fold_or_insert(graph, node, operands, arity);
}

NodeId graph_make_unary(Graph *graph, Operation operation, NodeId a) {
    return make_operation(graph, operation, (NodeId[MAX_OPERANDS]){a});
}

static NodeId make_constant_power(Graph *graph, NodeId base, double exponent) {
    return graph_make_binary(graph, OP_POWER, base, graph_make_constant(graph, exponent));
}

// Uses products, square roots and one division wherever the result stays within 4 ulp.
static NodeId make_power(Graph *graph, NodeId base, NodeId exponent_node) {
    double exponent;
    if (!graph_is_constant(graph, exponent_node, &exponent))
        exponent = NAN;
    if (exponent == 1)
        return base;
    if (exponent == 0.5)
        return graph_make_unary(graph, OP_SQRT, base);
    if (exponent == -1)
        return graph_make_binary(graph, OP_DIVIDE, graph_make_constant(graph, 1), base);
    if (exponent > 1 && is_valid_index(exponent, MAX_SQUARED_EXPONENT + 1)) {
        NodeId root = make_constant_power(graph, base, floor(exponent / 2));
        NodeId square = graph_make_binary(graph, OP_MULTIPLY, root, root);
        return (int)exponent % 2 ? graph_make_binary(graph, OP_MULTIPLY, square, base) : square;
    }
    // A constant base is folded by OP_POWER, so that 10^-2 is exactly 0.01.
    if (!graph_is_constant(graph, base, nullptr)) {
        if (exponent == -2)
            return make_constant_power(graph, make_constant_power(graph, base, -1), 2);
        if (exponent == -0.5 || exponent == -1.5)
            return make_constant_power(graph, make_constant_power(graph, base, -exponent), -1);
        if (exponent == 1.5 || exponent == 2.5) {
            NodeId integer_power = make_constant_power(graph, base, exponent - 0.5);
            return graph_make_binary(graph, OP_MULTIPLY, integer_power,
                                     make_constant_power(graph, base, 0.5));
        }
        if (exponent != 0 && fabs(exponent) < 1)
            return make_operation(graph, OP_ROOT, (NodeId[MAX_OPERANDS]){base, exponent_node});
        if (exponent > 1 && exponent < 2)
            return graph_make_binary(graph, OP_MULTIPLY, base,
                                     make_constant_power(graph, base, exponent - 1));
    }
    return make_operation(graph, OP_POWER, (NodeId[MAX_OPERANDS]){base, exponent_node});
}

static bool has_exact_reciprocal(const Graph *graph, NodeId id, double *divisor) {
    int exponent;
    return graph_is_constant(graph, id, divisor) && fabs(frexp(*divisor, &exponent)) == 0.5 &&
           isnormal(1 / *divisor);
}

// The canonical order of operands is a constant first, and otherwise the older node first. Age
// depends on the rest of the model, so it is ignored where the order affects bits: in OP_MIN and
// OP_MAX, and in a sum of two products, of which fusion takes the second.
static bool should_swap_operands(const Graph *graph, Operation operation, NodeId a, NodeId b) {
    bool is_a_constant = graph_is_constant(graph, a, nullptr);
    if (is_a_constant != graph_is_constant(graph, b, nullptr))
        return !is_a_constant &&
               (operation_is_commutative(operation) || operation == OP_MIN || operation == OP_MAX);
    if (operation == OP_ADD && graph_is_operation(graph, a, OP_MULTIPLY) &&
        graph_is_operation(graph, b, OP_MULTIPLY))
        return false;
    return operation_is_commutative(operation) && a > b;
}

NodeId graph_make_binary(Graph *graph, Operation operation, NodeId a, NodeId b) {
    if (should_swap_operands(graph, operation, a, b))
        return graph_make_binary(graph, operation, b, a);
    if ((operation == OP_ADD && equals_constant(graph, a, 0)) ||
        (operation == OP_MULTIPLY && equals_constant(graph, a, 1)))
        return b;
    if (operation == OP_SUBTRACT && equals_constant(graph, b, 0))
        return a;
    double divisor;
    if (operation == OP_DIVIDE && !graph_is_constant(graph, a, nullptr) &&
        has_exact_reciprocal(graph, b, &divisor))
        return graph_make_binary(graph, OP_MULTIPLY, graph_make_constant(graph, 1 / divisor), a);
    if (operation == OP_POWER)
        return make_power(graph, a, b);
    return make_operation(graph, operation, (NodeId[MAX_OPERANDS]){a, b});
}

NodeId graph_make_ternary(Graph *graph, Operation operation, NodeId a, NodeId b, NodeId c) {
    return make_operation(graph, operation, (NodeId[]){a, b, c});
}

NodeId graph_make_function(Graph *graph, const Function *function, const NodeId *operands) {
    graph->has_used_function = true;
    return graph_fold_or_insert(graph, (Node){.kind = NODE_FUNCTION, .function = function},
                                operands, function->arity);
}

NodeId graph_make_require(Graph *graph, NodeId value, NodeId condition, const char *requirement) {
    Node node = {.kind = NODE_REQUIRE, .operation = OP_REQUIRE, .requirement = requirement};
    return graph_fold_or_insert(graph, node, (NodeId[]){value, condition}, 2);
}

static size_t count_constants(const Graph *graph, const NodeId *items, size_t count) {
    size_t constant_count = 0;
    for (size_t i = 0; i < count; i++)
        constant_count += graph_is_constant(graph, items[i], nullptr);
    return constant_count;
}

// Returns whether a sum of the `count` `terms` with constant weights should be a NODE_DOT, and
// records the sum. A chain of FMAs needs one term at a time, which suits a single dot product.
// NODE_DOT has the same bits and needs all terms at once, as a matrix's later rows do anyway.
static bool choose_dot_node(Graph *graph, const NodeId *terms, size_t count) {
    if (count < MIN_DOT_LENGTH || count_constants(graph, terms, count) > 0)
        return false;
    bool is_later_row = graph->last_dot_operand == terms[0];
    graph->last_dot_operand = terms[0];
    return is_later_row;
}

// Returns sum + a * b, or a * b for the first term, whose `index` is 0.
static NodeId add_product(Graph *graph, NodeId sum, size_t index, NodeId a, NodeId b) {
    return index == 0 ? graph_make_binary(graph, OP_MULTIPLY, a, b)
                      : graph_make_ternary(graph, OP_FMA, a, b, sum);
}

NodeId graph_make_weighted_sum(Graph *graph, const double *weights, const NodeId *terms,
                               size_t count) {
    if (graph_is_exhausted(graph))
        return NAN_NODE;
    if (choose_dot_node(graph, terms, count)) {
        Node node = {.kind = NODE_DOT,
                     .weights =
                         arena_copy(graph_get_arena(graph), weights, count, sizeof *weights)};
        return graph_insert(graph, node, terms, count);
    }
    NodeId sum = count ? NAN_NODE : graph_make_constant(graph, 0);
    for (size_t i = 0; i < count; i++)
        sum = add_product(graph, sum, i, graph_make_constant(graph, weights[i]), terms[i]);
    return sum;
}

NodeId graph_make_dot(Graph *graph, const NodeId *a, const NodeId *b, size_t count) {
    if (graph_is_exhausted(graph))
        return NAN_NODE;
    size_t constant_count = count_constants(graph, a, count);
    if (constant_count < count_constants(graph, b, count))
        return graph_make_dot(graph, b, a, count);
    if (constant_count == count) {
        g_autofree double *weights = g_new(double, count);
        for (size_t i = 0; i < count; i++)
            weights[i] = get_node(graph, a[i])->constant;
        return graph_make_weighted_sum(graph, weights, b, count);
    }
    NodeId sum = NAN_NODE;
    for (size_t i = 0; i < count; i++)
        sum = add_product(graph, sum, i, a[i], b[i]);
    return sum;
}
