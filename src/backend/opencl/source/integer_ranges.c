// Interval arithmetic on integers, in one pass over the nodes.
#include "backend/opencl/source/integer_ranges.h"

#include <math.h>

static IntegerRange make_range(int64_t low, int64_t high) {
    return low >= -INT32_MAX && high <= INT32_MAX ? (IntegerRange){true, low, high}
                                                  : (IntegerRange){};
}

static IntegerRange find_value_range(const double *values, size_t count) {
    int64_t low = INT32_MAX, high = -INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(values[i]) <= INT32_MAX) || values[i] != floor(values[i]))
            return (IntegerRange){};
        low = MIN(low, (int64_t)values[i]);
        high = MAX(high, (int64_t)values[i]);
    }
    return make_range(low, high);
}

static IntegerRange negate_range(IntegerRange a) {
    return (IntegerRange){a.is_integer, -a.high, -a.low};
}

static IntegerRange add_ranges(IntegerRange a, IntegerRange b) {
    return a.is_integer && b.is_integer ? make_range(a.low + b.low, a.high + b.high)
                                        : (IntegerRange){};
}

static IntegerRange multiply_ranges(IntegerRange a, IntegerRange b) {
    int64_t corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    int64_t low = corners[0], high = corners[0];
    for (size_t i = 1; i < G_N_ELEMENTS(corners); i++) {
        low = MIN(low, corners[i]);
        high = MAX(high, corners[i]);
    }
    return a.is_integer && b.is_integer ? make_range(low, high) : (IntegerRange){};
}

static IntegerRange find_operation_range(Operation operation, const IntegerRange *x) {
    switch (operation) {
    case OP_NEGATE:
        return negate_range(x[0]);
    case OP_ADD:
        return add_ranges(x[0], x[1]);
    case OP_SUBTRACT:
        return add_ranges(x[0], negate_range(x[1]));
    case OP_MULTIPLY:
        return multiply_ranges(x[0], x[1]);
    case OP_FMA:
        return add_ranges(multiply_ranges(x[0], x[1]), x[2]);
    case OP_FMS:
        return add_ranges(multiply_ranges(x[0], x[1]), negate_range(x[2]));
    case OP_FNMA:
        return add_ranges(negate_range(multiply_ranges(x[0], x[1])), x[2]);
    default:
        return (IntegerRange){};
    }
}

static IntegerRange find_node_range(const Graph *graph, NodeId id, const IntegerRange *ranges) {
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    switch (node->kind) {
    case NODE_CONSTANT:
        return find_value_range(&node->constant, 1);
    case NODE_DATA:
        return find_value_range(node->data, node->length);
    case NODE_COUNTER:
        return make_range(0, graph_get_loop(graph, node->loop)->trip_count - 1);
    case NODE_READ:
        return integer_range_is_within(ranges[operands[1]],
                                       graph_get_node(graph, operands[0])->length)
                   ? ranges[operands[0]]
                   : (IntegerRange){};
    case NODE_OPERATION: {
        IntegerRange x[MAX_OPERANDS] = {};
        for (size_t i = 0; i < node->operand_count; i++)
            x[i] = ranges[operands[i]];
        return find_operation_range(node->operation, x);
    }
    default:
        return (IntegerRange){};
    }
}

IntegerRange *integer_ranges_find(const Graph *graph, const Regions *regions) {
    IntegerRange *ranges = g_new0(IntegerRange, graph_get_node_count(graph));
    for (NodeId id = 0; id < graph_get_node_count(graph); id++)
        if (regions_is_live(regions, id) && graph_get_node(graph, id)->is_uniform)
            ranges[id] = find_node_range(graph, id, ranges);
    return ranges;
}
