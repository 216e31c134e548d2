// Index arithmetic, and loops over indexes.
#include "ir/index_loop.h"

#include "ir/algebra.h"

ElementIndex index_from_node(const Graph *graph, NodeId node) {
    double constant;
    if (!graph_is_constant(graph, node, &constant))
        return (ElementIndex){node, 0};
    return index_from_size(constant > 0 ? (size_t)constant : 0); // NaN in an exhausted graph
}

ElementIndex index_multiply_add(Graph *graph, ElementIndex base, int64_t factor,
                                ElementIndex index) {
    base.offset += factor * index.offset;
    if (factor == 0 || index_is_constant(index))
        return base;
    NodeId term = make_scaled(graph, (double)factor, index.node);
    base.node = index_is_constant(base) ? term : make_sum(graph, base.node, term);
    return base;
}

NodeId index_to_node(Graph *graph, ElementIndex index) {
    return index_is_constant(index) ? make_constant(graph, (double)index.offset)
                                    : make_shifted(graph, (double)index.offset, index.node);
}

IndexLoop index_loop_init(ElementIndex start, size_t stop, bool is_region, LoopState state) {
    bool is_short = index_is_constant(start) && (size_t)start.offset + 1 >= stop;
    return (IndexLoop){
        .start = start, .stop = stop, .is_region = is_region && !is_short, .state = state};
}

static void begin_region(Graph *graph, IndexLoop *loop) {
    size_t skipped_count = index_is_constant(loop->start) ? (size_t)loop->start.offset : 0;
    loop->id = graph_begin_loop(graph, (uint32_t)(loop->stop - skipped_count));
    ElementIndex counter = {graph_get_loop(graph, loop->id)->counter, 0};
    loop->index = index_multiply_add(graph, loop->start, 1, counter);
    for (size_t i = 0; i < MAX_LOOP_STATE_COUNT && loop->state.nodes[i]; i++) {
        NodeId *node = loop->state.nodes[i];
        loop->carried[i] =
            *node == NAN_NODE ? NAN_NODE : graph_make_carried(graph, loop->id, *node);
        *node = loop->carried[i];
    }
}

static void end_region(Graph *graph, IndexLoop *loop) {
    NodeId guard = make_constant(graph, 1), exit = make_constant(graph, 0);
    if (!index_is_constant(loop->start)) {
        NodeId last = make_constant(graph, (double)loop->stop - 1);
        guard = make_less_equal(graph, index_to_node(graph, loop->start), last);
        exit = make_less_equal(graph, last, index_to_node(graph, loop->index));
    }
    for (size_t i = 0; i < MAX_LOOP_STATE_COUNT && loop->state.nodes[i]; i++) {
        if (loop->carried[i] != NAN_NODE)
            graph_set_next(graph, loop->carried[i], *loop->state.nodes[i]);
    }
    graph_end_loop(graph, loop->id, guard, exit);
    for (size_t i = 0; i < MAX_LOOP_STATE_COUNT && loop->state.nodes[i]; i++) {
        if (loop->carried[i] != NAN_NODE)
            *loop->state.nodes[i] = graph_make_final(graph, loop->carried[i]);
    }
}

bool index_loop_advance(Graph *graph, IndexLoop *loop) {
    size_t iteration = loop->iteration_count++;
    if (loop->is_region) {
        (iteration == 0 ? begin_region : end_region)(graph, loop);
        return iteration == 0;
    }
    loop->is_first = iteration == 0;
    loop->index = index_from_size((size_t)loop->start.offset + iteration);
    return (size_t)loop->index.offset < loop->stop && !graph_is_exhausted(graph);
}
