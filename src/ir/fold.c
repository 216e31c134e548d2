// Constant folding. Every replacement here preserves the value in every bit, so a pass may copy
// nodes through it without changing a result.
#include "ir/internal.h"

// Each function below returns true, and sets `folded`, if an existing or simpler node is equal.

static bool fold_scalar(Graph *graph, const Node *node, const NodeId *operands, size_t count,
                        NodeId *folded) {
    double values[MAX_OPERANDS];
    if (node->kind == NODE_OPERATION && node->operation == OP_WHERE &&
        graph_is_constant(graph, operands[0], values)) {
        *folded = operands[isnan(values[0]) ? 0 : values[0] != 0 ? 1 : 2];
        return true;
    }
    if (node->kind == NODE_REQUIRE && graph_is_constant(graph, operands[1], values) &&
        values[0] != 0 && !isnan(values[0])) {
        *folded = operands[0];
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        if (!graph_is_constant(graph, operands[i], &values[i]))
            return false;
    }
    *folded = graph_make_constant(graph, node_evaluate(node, values));
    return true;
}

static bool fold_read(Graph *graph, NodeId array_id, NodeId index_id, NodeId *folded) {
    const Node array = *get_node(graph, array_id);
    double index;
    if (!graph_is_constant(graph, index_id, &index))
        return false;
    if (!is_valid_index(index, array.length)) {
        *folded = graph_make_constant(graph, NAN);
    } else if (array.kind == NODE_DATA) {
        *folded = graph_make_constant(graph, array.data[(size_t)index]);
    } else if (array.kind == NODE_ARRAY) {
        *folded = graph_get_operands(graph, array_id)[array.operand_count > 1 ? (size_t)index : 0];
    } else if (array.kind == NODE_PARAMETER) {
        Node element = node_init(NODE_PARAMETER);
        element.index = array.index + (uint32_t)index;
        *folded = graph_insert(graph, element, nullptr, 0);
    } else {
        return false;
    }
    return true;
}

static bool fold_node(Graph *graph, const Node *node, const NodeId *operands, size_t count,
                      NodeId *folded) {
    double value;
    switch (node->kind) {
    case NODE_OPERATION:
    case NODE_FUNCTION:
    case NODE_REQUIRE:
        return fold_scalar(graph, node, operands, count, folded);
    case NODE_COORDINATE: {
        if (count == 0 || !graph_is_constant(graph, operands[0], &value))
            return false;
        Node coordinate = node_init(NODE_COORDINATE);
        coordinate.coordinate = node->coordinate + (uint32_t)value;
        *folded = graph_insert(graph, coordinate, nullptr, 0);
        return true;
    }
    case NODE_READ:
        return fold_read(graph, operands[0], operands[1], folded);
    case NODE_WRITE:
        *folded = operands[WRITE_ARRAY];
        return graph_is_constant(graph, operands[WRITE_GUARD], &value) && value == 0;
    case NODE_SEARCH: {
        const Node *array = get_node(graph, operands[0]);
        if (array->kind != NODE_DATA || !graph_is_constant(graph, operands[1], &value))
            return false;
        *folded = graph_make_constant(
            graph, search_elements(array->data, array->length, 1, value, node->is_right_sided));
        return true;
    }
    default:
        return false;
    }
}

NodeId graph_fold_or_insert(Graph *graph, Node node, const NodeId *operands, size_t operand_count) {
    NodeId folded = NAN_NODE;
    if (graph_is_exhausted(graph) || fold_node(graph, &node, operands, operand_count, &folded))
        return folded;
    return graph_insert(graph, node, operands, operand_count);
}
