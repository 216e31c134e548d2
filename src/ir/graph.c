// Stores the nodes of a graph, shares equal ones, and enforces the node limit.
#include <string.h>

#include "ir/internal.h"

enum { INITIAL_BUCKET_COUNT = 256, PREFETCH_DISTANCE = 8, BYTES_PER_COST = 8 };

// Takes ownership of one reference to `arena`.
static Graph *allocate_graph(Arena **arena, uint64_t node_limit) {
    Graph *graph = g_new(Graph, 1);
    *graph = (Graph){
        .arena = arena,
        .nodes = g_new(Node, INITIAL_BUCKET_COUNT / 2),
        .operands = g_new(NodeId, INITIAL_BUCKET_COUNT),
        .node_count = 1,
        .node_capacity = INITIAL_BUCKET_COUNT / 2,
        .operand_capacity = INITIAL_BUCKET_COUNT,
        .loops = g_array_new(false, true, sizeof(LoopRecord)),
        .buckets = g_new0(NodeId, INITIAL_BUCKET_COUNT),
        .first_users = g_new0(NodeId, INITIAL_BUCKET_COUNT / 2),
        .bucket_count = INITIAL_BUCKET_COUNT,
        .cost_limit = MIN(node_limit, UINT32_MAX / NODE_COST) * NODE_COST,
    };
    graph->nodes[NAN_NODE] = (Node){.kind = NODE_CONSTANT, .is_uniform = true, .constant = NAN};
    g_array_append_val(graph->loops, ((LoopRecord){.loop.trip_count = 1}));
    return graph;
}

Graph *graph_new(uint64_t node_limit) {
    Arena **arena = g_atomic_rc_box_new(Arena *);
    *arena = arena_new();
    return allocate_graph(arena, node_limit);
}

Graph *graph_new_derived(const Graph *source, uint64_t node_limit) {
    return allocate_graph(g_atomic_rc_box_acquire(source->arena), node_limit);
}

static void free_boxed_arena(void *box) {
    arena_free(*(Arena **)box);
}

void graph_free(Graph *graph) {
    if (!graph)
        return;
    for (LoopId loop = 0; loop < graph->loops->len; loop++)
        g_clear_pointer(&get_loop_record(graph, loop)->carried, g_array_unref);
    g_array_unref(graph->loops);
    g_free(graph->nodes);
    g_free(graph->operands);
    g_clear_pointer(&graph->data_arrays, g_hash_table_unref);
    g_free(graph->buckets);
    g_free(graph->first_users);
    g_atomic_rc_box_release_full(graph->arena, free_boxed_arena);
    g_free(graph);
}

bool graph_is_exhausted(const Graph *graph) {
    return graph->cost > graph->cost_limit;
}

void graph_charge(Graph *graph, uint64_t node_count) {
    graph->cost += MIN(node_count, UINT32_MAX) * NODE_COST;
}

Arena *graph_get_arena(Graph *graph) {
    return *graph->arena;
}

void graph_set_line(Graph *graph, uint32_t line) {
    graph->line = line;
}

// Returns the bits of the node's union, or 0 for NODE_DOT, whose weights are compared by value.
static uint64_t get_payload(const Node *node) {
    uint64_t bits;
    memcpy(&bits, &node->constant, sizeof bits);
    return node->kind == NODE_DOT ? 0 : bits;
}

static uint64_t mix_hash(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static uint64_t hash_node(const Node *node, const NodeId *operands) {
    uint64_t hash = mix_hash(node->kind << 8 | node->operation, get_payload(node));
    hash = mix_hash(hash, node->length);
    for (size_t i = 0; i < node->operand_count; i++)
        hash = mix_hash(hash, operands[i]);
    for (size_t i = 0; node->kind == NODE_DOT && i < node->operand_count; i++) {
        uint64_t bits;
        memcpy(&bits, &node->weights[i], sizeof bits);
        hash = mix_hash(hash, bits);
    }
    return hash;
}

static bool is_empty_or_equal(const Graph *graph, NodeId id, const Node *node,
                              const NodeId *operands) {
    const Node *other = get_node(graph, id);
    if (id == NAN_NODE)
        return true;
    if (other->kind != node->kind || other->operation != node->operation ||
        get_payload(other) != get_payload(node) || other->length != node->length ||
        other->operand_count != node->operand_count)
        return false;
    const NodeId *other_operands = graph_get_operands(graph, id);
    for (size_t i = 0; i < node->operand_count; i++) {
        if (other_operands[i] != operands[i])
            return false;
    }
    return node->kind != NODE_DOT ||
           memcmp(other->weights, node->weights, node->operand_count * sizeof(double)) == 0;
}

// Returns the bucket of a node equal to `node`, or the empty bucket in which it belongs. Most nodes
// are the first user of their newest operand, and are indexed by it to avoid a cache miss.
static NodeId *find_bucket(const Graph *graph, const Node *node, const NodeId *operands) {
    if (node->operand_count > 0) {
        NodeId newest = 0;
        for (size_t i = 0; i < node->operand_count; i++)
            newest = MAX(newest, operands[i]);
        NodeId *bucket = &graph->first_users[newest];
        if (is_empty_or_equal(graph, *bucket, node, operands))
            return bucket;
    }
    for (uint64_t hash = hash_node(node, operands);; hash++) {
        NodeId *bucket = &graph->buckets[hash & (graph->bucket_count - 1)];
        if (is_empty_or_equal(graph, *bucket, node, operands))
            return bucket;
    }
}

// Nodes with an identity of their own are not shared.
static bool is_shareable(const Node *node) {
    return node->kind != NODE_CALL && node->kind != NODE_LOOP && node->kind != NODE_COUNTER &&
           node->kind != NODE_CARRIED;
}

static const NodeId *get_constant_bucket(const Graph *graph, double constant) {
    uint64_t hash = hash_node(&(Node){.kind = NODE_CONSTANT, .constant = constant}, nullptr);
    return &graph->buckets[hash & (graph->bucket_count - 1)];
}

// Prefetches the bucket of `far_constant`, and the node in the bucket of `near_constant`.
[[gnu::always_inline]] // GCC drops a call that only prefetches
static inline void prefetch_constants(const Graph *graph, double far_constant,
                                      double near_constant) {
    __builtin_prefetch(get_constant_bucket(graph, far_constant));
    __builtin_prefetch(get_node(graph, *get_constant_bucket(graph, near_constant)));
}

static void grow_index(Graph *graph) {
    g_free(graph->buckets);
    g_free(graph->first_users);
    graph->bucket_count *= 4;
    graph->buckets = g_new0(NodeId, graph->bucket_count);
    graph->first_users = g_new0(NodeId, graph->bucket_count / 2);
    for (NodeId id = 1; id < graph->node_count; id++) {
        const Node *node = get_node(graph, id);
        if (id + 2 * PREFETCH_DISTANCE < graph->node_count &&
            node[2 * PREFETCH_DISTANCE].kind == NODE_CONSTANT)
            prefetch_constants(graph, node[2 * PREFETCH_DISTANCE].constant,
                               node[PREFETCH_DISTANCE].constant);
        const NodeId *operands = graph_get_operands(graph, id);
        if (is_shareable(node))
            *find_bucket(graph, node, operands) = id;
    }
}

void graph_add_loop_dependency(Graph *graph, LoopId loop, LoopId outer) {
    // Merges `outer` into the chain of parents. Of two open loops, the inner has the greater id.
    while (outer != NO_LOOP && outer != loop) {
        LoopId *parent = &get_loop_record(graph, loop)->loop.parent;
        loop = MAX(*parent, outer);
        outer = MIN(*parent, outer);
        *parent = loop;
    }
}

static bool can_be_uniform(NodeKind kind) {
    return kind == NODE_CONSTANT || kind == NODE_PARAMETER || kind == NODE_OPERATION ||
           kind == NODE_FUNCTION || kind == NODE_REQUIRE || kind == NODE_DOT || kind == NODE_DATA ||
           kind == NODE_READ || kind == NODE_SEARCH || kind == NODE_COUNTER;
}

static void derive_region(Graph *graph, Node *node, const NodeId *operands) {
    if (node->kind == NODE_LOOP) // its operands are inside it
        return;
    node->is_uniform = can_be_uniform(node->kind);
    for (size_t i = 0; i < node->operand_count; i++) {
        const Node *operand = get_node(graph, operands[i]);
        node->loop = MAX(node->loop, operand->loop);
        node->is_uniform &= operand->is_uniform;
    }
    if (node->loop == NO_LOOP)
        return;
    g_assert(get_loop_record(graph, node->loop)->loop.node == NAN_NODE); // the loop is open
    for (size_t i = 0; i < node->operand_count; i++)
        graph_add_loop_dependency(graph, node->loop, get_node(graph, operands[i])->loop);
}

static uint64_t get_node_cost(const Node *node) {
    uint64_t cost = node->kind == NODE_CONSTANT ? CONSTANT_COST : NODE_COST;
    return cost +
           (node->operand_count > WRITE_GUARD + 1 ? node->operand_count * LIST_ITEM_COST : 0);
}

static NodeId append_node(Graph *graph, Node node, const NodeId *operands) {
    graph->cost += get_node_cost(&node);
    if (graph_is_exhausted(graph))
        return NAN_NODE;
    node.line = graph->line;
    node.first_operand = graph->operand_count;
    derive_region(graph, &node, operands);
    size_t operand_count = (size_t)graph->operand_count + node.operand_count;
    if (operand_count > graph->operand_capacity) {
        graph->operand_capacity = MAX(2 * graph->operand_capacity, operand_count);
        graph->operands = g_renew(NodeId, graph->operands, graph->operand_capacity);
    }
    for (size_t i = 0; i < node.operand_count; i++)
        graph->operands[graph->operand_count++] = operands[i];
    graph->nodes[graph->node_count] = node;
    return graph->node_count++;
}

static void reserve_node(Graph *graph) {
    if (graph->node_count == graph->node_capacity) {
        graph->node_capacity *= 2;
        graph->nodes = g_renew(Node, graph->nodes, graph->node_capacity);
    }
    if (graph->node_count >= graph->bucket_count / 2)
        grow_index(graph);
}

NodeId graph_insert(Graph *graph, Node node, const NodeId *operands, size_t operand_count) {
    if (graph_is_exhausted(graph))
        return NAN_NODE;
    reserve_node(graph);
    node.operand_count = (uint32_t)operand_count;
    if (!is_shareable(&node))
        return append_node(graph, node, operands);
    NodeId *bucket = find_bucket(graph, &node, operands);
    if (*bucket == NAN_NODE)
        *bucket = append_node(graph, node, operands);
    return *bucket;
}

NodeId graph_make_constant(Graph *graph, double value) {
    // The payload of a NaN is its line, so that NaNs of different lines are not shared.
    if (isnan(value))
        memcpy(&value, &(uint64_t){0x7ff8000000000000 | graph->line}, sizeof value);
    return graph_insert(graph, (Node){.kind = NODE_CONSTANT, .constant = value}, nullptr, 0);
}

void graph_make_constants(Graph *graph, const double *values, size_t count, NodeId *constants) {
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * PREFETCH_DISTANCE < count)
            prefetch_constants(graph, values[i + 2 * PREFETCH_DISTANCE],
                               values[i + PREFETCH_DISTANCE]);
        constants[i] = graph_make_constant(graph, values[i]);
    }
}

NodeId graph_defer_constant(Graph *graph) {
    Node node = node_init(NODE_PARAMETER);
    node.index = UINT32_MAX;
    reserve_node(graph);
    return append_node(graph, node, nullptr);
}

void graph_resolve_constant(Graph *graph, NodeId deferred, double value) {
    if (deferred == NAN_NODE)
        return;
    Node *node = &graph->nodes[deferred];
    node->kind = NODE_CONSTANT;
    node->constant = value;
}

size_t graph_get_node_count(const Graph *graph) {
    return graph->node_count;
}

const Node *graph_get_node(const Graph *graph, NodeId id) {
    return get_node(graph, id);
}

const NodeId *graph_get_operands(const Graph *graph, NodeId id) {
    return &graph->operands[get_node(graph, id)->first_operand];
}

size_t graph_get_bytes(const Graph *graph) {
    size_t node_bytes = graph->node_count * sizeof(Node) + graph->operand_count * sizeof(NodeId);
    return MAX(node_bytes, graph->cost * BYTES_PER_COST) +
           graph->bucket_count * 3 / 2 * sizeof(NodeId);
}

bool graph_is_constant(const Graph *graph, NodeId id, double *value) {
    const Node *node = get_node(graph, id);
    if (node->kind == NODE_CONSTANT && value)
        *value = node->constant;
    return node->kind == NODE_CONSTANT;
}

bool graph_has_used_function(const Graph *graph) {
    return graph->has_used_function;
}
