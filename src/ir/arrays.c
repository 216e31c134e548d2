// Builds the nodes that make and access arrays.
#include "ir/internal.h"

// Returns a copy of `values` in the graph's arena, shared with any equal array.
static const double *intern_data(Graph *graph, const double *values, size_t length) {
    if (!graph->data_arrays)
        graph->data_arrays = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                   (GDestroyNotify)g_bytes_unref, nullptr);
    g_autoptr(GBytes) key = g_bytes_new_static(values, length * sizeof *values);
    GBytes *existing = g_hash_table_lookup(graph->data_arrays, key);
    if (existing)
        return g_bytes_get_data(existing, nullptr);
    graph->cost += length * DATA_ITEM_COST;
    if (graph_is_exhausted(graph))
        return nullptr;
    const double *copy = arena_copy(graph_get_arena(graph), values, length, sizeof *values);
    g_hash_table_add(graph->data_arrays, g_bytes_new_static(copy, length * sizeof *copy));
    return copy;
}

NodeId graph_make_data(Graph *graph, const double *values, size_t length) {
    g_assert(length > 0);
    if (graph_is_exhausted(graph))
        return NAN_NODE;
    Node node = {
        .kind = NODE_DATA, .length = (uint32_t)length, .data = intern_data(graph, values, length)};
    return graph_insert(graph, node, nullptr, 0);
}

static Node describe_array(size_t length) {
    g_assert(length > 0);
    Node node = node_init(NODE_ARRAY);
    node.length = (uint32_t)MIN(length, UINT32_MAX); // at which no executor fits a memory limit
    return node;
}

NodeId graph_make_array(Graph *graph, const NodeId *items, size_t length) {
    g_autofree double *values = g_new(double, length);
    for (size_t i = 0; i < length; i++) {
        if (!graph_is_constant(graph, items[i], &values[i]))
            return graph_insert(graph, describe_array(length), items, length);
    }
    return graph_make_data(graph, values, length);
}

NodeId graph_make_filled_array(Graph *graph, NodeId value, size_t length) {
    return graph_insert(graph, describe_array(length), &value, 1);
}

NodeId graph_make_scratch_array(Graph *graph, size_t length) {
    Node node = describe_array(length);
    node.is_scratch = true;
    return graph_insert(graph, node, (NodeId[]){graph_make_constant(graph, 0)}, 1);
}

static bool is_array_or_exhausted(const Graph *graph, NodeId id) {
    return get_node(graph, id)->length > 0 || graph_is_exhausted(graph);
}

NodeId graph_make_read(Graph *graph, NodeId array, NodeId index) {
    g_assert(is_array_or_exhausted(graph, array));
    return graph_fold_or_insert(graph, node_init(NODE_READ), (NodeId[]){array, index}, 2);
}

NodeId graph_make_select(Graph *graph, NodeId index, const NodeId *items, size_t count) {
    double value;
    if (graph_is_constant(graph, index, &value) || count == 0)
        return count > 0 && is_valid_index(value, count) ? items[(size_t)value]
                                                         : graph_make_constant(graph, NAN);
    return graph_make_read(graph, graph_make_array(graph, items, count), index);
}

NodeId graph_make_write(Graph *graph, NodeId array, NodeId index, NodeId value, NodeId guard) {
    g_assert(is_array_or_exhausted(graph, array));
    Node node = node_init(NODE_WRITE);
    node.length = get_node(graph, array)->length;
    return graph_fold_or_insert(graph, node, (NodeId[]){array, index, value, guard}, 4);
}

NodeId graph_make_search(Graph *graph, NodeId array, NodeId value, bool is_right_sided) {
    g_assert(is_array_or_exhausted(graph, array));
    Node node = node_init(NODE_SEARCH);
    node.is_right_sided = is_right_sided;
    return graph_fold_or_insert(graph, node, (NodeId[]){array, value}, 2);
}

static NodeId sort_data(Graph *graph, const double *values, size_t length, bool returns_indices) {
    bool has_nan = false;
    for (size_t i = 0; i < length; i++)
        has_nan |= isnan(values[i]) != 0;
    g_autofree uint32_t *order = g_new0(uint32_t, length);
    if (!has_nan)
        find_sorting_permutation(values, length, order);
    g_autofree double *sorted = g_new(double, length);
    for (size_t i = 0; i < length; i++)
        sorted[i] = has_nan ? NAN : returns_indices ? order[i] : values[order[i]] + 0.0;
    return graph_make_data(graph, sorted, length);
}

NodeId graph_make_sort(Graph *graph, NodeId array, bool returns_indices) {
    g_assert(is_array_or_exhausted(graph, array));
    const Node *source = get_node(graph, array);
    if (source->kind == NODE_DATA && !graph_is_exhausted(graph))
        return sort_data(graph, source->data, source->length, returns_indices);
    Node node = node_init(NODE_SORT);
    node.length = source->length;
    node.returns_indices = returns_indices;
    return graph_insert(graph, node, &array, 1);
}
