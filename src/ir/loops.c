// Builds and inspects loop regions, and the simulator calls that are pinned inside them.
#include <string.h>

#include "ir/internal.h"

LoopId graph_begin_loop(Graph *graph, uint32_t trip_count) {
    g_assert(trip_count > 0);
    LoopRecord record = {.loop.trip_count = trip_count, .enclosing = graph->open_loop};
    LoopId loop = graph->open_loop = graph->loops->len;
    g_array_append_val(graph->loops, record);
    Node counter = node_init(NODE_COUNTER);
    counter.loop = loop;
    get_loop_record(graph, loop)->loop.counter = graph_insert(graph, counter, nullptr, 0);
    return loop;
}

NodeId graph_make_carried(Graph *graph, LoopId loop, NodeId initial) {
    LoopRecord *record = get_loop_record(graph, loop);
    g_assert(get_node(graph, initial)->loop < loop);
    Node node = node_init(NODE_CARRIED);
    node.loop = loop;
    node.length = get_node(graph, initial)->length;
    node.index = record->loop.carried_count;
    NodeId carried = graph_insert(graph, node, &initial, 1);
    if (carried == NAN_NODE)
        return NAN_NODE;
    if (!record->carried)
        record->carried = g_array_new(false, false, sizeof(CarriedValue));
    g_array_append_val(record->carried, ((CarriedValue){carried, carried}));
    record->loop.carried_count++;
    return carried;
}

static CarriedValue *get_carried_value(const Graph *graph, LoopId loop, uint32_t index) {
    return &g_array_index(get_loop_record(graph, loop)->carried, CarriedValue, index);
}

void graph_set_next(Graph *graph, NodeId carried, NodeId next) {
    if (graph_is_exhausted(graph))
        return;
    const Node *node = get_node(graph, carried);
    g_assert(node->kind == NODE_CARRIED && node->length == get_node(graph, next)->length);
    get_carried_value(graph, node->loop, node->index)->next = next;
}

void graph_end_loop(Graph *graph, LoopId loop, NodeId guard, NodeId exit) {
    g_assert(loop == graph->open_loop && get_node(graph, guard)->loop < loop);
    LoopRecord *record = get_loop_record(graph, loop);
    size_t operand_count = LOOP_FIRST_CARRIED + 2 * (size_t)record->loop.carried_count;
    g_autofree NodeId *operands = g_new(NodeId, operand_count);
    operands[LOOP_GUARD] = guard;
    operands[LOOP_EXIT] = exit;
    if (record->carried)
        memcpy(operands + LOOP_FIRST_CARRIED, record->carried->data,
               record->carried->len * sizeof(CarriedValue));
    for (size_t i = 0; i < operand_count; i++) {
        g_assert(get_node(graph, operands[i])->loop <= loop);
        graph_add_loop_dependency(graph, loop, get_node(graph, operands[i])->loop);
    }
    Node node = node_init(NODE_LOOP);
    node.loop = record->loop.parent;
    node.index = loop;
    record->loop.node = graph_insert(graph, node, operands, operand_count);
    graph->open_loop = record->enclosing;
}

static NodeId make_result(Graph *graph, NodeId producer, uint32_t index, uint32_t length) {
    Node node = node_init(NODE_RESULT);
    node.index = index;
    node.length = length;
    return graph_insert(graph, node, &producer, 1);
}

NodeId graph_make_final(Graph *graph, NodeId carried) {
    if (graph_is_exhausted(graph))
        return NAN_NODE;
    const Node *node = get_node(graph, carried);
    NodeId loop_node = graph_get_loop(graph, node->loop)->node;
    g_assert(node->kind == NODE_CARRIED && loop_node != NAN_NODE);
    double guard;
    if (graph_is_constant(graph, graph_get_operands(graph, loop_node)[LOOP_GUARD], &guard) &&
        guard == 0)
        return graph_get_operands(graph, carried)[0];
    return make_result(graph, loop_node, node->index, node->length);
}

void graph_make_call(Graph *graph, uint32_t simulator, NodeId guard, const NodeId *inputs,
                     size_t input_count, NodeId *results, size_t result_count) {
    for (LoopId loop = graph->open_loop; loop != NO_LOOP;) {
        LoopId enclosing = get_loop_record(graph, loop)->enclosing;
        graph_add_loop_dependency(graph, loop, enclosing);
        loop = enclosing;
    }
    g_autofree NodeId *operands = g_new(NodeId, input_count + 1);
    operands[0] = guard;
    for (size_t i = 0; i < input_count; i++)
        operands[i + 1] = inputs[i];
    Node node = {
        .kind = NODE_CALL, .loop = graph->open_loop, .call = {simulator, (uint32_t)result_count}};
    NodeId call = graph_insert(graph, node, operands, input_count + 1);
    for (uint32_t i = 0; i < result_count; i++)
        results[i] = make_result(graph, call, i, 0);
}

size_t graph_get_loop_count(const Graph *graph) {
    return graph->loops->len;
}

const Loop *graph_get_loop(const Graph *graph, LoopId loop) {
    return &get_loop_record(graph, loop)->loop;
}

bool graph_is_loop_masked(const Graph *graph, LoopId loop) {
    const NodeId *operands = graph_get_operands(graph, graph_get_loop(graph, loop)->node);
    double guard, exit;
    return !graph_is_constant(graph, operands[LOOP_GUARD], &guard) || guard == 0 || isnan(guard) ||
           !graph_is_constant(graph, operands[LOOP_EXIT], &exit) || exit != 0;
}

NodeId graph_get_carried(const Graph *graph, LoopId loop, uint32_t index) {
    return get_carried_value(graph, loop, index)->carried;
}

NodeId graph_get_next(const Graph *graph, NodeId carried) {
    const Node *node = get_node(graph, carried);
    return get_carried_value(graph, node->loop, node->index)->next;
}
