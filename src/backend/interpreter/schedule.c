// The fewer values are live at once, the nearer the cache in which they stay. Two orders are tried:
// demand order, which suits whole-vector formulas, and source order, which suits recurrences.
#include "backend/interpreter/schedule.h"

#include <string.h>

#include "kernels/tiles/tiles.h"

enum {
    MAX_CACHED_VALUES = 6, // so many live values fit the L1 cache, so no other order is tried
    DRAW_GROUP_SIZE = MAX_QUANTILE_COLUMNS, // draws are hoisted in groups, for longer runs
    MAX_RUN_OPERANDS = 4096,                // read between two polls of the stop flag
};

// Measures of the expression tree under a node.
typedef struct {
    uint32_t width; // the Sethi-Ullman number: the values live at once, if none were shared
    uint32_t depth;
} TreeSize;

typedef struct {
    NodeId node;
    uint32_t next_predecessor;
} SearchFrame;

typedef struct {
    const Graph *graph;
    const Dependencies *dependencies;
    // Per node:
    SearchFrame *stack;
    TreeSize *sizes;
    NodeId *next_rows; // of a NODE_DOT: the next row of its matrix, or NAN_NODE
    bool *is_placed;
    uint32_t *scratch;
    NodeId *order;
    size_t placed_count; // the elements of `order`
} Scheduler;

bool is_computed_in_tiles(const Node *node) {
    static const bool has_tile_form[OPERATION_COUNT] = {
#define X(operation, forms) [operation] = true,
        TILE_OPERATIONS(X)
#undef X
    };
    return node->kind == NODE_DOT || node->kind == NODE_REQUIRE ||
           (node->kind == NODE_OPERATION && has_tile_form[node->operation]);
}

static bool is_larger(TreeSize a, TreeSize b) {
    return a.width != b.width ? a.width > b.width : a.depth > b.depth;
}

static void measure_trees(Scheduler *scheduler, NodeList nodes) {
    for (size_t k = 0; k < nodes.count; k++) {
        NodeList predecessors =
            dependencies_get_predecessors(scheduler->dependencies, nodes.items[k]);
        uint32_t widest = 0, second_widest = 0, depth = 0;
        for (size_t i = 0; i < predecessors.count; i++) {
            TreeSize size = scheduler->sizes[predecessors.items[i]];
            second_widest = MAX(second_widest, MIN(widest, size.width));
            widest = MAX(widest, size.width);
            depth = MAX(depth, size.depth + 1);
        }
        scheduler->sizes[nodes.items[k]] = (TreeSize){MAX(widest, second_widest + 1), depth};
    }
}

// Links each NODE_DOT to the next if its terms are a prefix of that one's. The two must have equal
// depth, so that neither depends on the other.
static void link_matrix_rows(Scheduler *scheduler, NodeList nodes) {
    const Graph *graph = scheduler->graph;
    NodeId previous = NAN_NODE;
    for (size_t k = 0; k < nodes.count; k++) {
        NodeId id = nodes.items[k];
        const Node *node = graph_get_node(graph, id);
        if (node->kind != NODE_DOT || node->is_uniform)
            continue;
        size_t length = graph_get_node(graph, previous)->operand_count;
        if (previous != NAN_NODE && length <= node->operand_count &&
            scheduler->sizes[previous].depth == scheduler->sizes[id].depth &&
            memcmp(graph_get_operands(graph, previous), graph_get_operands(graph, id),
                   length * sizeof id) == 0)
            scheduler->next_rows[previous] = id;
        previous = id;
    }
}

// Returns the unplaced predecessor of `id` to place next, or NAN_NODE. The largest goes first, so
// that the small ones are not live while it is computed.
static NodeId choose_predecessor(const Scheduler *scheduler, NodeId id, SearchFrame *frame) {
    NodeList candidates = dependencies_get_predecessors(scheduler->dependencies, id);
    while (frame->next_predecessor < candidates.count &&
           scheduler->is_placed[candidates.items[frame->next_predecessor]])
        frame->next_predecessor++;
    NodeId largest = NAN_NODE;
    size_t end = MIN(candidates.count, frame->next_predecessor + MAX_OPERANDS);
    for (size_t i = frame->next_predecessor; i < end; i++) {
        NodeId candidate = candidates.items[i];
        if (!scheduler->is_placed[candidate] &&
            (largest == NAN_NODE ||
             is_larger(scheduler->sizes[candidate], scheduler->sizes[largest])))
            largest = candidate;
    }
    return largest;
}

// Appends `root` to `order`, after all that must precede it. The rows of a matrix product are
// placed in groups, after the terms of the longest.
static void place_node(Scheduler *scheduler, NodeId root) {
    SearchFrame *stack = scheduler->stack;
    stack[0] = (SearchFrame){root, 0};
    for (size_t depth = !scheduler->is_placed[root]; depth > 0;) {
        SearchFrame *frame = &stack[depth - 1];
        NodeId rows[MAX_DOT_ROWS];
        size_t count = 0;
        for (NodeId id = frame->node; count < MAX_DOT_ROWS && !scheduler->is_placed[id];
             id = scheduler->next_rows[id])
            rows[count++] = id;
        NodeId predecessor =
            count ? choose_predecessor(scheduler, rows[count - 1], frame) : NAN_NODE;
        if (predecessor != NAN_NODE) {
            stack[depth++] = (SearchFrame){predecessor, 0};
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            scheduler->is_placed[rows[i]] = true;
            scheduler->order[scheduler->placed_count++] = rows[i];
        }
        depth--;
    }
}

// Returns whether computing `id` may release more values than it makes.
static bool has_several_inputs(const Scheduler *scheduler, NodeId id) {
    NodeList inputs = dependencies_get_inputs(scheduler->dependencies, id);
    for (size_t i = 1; i < inputs.count; i++) {
        if (inputs.items[i] != inputs.items[0])
            return true;
    }
    return false;
}

static GArray *order_region(Scheduler *scheduler, LoopId loop, bool follows_source) {
    NodeList nodes = regions_get_nodes(scheduler->dependencies->regions, loop);
    scheduler->placed_count = 0;
    for (size_t k = 0; k < nodes.count; k++) {
        const Node *node = graph_get_node(scheduler->graph, nodes.items[k]);
        scheduler->is_placed[nodes.items[k]] = node->is_uniform || node->kind == NODE_CARRIED;
    }
    for (size_t k = 0; follows_source && k < nodes.count; k++) {
        if (has_several_inputs(scheduler, nodes.items[k]))
            place_node(scheduler, nodes.items[k]);
    }
    const GArray *roots = scheduler->dependencies->roots[loop];
    for (size_t k = 0; k < roots->len; k++)
        place_node(scheduler, g_array_index(roots, NodeId, k));
    return g_array_append_vals(g_array_new(false, false, sizeof(NodeId)), scheduler->order,
                               (guint)scheduler->placed_count);
}

// Returns the greatest number of slots that are live at once in `order`, beyond the carried ones.
static int64_t count_peak_slots(const Scheduler *scheduler, LoopId loop, const GArray *order) {
    const Dependencies *dependencies = scheduler->dependencies;
    NodeList nodes = regions_get_nodes(dependencies->regions, loop);
    uint32_t *remaining_reads = scheduler->scratch;
    for (size_t k = 0; k < nodes.count; k++)
        remaining_reads[nodes.items[k]] = dependencies->nodes[nodes.items[k]].reader_count;
    int64_t live_count = 0, peak = 0;
    for (size_t k = 0; k < order->len; k++) {
        NodeId id = g_array_index(order, NodeId, k);
        NodeList inputs = dependencies_get_inputs(dependencies, id);
        for (size_t i = 0; i < inputs.count; i++) {
            if (--remaining_reads[inputs.items[i]] == 0)
                live_count -= MAX(graph_get_node(scheduler->graph, inputs.items[i])->length, 1);
        }
        live_count += MAX(graph_get_node(scheduler->graph, id)->length, 1);
        peak = MAX(peak, live_count);
    }
    return peak;
}

static GArray *choose_order(Scheduler *scheduler, LoopId loop) {
    g_autoptr(GArray) demand_order = order_region(scheduler, loop, false);
    int64_t peak = count_peak_slots(scheduler, loop, demand_order);
    if (peak <= MAX_CACHED_VALUES)
        return g_steal_pointer(&demand_order);
    g_autoptr(GArray) source_order = order_region(scheduler, loop, true);
    return count_peak_slots(scheduler, loop, source_order) < peak ? g_steal_pointer(&source_order)
                                                                  : g_steal_pointer(&demand_order);
}

// Moves draws to the start of their run. None is moved across a loop, in which it would be live.
static void hoist_draws(const Graph *graph, NodeId *order, size_t count) {
    size_t run_start = 0, group_size = 0;
    for (size_t k = 0; k < count; k++) {
        NodeId id = order[k];
        const Node *node = graph_get_node(graph, id);
        if (find_drawn_coordinate(graph, id) == NAN_NODE) {
            if (node->kind == NODE_LOOP)
                group_size = 0;
            if (group_size == 0 && !is_computed_in_tiles(node))
                run_start = k + 1;
        } else if (group_size < DRAW_GROUP_SIZE) {
            memmove(order + run_start + 1, order + run_start, (k - run_start) * sizeof *order);
            order[run_start++] = id;
            group_size++;
        } else {
            run_start = k + 1;
            group_size = 1;
        }
    }
}

static void divide_into_runs(const Scheduler *scheduler, LoopId loop, NodeList order,
                             NodePlacement *placements) {
    uint32_t *runs = scheduler->scratch; // per node; 0 if it is in none
    uint32_t run = 1;
    for (size_t k = 0, operand_count = 0, row_count = 1; k < order.count; k++) {
        NodeId id = order.items[k];
        const Node *node = graph_get_node(scheduler->graph, id);
        bool is_in_run = placements[id].is_local_to_run = is_computed_in_tiles(node);
        runs[id] = is_in_run ? run : 0;
        NodeList inputs = dependencies_get_inputs(scheduler->dependencies, id);
        for (size_t i = 0; i < inputs.count; i++)
            placements[inputs.items[i]].is_local_to_run &= runs[inputs.items[i]] == runs[id];
        operand_count += node->operand_count;
        if (row_count < MAX_DOT_ROWS && k + 1 < order.count &&
            order.items[k + 1] == scheduler->next_rows[id]) {
            placements[order.items[k + 1]].joins_dots = true;
            row_count++;
            continue;
        }
        row_count = 1;
        if (!is_in_run || operand_count >= MAX_RUN_OPERANDS) {
            placements[id].ends_run = true;
            operand_count = 0;
            run++;
        }
    }
    const GArray *roots = scheduler->dependencies->roots[loop];
    for (size_t k = 0; k < roots->len; k++)
        placements[g_array_index(roots, NodeId, k)].is_local_to_run = false;
}

Schedule schedule_new(const Dependencies *dependencies) {
    const Graph *graph = dependencies->graph;
    size_t node_count = graph_get_node_count(graph), loop_count = graph_get_loop_count(graph);
    g_autofree SearchFrame *stack = g_new(SearchFrame, node_count);
    g_autofree NodeId *placed_nodes = g_new(NodeId, node_count);
    g_autofree TreeSize *sizes = g_new(TreeSize, node_count);
    g_autofree NodeId *next_rows = g_new0(NodeId, node_count);
    g_autofree bool *is_placed = g_new(bool, node_count);
    g_autofree uint32_t *scratch = g_new(uint32_t, node_count);
    Scheduler scheduler = {graph,     dependencies, stack,        sizes, next_rows,
                           is_placed, scratch,      placed_nodes, 0};
    is_placed[NAN_NODE] = true;

    Schedule schedule = {g_array_sized_new(false, false, sizeof(NodeId), 1),
                         g_new0(size_t, loop_count + 1), g_new0(NodePlacement, node_count)};
    for (LoopId loop = 0; loop < loop_count; loop++) {
        NodeList nodes = regions_get_nodes(dependencies->regions, loop);
        measure_trees(&scheduler, nodes);
        link_matrix_rows(&scheduler, nodes);
        g_autoptr(GArray) order = choose_order(&scheduler, loop);
        hoist_draws(graph, (void *)order->data, order->len);
        g_array_append_vals(schedule.order, order->data, order->len);
        schedule.region_offsets[loop + 1] = schedule.order->len;
        divide_into_runs(&scheduler, loop, schedule_get_order(&schedule, loop),
                         schedule.placements);
    }
    return schedule;
}

void schedule_clear(Schedule *schedule) {
    g_array_unref(schedule->order);
    g_free(schedule->region_offsets);
    g_free(schedule->placements);
}
