// Marks the live nodes by a depth-first search, and sorts them by region.
#include "ir/regions.h"

#include "ir/internal.h"

struct Regions {
    size_t node_count; // of the graph, when it was analysed
    bool *is_live;     // per node
    NodeId *nodes;     // the live ones, by loop and then by id
    size_t *offsets;   // per loop, and one more: where its nodes start
};

typedef struct {
    bool *is_live;
    NodeId *pending; // live nodes whose dependencies are not yet marked
    size_t pending_count;
} LivenessSearch;

static void mark_live(LivenessSearch *search, NodeId id) {
    if (!search->is_live[id])
        search->pending[search->pending_count++] = id;
    search->is_live[id] = true;
}

static void mark_dependencies(LivenessSearch *search, const Graph *graph, NodeId id) {
    const Node *node = get_node(graph, id);
    const NodeId *operands = graph->operands + node->first_operand;
    size_t operand_count = node->kind == NODE_LOOP ? LOOP_FIRST_CARRIED : node->operand_count;
    for (size_t i = 0; i < operand_count; i++)
        mark_live(search, operands[i]);
    if (node->loop != NO_LOOP)
        mark_live(search, graph_get_loop(graph, node->loop)->node);
    if (node->kind == NODE_CARRIED)
        mark_live(search, graph_get_next(graph, id));
    if (node->kind == NODE_RESULT && get_node(graph, operands[0])->kind == NODE_LOOP)
        mark_live(search,
                  graph_get_carried(graph, get_node(graph, operands[0])->index, node->index));
}

Regions *regions_new(const Graph *graph, const NodeId *roots, size_t root_count) {
    size_t node_count = graph_get_node_count(graph), loop_count = graph_get_loop_count(graph);
    LivenessSearch search = {g_new0(bool, node_count), g_new(NodeId, node_count), 0};
    for (size_t i = 0; i < root_count; i++)
        mark_live(&search, roots[i]);
    while (search.pending_count > 0)
        mark_dependencies(&search, graph, search.pending[--search.pending_count]);

    // A counting sort, which leaves the start of loop k in offsets[k].
    Regions *regions = g_new(Regions, 1);
    *regions =
        (Regions){node_count, search.is_live, search.pending, g_new0(size_t, loop_count + 2)};
    for (NodeId id = 0; id < node_count; id++)
        regions->offsets[get_node(graph, id)->loop + 2] += search.is_live[id];
    for (size_t k = 2; k < loop_count + 2; k++)
        regions->offsets[k] += regions->offsets[k - 1];
    for (NodeId id = 0; id < node_count; id++) {
        if (search.is_live[id])
            regions->nodes[regions->offsets[get_node(graph, id)->loop + 1]++] = id;
    }
    return regions;
}

void regions_free(Regions *regions) {
    if (!regions)
        return;
    g_free(regions->is_live);
    g_free(regions->nodes);
    g_free(regions->offsets);
    g_free(regions);
}

bool regions_is_live(const Regions *regions, NodeId id) {
    return id < regions->node_count && regions->is_live[id];
}

NodeList regions_get_nodes(const Regions *regions, LoopId loop) {
    size_t first = regions->offsets[loop];
    return (NodeList){regions->nodes + first, regions->offsets[loop + 1] - first};
}
