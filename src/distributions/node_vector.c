// Vectors of scalar nodes, constant data and array nodes.
#include "distributions/node_vector.h"

#include "distributions/formulas.h"

NodeVector node_vector_new(Graph *graph, Arena *arena, size_t length, bool is_array) {
    NodeId zero = make_constant(graph, 0);
    if (is_array)
        return (NodeVector){length, .array = graph_make_filled_array(graph, zero, length)};
    NodeVector vector = {length, .items = ARENA_NEW(arena, NodeId, length)};
    for (size_t i = 0; i < length; i++)
        vector.items[i] = zero;
    return vector;
}

NodeId node_vector_get_array(Graph *graph, NodeVector *vector) {
    if (vector->array == NAN_NODE && vector->data)
        vector->array = graph_make_data(graph, vector->data, vector->length);
    else if (vector->array == NAN_NODE && vector->items)
        vector->array = graph_make_array(graph, vector->items, vector->length);
    return vector->array;
}

NodeId node_vector_read(Graph *graph, NodeVector *vector, ElementIndex index) {
    if (index.node == NAN_NODE && vector->items)
        return vector->items[index.offset];
    if (index.node == NAN_NODE && vector->data)
        return make_constant(graph, vector->data[index.offset]);
    NodeId array = node_vector_get_array(graph, vector);
    return graph_make_read(graph, array, index_to_node(graph, index));
}

void node_vector_write(Graph *graph, NodeVector *vector, ElementIndex index, NodeId value) {
    if (vector->items) {
        vector->items[index.offset] = value;
        return;
    }
    NodeId position = index_to_node(graph, index);
    vector->array =
        graph_make_write(graph, vector->array, position, value, make_constant(graph, 1));
}

NodeId node_vector_reduce(Graph *graph, NodeVector *vector, Operation operation) {
    if (vector->data) {
        double extreme = vector->data[0];
        for (size_t i = 1; i < vector->length; i++)
            extreme = (operation == OP_MIN ? fmin : fmax)(extreme, vector->data[i]);
        return make_constant(graph, extreme);
    }
    NodeId extreme = node_vector_read(graph, vector, index_from_size(0));
    FOR_EACH_INDEX (i, graph, vector->length - 1, !vector->items, &extreme) {
        NodeId next =
            node_vector_read(graph, vector, (ElementIndex){i.index.node, i.index.offset + 1});
        extreme = graph_make_binary(graph, operation, extreme, next);
    }
    return extreme;
}

NodeId node_vector_find_min_increment(Graph *graph, NodeVector *vector) {
    if (vector->data) {
        double min_increment = INFINITY;
        for (size_t i = 1; i < vector->length; i++)
            min_increment = fmin(min_increment, vector->data[i] - vector->data[i - 1]);
        return make_constant(graph, min_increment);
    }
    NodeId min_increment = make_constant(graph, INFINITY);
    FOR_EACH_INDEX (i, graph, vector->length - 1, !vector->items, &min_increment) {
        NodeId previous = node_vector_read(graph, vector, i.index);
        NodeId next =
            node_vector_read(graph, vector, (ElementIndex){i.index.node, i.index.offset + 1});
        min_increment = make_min(graph, min_increment, make_difference(graph, next, previous));
    }
    return min_increment;
}

NodeVector node_vector_accumulate(Graph *graph, Arena *arena, NodeVector *vector) {
    if (vector->data) {
        double *sums = ARENA_NEW(arena, double, vector->length + 1);
        for (size_t i = 0; i < vector->length; i++)
            sums[i + 1] = sums[i] + vector->data[i];
        return (NodeVector){vector->length + 1, .data = sums};
    }
    NodeVector sums = node_vector_new(graph, arena, vector->length + 1, !vector->items);
    NodeId sum = make_constant(graph, 0);
    FOR_EACH_INDEX (i, graph, vector->length, !vector->items, &sum, &sums.array) {
        sum = make_sum(graph, sum, node_vector_read(graph, vector, i.index));
        node_vector_write(graph, &sums, (ElementIndex){i.index.node, i.index.offset + 1}, sum);
    }
    return sums;
}
