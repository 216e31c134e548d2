// A union-find over the inputs. Every node that an input's value is computed from joins the inputs
// that reach it, since that value then depends on all of them.
#include "language/input_dependence.h"

#include "ir/passes/dataflow.h"
#include "language/compiled.h"

static uint32_t find_root(uint32_t *parents, uint32_t input) {
    while (parents[input] != input)
        input = parents[input] = parents[parents[input]];
    return input;
}

// A source is 0 for a value that is not random, and otherwise 1 plus an input that it depends on.
static uint32_t join_sources(uint32_t *parents, uint32_t a, uint32_t b) {
    if (a == 0 || b == 0)
        return a + b;
    a = find_root(parents, a - 1);
    b = find_root(parents, b - 1);
    parents[MAX(a, b)] = MIN(a, b);
    return MIN(a, b) + 1;
}

// Appends the nodes from which the value of node `id` is computed, without the conditions under
// which a loop or a write is executed.
static void list_dependencies(const Graph *graph, NodeId id, GArray *nodes) {
    const Node *node = graph_get_node(graph, id);
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result)) {
        g_array_append_val(nodes, result.carried);
        return;
    }
    g_array_append_vals(nodes, graph_get_operands(graph, id),
                        node->kind == NODE_WRITE ? WRITE_GUARD : node->operand_count);
    if (node->kind == NODE_CARRIED)
        g_array_append_vals(nodes, (NodeId[]){graph_get_next(graph, id)}, 1);
}

// Returns the edges from each node to those computed from it, for all that the `roots` need, as an
// array of node lists that is indexed by NodeId. Consumes `roots`.
static GSList **list_users(const Graph *graph, GArray *roots) {
    GSList **users = g_new0(GSList *, graph_get_node_count(graph));
    g_autofree bool *is_visited = g_new0(bool, graph_get_node_count(graph));
    while (roots->len > 0) {
        NodeId id = g_array_index(roots, NodeId, roots->len - 1);
        size_t first = g_array_set_size(roots, roots->len - 1)->len;
        if (is_visited[id])
            continue;
        is_visited[id] = true;
        list_dependencies(graph, id, roots);
        for (size_t i = first; i < roots->len; i++) {
            NodeId operand = g_array_index(roots, NodeId, i);
            users[operand] = g_slist_prepend(users[operand], GUINT_TO_POINTER(id));
        }
    }
    return users;
}

// Returns the nodes of the values of the inputs that have coordinates.
static GArray *list_input_nodes(const Model *model) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < model->info.input_count; i++)
        g_hash_table_add(names, (void *)model->info.inputs[i].name);
    GArray *nodes = g_array_new(false, false, sizeof(NodeId));
    for (size_t i = 0; i < model->inputs.count; i++) {
        const NamedValue *input = &model->inputs.items[i];
        if (g_hash_table_contains(names, input->name))
            g_array_append_vals(nodes, input->nodes, (guint)input->node_count);
    }
    return nodes;
}

uint32_t *model_find_dependent_inputs(const Model *model) {
    const Graph *graph = model->graph;
    const size_t node_count = graph_get_node_count(graph);
    uint32_t *parents = g_new(uint32_t, model->info.input_count);
    for (uint32_t i = 0; i < model->info.input_count; i++)
        parents[i] = i;
    g_autoptr(GArray) pending = list_input_nodes(model);
    g_autofree GSList **users = list_users(graph, pending);
    g_autofree uint32_t *sources = g_new0(uint32_t, node_count);
    for (NodeId id = 0; id < node_count; id++) {
        const Node *node = graph_get_node(graph, id);
        if (node->kind == NODE_COORDINATE && users[id]) {
            sources[id] = 1 + coordinate_layout_find_input(model->info.layout, node->coordinate);
            g_array_append_val(pending, id);
        }
    }
    for (size_t i = 0; i < pending->len; i++) {
        NodeId id = g_array_index(pending, NodeId, i);
        for (const GSList *edge = users[id]; edge; edge = edge->next) {
            NodeId user = GPOINTER_TO_UINT(edge->data);
            if (sources[user] == 0)
                g_array_append_val(pending, user);
            sources[user] = join_sources(parents, sources[user], sources[id]);
        }
    }
    for (NodeId id = 0; id < node_count; id++)
        g_slist_free(users[id]);
    for (uint32_t i = 0; i < model->info.input_count; i++)
        parents[i] = find_root(parents, i);
    return parents;
}
