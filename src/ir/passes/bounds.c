// Range analysis, as a dataflow analysis.
#include "ir/passes/bounds.h"

#include <math.h>

#include "ir/passes/dataflow.h"

static Bounds bound_dot(const Node *node, const NodeId *operands, const Bounds *facts) {
    Bounds total = bounds_from_constant(0);
    for (size_t i = 0; i < node->operand_count; i++) {
        Bounds terms[] = {bounds_from_constant(node->weights[i]), facts[operands[i]], total};
        total = bounds_apply_operation(OP_FMA, terms, false);
    }
    return total;
}

static Bounds bound_data(const double *data, size_t length) {
    double low = data[0], high = data[0];
    bool is_integer = true;
    for (size_t i = 0; i < length; i++) {
        low = MIN(low, data[i]);
        high = MAX(high, data[i]);
        is_integer &= data[i] == floor(data[i]);
    }
    Bounds bounds = all_finite(data, length) ? bounds_from_interval(low, high) : UNKNOWN_BOUNDS;
    bounds.is_integer = is_integer;
    return bounds;
}

// Returns the bounds of an integer in [0, count).
static Bounds bound_index(size_t count) {
    return bounds_join(bounds_from_constant(0), bounds_from_constant((double)count - 1));
}

static bool is_always_valid_index(Bounds index, size_t length) {
    return index.is_finite && index.is_integer && index.low >= 0 && index.high < (double)length;
}

static Bounds bound_operation(const Node *node, const NodeId *operands, const Bounds *facts) {
    Bounds operand_bounds[MAX_OPERANDS] = {};
    for (size_t i = 0; i < node->operand_count; i++)
        operand_bounds[i] = facts[operands[i]];
    return bounds_apply_operation(node->operation, operand_bounds,
                                  node->operand_count > 1 && operands[0] == operands[1]);
}

// Returns the bounds of a value on the whole real line.
static Bounds bound_tails(double moments, double growth) {
    return (Bounds){true, false, -INFINITY, INFINITY, moments, growth};
}

static Bounds bound_array_node(const Graph *graph, NodeId id, const Bounds *facts) {
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    Bounds elements = facts[operands[0]];
    size_t length = graph_get_node(graph, operands[0])->length;
    if (!elements.is_finite)
        return UNKNOWN_BOUNDS;
    if (node->kind == NODE_SORT)
        return node->returns_indices ? bound_index(length) : elements;
    if (node->kind == NODE_SEARCH)
        return facts[operands[1]].is_finite ? bound_index(length + 1) : UNKNOWN_BOUNDS;
    if (!is_always_valid_index(facts[operands[1]], length))
        return UNKNOWN_BOUNDS;
    if (node->kind == NODE_READ)
        return elements;
    return facts[operands[WRITE_GUARD]].is_finite
               ? bounds_join(elements, facts[operands[WRITE_VALUE]])
               : UNKNOWN_BOUNDS;
}

static Bounds compute_bounds(const Graph *graph, NodeId id, const Bounds *facts) {
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result))
        return facts[result.guard].is_finite && facts[result.exit].is_finite ? facts[result.carried]
                                                                             : UNKNOWN_BOUNDS;
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    bool is_quantile =
        node->operand_count == 1 && graph_get_node(graph, operands[0])->kind == NODE_COORDINATE;
    switch ((NodeKind)node->kind) {
    case NODE_CONSTANT:
        return bounds_from_constant(node->constant);
    case NODE_PARAMETER:
        return bound_tails(INFINITY, 0);
    case NODE_COORDINATE:
        return bounds_from_interval(0, 1);
    case NODE_OPERATION:
    case NODE_REQUIRE:
        return node->operation == OP_NORMAL_QUANTILE && is_quantile
                   ? bound_tails(INFINITY, 1)
                   : bound_operation(node, operands, facts);
    case NODE_FUNCTION:
        return is_quantile && node->function->finite_moments > 0
                   ? bound_tails(node->function->finite_moments, INFINITY)
                   : UNKNOWN_BOUNDS;
    case NODE_DOT:
        return bound_dot(node, operands, facts);
    case NODE_DATA:
        return bound_data(node->data, node->length);
    case NODE_ARRAY: {
        Bounds elements = facts[operands[0]];
        for (size_t i = 1; i < node->operand_count; i++)
            elements = bounds_join(elements, facts[operands[i]]);
        return elements;
    }
    case NODE_READ:
    case NODE_WRITE:
    case NODE_SEARCH:
    case NODE_SORT:
        return bound_array_node(graph, id, facts);
    case NODE_COUNTER:
        return bound_index(graph_get_loop(graph, node->loop)->trip_count);
    case NODE_CARRIED:
    case NODE_LOOP:
    case NODE_CALL:
    case NODE_RESULT:
        break;
    }
    return UNKNOWN_BOUNDS;
}

static void transfer_bounds(const Graph *graph, NodeId id, void *facts,
                            [[maybe_unused]] const void *context) {
    ((Bounds *)facts)[id] = compute_bounds(graph, id, facts);
}

// A member that weakens goes at once to its weakest value, except that the first tails of a bounded
// value, and a sign, are kept.
static bool widen_bounds(void *fact, const void *other) {
    Bounds *current = fact, previous = *current;
    Bounds joined = bounds_join(previous, *(const Bounds *)other);
    if (joined.low < previous.low)
        joined.low = joined.low >= 0 ? 0 : -INFINITY;
    if (joined.high > previous.high)
        joined.high = joined.high <= 0 ? 0 : INFINITY;
    if (previous.growth > 0 && joined.growth > previous.growth)
        joined.growth = INFINITY;
    if (previous.growth > 0 && joined.moments < previous.moments)
        joined.moments = 0;
    *current = joined;
    return previous.is_finite &&
           (!joined.is_finite || joined.is_integer != previous.is_integer ||
            joined.low != previous.low || joined.high != previous.high ||
            joined.moments != previous.moments || joined.growth != previous.growth);
}

Bounds *graph_compute_bounds(const Graph *graph, const Regions *regions) {
    DataflowAnalysis analysis = {sizeof(Bounds), transfer_bounds, widen_bounds,
                                 .weakest_fact = &UNKNOWN_BOUNDS};
    return dataflow_solve(graph, regions, &analysis);
}
