// Chooses unroll factors, and unrolls loops.
#include "ir/passes/unroll.h"

// Sizes are counted in operands of live nodes.
enum {
    MAX_FULLY_UNROLLED_SIZE = 1024,
    MAX_UNROLLED_BODY_SIZE = 512,
    MAX_UNROLL_FACTOR = 8,
    MAX_TOTAL_GROWTH = 1 << 16,
};

// Returns the factor for `loop`, whose body has `size` once its inner loops are unrolled.
static uint32_t choose_factor(const Loop *loop, uint64_t size, bool has_inner_loop) {
    if (loop->trip_count * size <= MAX_FULLY_UNROLLED_SIZE)
        return loop->trip_count;
    uint32_t factor = has_inner_loop ? 1 : MAX_UNROLL_FACTOR;
    while (factor > 1 && (factor * size > MAX_UNROLLED_BODY_SIZE || factor > loop->trip_count))
        factor /= 2;
    return factor;
}

uint32_t *unroll_choose_factors(const Graph *graph, const Regions *regions) {
    size_t loop_count = graph_get_loop_count(graph);
    uint32_t *factors = g_new(uint32_t, loop_count);
    g_autofree uint64_t *sizes = g_new0(uint64_t, loop_count);
    g_autofree bool *has_inner_loop = g_new0(bool, loop_count);
    uint64_t total_growth = 0;
    for (LoopId id = (LoopId)loop_count; id-- > 0;) { // inner loops come first
        const Loop *loop = graph_get_loop(graph, id);
        factors[id] = 1;
        if (id == NO_LOOP || !regions_is_live(regions, loop->node))
            continue;
        NodeList nodes = regions_get_nodes(regions, id);
        for (size_t i = 0; i < nodes.count; i++)
            sizes[id] += MAX(graph_get_node(graph, nodes.items[i])->operand_count, 1);
        bool is_counted = !graph_is_loop_masked(graph, id);
        uint32_t factor =
            is_counted ? choose_factor(loop, MAX(sizes[id], 1), has_inner_loop[id]) : 1;
        uint64_t growth = (factor - 1 + loop->trip_count % factor) * sizes[id];
        if (total_growth + growth <= MAX_TOTAL_GROWTH) {
            factors[id] = factor;
            total_growth += growth;
            sizes[id] += growth;
        }
        sizes[loop->parent] += sizes[id];
        has_inner_loop[loop->parent] |=
            has_inner_loop[id] || !is_counted || factors[id] < loop->trip_count;
    }
    return factors;
}

// The live carried values of the loop that is being unrolled.
typedef struct {
    Rewriter *rewriter;
    LoopId loop;
    size_t count;
    NodeId *carried; // in the source
    NodeId *values;  // in the target, after the iterations so far
} UnrollState;

static void map_carried_values(const UnrollState *state) {
    for (size_t k = 0; k < state->count; k++)
        rewriter_set_replacement(state->rewriter, state->carried[k], state->values[k]);
}

static void append_iteration(const UnrollState *state, NodeId counter) {
    const Graph *source = rewriter_get_source(state->rewriter);
    rewriter_set_replacement(state->rewriter, graph_get_loop(source, state->loop)->counter,
                             counter);
    map_carried_values(state);
    rewriter_rewrite_body(state->rewriter, state->loop);
    for (size_t k = 0; k < state->count; k++)
        state->values[k] =
            rewriter_get_replacement(state->rewriter, graph_get_next(source, state->carried[k]));
}

// Appends a loop of `group_count` iterations, each of which is `factor` of the source's.
static void append_grouped_loop(const UnrollState *state, uint32_t group_count, uint32_t factor) {
    Graph *target = rewriter_get_target(state->rewriter);
    g_autofree NodeId *carried = g_new(NodeId, state->count);
    LoopId loop = graph_begin_loop(target, group_count);
    for (size_t k = 0; k < state->count; k++)
        state->values[k] = carried[k] = graph_make_carried(target, loop, state->values[k]);
    NodeId stride = graph_make_constant(target, factor);
    NodeId first =
        graph_make_binary(target, OP_MULTIPLY, stride, graph_get_loop(target, loop)->counter);
    for (uint32_t i = 0; i < factor; i++)
        append_iteration(state,
                         graph_make_binary(target, OP_ADD, first, graph_make_constant(target, i)));
    for (size_t k = 0; k < state->count; k++)
        graph_set_next(target, carried[k], state->values[k]);
    NodeId guard = graph_make_constant(target, 1);
    graph_end_loop(target, loop, guard, graph_make_constant(target, 0));
    for (size_t k = 0; k < state->count; k++)
        state->values[k] = graph_make_final(target, carried[k]);
}

void unroll_loop(Rewriter *rewriter, NodeId id, uint32_t factor) {
    const Graph *source = rewriter_get_source(rewriter);
    LoopId loop_id = graph_get_node(source, id)->index;
    const Loop loop = *graph_get_loop(source, loop_id);
    if (graph_is_loop_masked(source, loop_id) || (factor == 1 && loop.trip_count > 1)) {
        rewriter_copy_node(rewriter, id);
        return;
    }
    g_autofree NodeId *carried = g_new(NodeId, loop.carried_count);
    g_autofree NodeId *values = g_new(NodeId, loop.carried_count);
    size_t count = 0;
    for (uint32_t k = 0; k < loop.carried_count; k++) {
        carried[count] = graph_get_carried(source, loop_id, k);
        values[count] =
            rewriter_get_replacement(rewriter, graph_get_operands(source, carried[count])[0]);
        count += regions_is_live(rewriter_get_regions(rewriter), carried[count]);
    }
    UnrollState state = {rewriter, loop_id, count, carried, values};
    uint32_t group_count = loop.trip_count / factor > 1 ? loop.trip_count / factor : 0;
    if (group_count > 0)
        append_grouped_loop(&state, group_count, factor);
    for (uint32_t i = group_count * factor; i < loop.trip_count; i++)
        append_iteration(&state, graph_make_constant(rewriter_get_target(rewriter), i));
    map_carried_values(&state);
}
