// The accumulators of a reverse sweep.
#include "ir/passes/adjoints.h"

#include "ir/passes/array_loop.h"

typedef struct {
    NodeId sum; // of the contributions that are not deferred, if `has_sum`
    bool has_sum;
    // The deferred contributions, as pairs of nodes: a weight and a value for a scalar, and an
    // index and a value for an array. Null if there are none.
    GArray *keys, *values;
    uint32_t depth; // how many of the open loops carry this adjoint, or enclose its node
} Adjoint;

// The adjoint of `node` as a carried value of a reversed loop.
typedef struct {
    NodeId node, carried;
} CarriedAdjoint;

typedef struct {
    LoopId loop;
    GArray *carried; // of CarriedAdjoint
} ReversedLoop;

struct Adjoints {
    Graph *graph;
    Adjoint *items; // by NodeId
    size_t item_count;
    uint32_t *loop_depths; // by source LoopId
    GArray *open_loops;    // of ReversedLoop, outermost first
};

Adjoints *adjoints_new(Graph *graph) {
    size_t count = graph_get_node_count(graph);
    Adjoints *adjoints = g_new(Adjoints, 1);
    *adjoints = (Adjoints){graph, g_new0(Adjoint, count), count,
                           g_new0(uint32_t, graph_get_loop_count(graph)),
                           g_array_new(false, false, sizeof(ReversedLoop))};
    return adjoints;
}

static void clear_deferred(Adjoint *adjoint) {
    g_clear_pointer(&adjoint->keys, g_array_unref);
    g_clear_pointer(&adjoint->values, g_array_unref);
}

void adjoints_free(Adjoints *adjoints) {
    if (!adjoints)
        return;
    for (size_t i = 0; i < adjoints->item_count; i++)
        clear_deferred(&adjoints->items[i]);
    g_array_unref(adjoints->open_loops);
    g_free(adjoints->loop_depths);
    g_free(adjoints->items);
    g_free(adjoints);
}

static NodeId add_to_element(Graph *graph, NodeId array, NodeId index, NodeId value) {
    NodeId sum = make_sum(graph, graph_make_read(graph, array, index), value);
    uint32_t length = graph_get_node(graph, array)->length;
    double constant_index;
    bool is_valid =
        graph_is_constant(graph, index, &constant_index) && is_valid_index(constant_index, length);
    return graph_make_write(graph, array, index, sum, is_valid ? make_constant(graph, 1) : value);
}

static NodeId add_arrays(Graph *graph, NodeId a, NodeId b, uint32_t length) {
    ArrayLoop loop = array_loop_begin(graph, a, length);
    NodeId sum = make_sum(graph, graph_make_read(graph, loop.array, loop.counter),
                          graph_make_read(graph, b, loop.counter));
    return array_loop_end(graph, loop, make_store(graph, loop.array, loop.counter, sum));
}

bool adjoints_is_nonzero(const Adjoints *adjoints, NodeId node) {
    return adjoints->items[node].has_sum || adjoints->items[node].keys;
}

NodeId adjoints_take(Adjoints *adjoints, NodeId node) {
    Graph *graph = adjoints->graph;
    Adjoint *adjoint = &adjoints->items[node];
    uint32_t length = graph_get_node(graph, node)->length;
    NodeId sum = adjoint->has_sum ? adjoint->sum : make_zeros(graph, length);
    if (adjoint->keys) {
        const NodeId *keys = (const NodeId *)adjoint->keys->data;
        const NodeId *values = (const NodeId *)adjoint->values->data;
        if (length == 0)
            sum = make_sum(graph, sum, graph_make_dot(graph, keys, values, adjoint->keys->len));
        for (size_t i = 0; length > 0 && i < adjoint->keys->len; i++)
            sum = add_to_element(graph, sum, keys[i], values[i]);
    }
    clear_deferred(adjoint);
    adjoint->has_sum = false;
    return sum;
}

static void set_adjoint(Adjoints *adjoints, NodeId node, NodeId sum, uint32_t depth) {
    adjoints->items[node] = (Adjoint){.sum = sum, .has_sum = true, .depth = depth};
}

// Returns the adjoint of `node`, after making it a carried value of each open loop that does not
// enclose the node.
static Adjoint *capture_adjoint(Adjoints *adjoints, NodeId node) {
    uint32_t depth = MAX(adjoints->items[node].depth,
                         adjoints->loop_depths[graph_get_node(adjoints->graph, node)->loop]);
    for (; depth < adjoints->open_loops->len; depth++) {
        const ReversedLoop *loop = &g_array_index(adjoints->open_loops, ReversedLoop, depth);
        NodeId initial = adjoints_take(adjoints, node);
        CarriedAdjoint carried = {node, graph_make_carried(adjoints->graph, loop->loop, initial)};
        g_array_append_val(loop->carried, carried);
        set_adjoint(adjoints, node, carried.carried, depth + 1);
    }
    return &adjoints->items[node];
}

void adjoints_add(Adjoints *adjoints, NodeId node, NodeId contribution) {
    Graph *graph = adjoints->graph;
    if (is_constant_equal(graph, contribution, 0))
        return;
    Adjoint *adjoint = capture_adjoint(adjoints, node);
    uint32_t length = graph_get_node(graph, node)->length;
    if (adjoint->has_sum)
        contribution = length ? add_arrays(graph, adjoint->sum, contribution, length)
                              : make_sum(graph, adjoint->sum, contribution);
    adjoint->sum = contribution;
    adjoint->has_sum = true;
}

static void defer_contribution(Adjoints *adjoints, NodeId node, NodeId key, NodeId value) {
    Adjoint *adjoint = capture_adjoint(adjoints, node);
    if (!adjoint->keys) {
        adjoint->keys = g_array_new(false, false, sizeof(NodeId));
        adjoint->values = g_array_new(false, false, sizeof(NodeId));
    }
    g_array_append_val(adjoint->keys, key);
    g_array_append_val(adjoint->values, value);
}

void adjoints_add_weighted(Adjoints *adjoints, NodeId node, double weight, NodeId contribution) {
    defer_contribution(adjoints, node, make_constant(adjoints->graph, weight), contribution);
}

void adjoints_add_element(Adjoints *adjoints, NodeId node, NodeId index, NodeId contribution) {
    defer_contribution(adjoints, node, index, contribution);
}

void adjoints_begin_loop(Adjoints *adjoints, LoopId source, LoopId reversed) {
    ReversedLoop loop = {reversed, g_array_new(false, false, sizeof(CarriedAdjoint))};
    g_array_append_val(adjoints->open_loops, loop);
    if (source != NO_LOOP)
        adjoints->loop_depths[source] = adjoints->open_loops->len;
}

void adjoints_end_loop(Adjoints *adjoints, NodeId guard, NodeId exit) {
    Graph *graph = adjoints->graph;
    uint32_t depth = adjoints->open_loops->len - 1;
    ReversedLoop loop = g_array_index(adjoints->open_loops, ReversedLoop, depth);
    const CarriedAdjoint *items = (const CarriedAdjoint *)loop.carried->data;
    for (size_t i = 0; i < loop.carried->len; i++)
        graph_set_next(graph, items[i].carried, adjoints_take(adjoints, items[i].node));
    graph_end_loop(graph, loop.loop, guard, exit);
    for (size_t i = 0; i < loop.carried->len; i++)
        set_adjoint(adjoints, items[i].node, graph_make_final(graph, items[i].carried), depth);
    g_array_unref(loop.carried);
    g_array_set_size(adjoints->open_loops, depth);
}
