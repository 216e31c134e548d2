// Finds each node's predecessors, and each loop's roots and captured values.
#include "backend/interpreter/dependencies.h"

static GArray *new_node_array() {
    return g_array_sized_new(false, false, sizeof(NodeId), 4);
}

// Records that region `loop` reads `value`. Appends it to `local_values` if it is of that region.
static void add_read(Dependencies *dependencies, LoopId loop, NodeId value, GArray *local_values) {
    const Node *node = graph_get_node(dependencies->graph, value);
    if (node->is_uniform)
        return;
    g_array_append_val(node->loop == loop ? local_values : dependencies->captures[loop], value);
    dependencies->nodes[value].reader_count += node->loop == loop;
}

// The guard and the initial values are read by the region around the loop.
static void add_loop_inputs(Dependencies *dependencies, NodeId id) {
    const Graph *graph = dependencies->graph;
    const Node *node = graph_get_node(graph, id);
    GArray *inputs = dependencies->predecessors;
    add_read(dependencies, node->loop, graph_get_operands(graph, id)[LOOP_GUARD], inputs);
    for (uint32_t k = 0; k < graph_get_loop(graph, node->index)->carried_count; k++) {
        NodeId carried = graph_get_carried(graph, node->index, k);
        if (regions_is_live(dependencies->regions, carried))
            add_read(dependencies, node->loop, graph_get_operands(graph, carried)[0], inputs);
    }
    const GArray *captures = dependencies->captures[node->index];
    for (size_t i = 0; i < captures->len; i++)
        add_read(dependencies, node->loop, g_array_index(captures, NodeId, i), inputs);
}

static void add_inputs(Dependencies *dependencies, NodeId id) {
    const Graph *graph = dependencies->graph;
    const Node *node = graph_get_node(graph, id);
    NodeDependencies *entry = &dependencies->nodes[id];
    entry->first = dependencies->predecessors->len;
    if (node->kind == NODE_LOOP) {
        add_loop_inputs(dependencies, id);
    } else if (node->kind != NODE_CARRIED && find_drawn_coordinate(graph, id) == NAN_NODE) {
        const NodeId *operands = graph_get_operands(graph, id);
        for (size_t i = 0; i < node->operand_count; i++)
            add_read(dependencies, node->loop, operands[i], dependencies->predecessors);
    }
    entry->input_count = entry->total_count = dependencies->predecessors->len - entry->first;
}

static void add_loop_roots(Dependencies *dependencies, LoopId loop_id) {
    const Graph *graph = dependencies->graph;
    const Loop *loop = graph_get_loop(graph, loop_id);
    GArray *roots = dependencies->roots[loop_id];
    for (uint32_t k = 0; k < loop->carried_count; k++) {
        NodeId carried = graph_get_carried(graph, loop_id, k);
        if (regions_is_live(dependencies->regions, carried))
            add_read(dependencies, loop_id, graph_get_next(graph, carried), roots);
    }
    add_read(dependencies, loop_id, graph_get_operands(graph, loop->node)[LOOP_EXIT], roots);
}

static int compare_ids(const void *left, const void *right) {
    NodeId a = *(const NodeId *)left, b = *(const NodeId *)right;
    return (a > b) - (a < b);
}

static void remove_duplicates(GArray *nodes) {
    g_array_sort(nodes, compare_ids);
    NodeId *items = (void *)nodes->data;
    guint count = 0;
    for (size_t i = 0; i < nodes->len; i++) {
        if (count == 0 || items[count - 1] != items[i])
            items[count++] = items[i];
    }
    g_array_set_size(nodes, count);
}

// Makes the other readers of each array that `updater` reads precede it, so that it can take over
// the array's storage. `readers` maps an array to the list of its readers since its last updater.
static void order_after_readers(Dependencies *dependencies, NodeId updater, GHashTable *readers) {
    NodeDependencies *entry = &dependencies->nodes[updater];
    NodeList old_inputs = dependencies_get_inputs(dependencies, updater);
    g_autofree NodeId *inputs = g_memdup2(old_inputs.items, old_inputs.count * sizeof *inputs);
    entry->first = dependencies->predecessors->len;
    g_array_append_vals(dependencies->predecessors, inputs, entry->input_count);
    for (size_t i = 0; i < entry->input_count; i++) {
        GArray *earlier = g_hash_table_lookup(readers, GUINT_TO_POINTER(inputs[i]));
        if (earlier) {
            g_array_append_vals(dependencies->predecessors, earlier->data, earlier->len);
            g_array_set_size(earlier, 0);
        }
    }
    entry->total_count = dependencies->predecessors->len - entry->first;
}

static void add_array_constraints(Dependencies *dependencies, NodeList nodes) {
    const Graph *graph = dependencies->graph;
    g_autoptr(GHashTable) readers = nullptr;
    for (size_t k = 0; k < nodes.count; k++) {
        NodeId id = nodes.items[k];
        NodeKind kind = graph_get_node(graph, id)->kind;
        if (readers && (kind == NODE_WRITE || kind == NODE_LOOP))
            order_after_readers(dependencies, id, readers);
        NodeList inputs = dependencies_get_inputs(dependencies, id);
        for (size_t i = 0; i < inputs.count; i++) {
            if (graph_get_node(graph, inputs.items[i])->length == 0)
                continue;
            if (!readers)
                readers =
                    g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref);
            void *key = GUINT_TO_POINTER(inputs.items[i]);
            if (!g_hash_table_contains(readers, key))
                g_hash_table_insert(readers, key, new_node_array());
            g_array_append_val((GArray *)g_hash_table_lookup(readers, key), id);
        }
    }
}

Dependencies dependencies_find(const Graph *graph, const NodeId *outputs, size_t output_count) {
    size_t loop_count = graph_get_loop_count(graph);
    Dependencies dependencies = {
        .graph = graph,
        .regions = regions_new(graph, outputs, output_count),
        .nodes = g_new0(NodeDependencies, graph_get_node_count(graph)),
        .predecessors = new_node_array(),
        .roots = g_new(GArray *, loop_count),
        .captures = g_new(GArray *, loop_count),
    };
    for (LoopId loop = (LoopId)loop_count; loop-- > 0;) { // inner loops come first
        dependencies.roots[loop] = new_node_array();
        dependencies.captures[loop] = new_node_array();
        NodeList nodes = regions_get_nodes(dependencies.regions, loop);
        for (size_t i = 0; i < nodes.count; i++)
            add_inputs(&dependencies, nodes.items[i]);
        add_array_constraints(&dependencies, nodes);
        if (loop != NO_LOOP &&
            regions_is_live(dependencies.regions, graph_get_loop(graph, loop)->node))
            add_loop_roots(&dependencies, loop);
        remove_duplicates(dependencies.captures[loop]);
    }
    for (size_t i = 0; i < output_count; i++)
        add_read(&dependencies, NO_LOOP, outputs[i], dependencies.roots[NO_LOOP]);
    return dependencies;
}

void dependencies_clear(Dependencies *dependencies) {
    for (LoopId loop = 0; loop < graph_get_loop_count(dependencies->graph); loop++) {
        g_array_unref(dependencies->roots[loop]);
        g_array_unref(dependencies->captures[loop]);
    }
    g_free(dependencies->roots);
    g_free(dependencies->captures);
    g_array_unref(dependencies->predecessors);
    g_free(dependencies->nodes);
    regions_free(dependencies->regions);
}
