// Reverse-mode differentiation. A copy of the graph records a tape: every scalar inside a loop that
// is not cheap to recompute. The reverse sweep then visits the nodes and the iterations backward,
// reads their values from the tape, and propagates adjoints. Only the records that it reads stay
// live. Arrays are never recorded, because reading and writing them is linear.
#include "ir/passes/activity.h"
#include "ir/passes/adjoints.h"
#include "ir/passes/array_loop.h"
#include "ir/passes/dataflow.h"
#include "ir/passes/derivative_rules.h"
#include "ir/passes/recording.h"

typedef struct {
    Graph *graph;
    const bool *is_active;
    Recording *recording;
    Rewriter *rewriter; // maps a source node to its value in the iteration that is being reversed
    Adjoints *adjoints;
    NodeId variables; // an inactive array node, whose adjoint is the gradient
    uint32_t parameter_count;
} ReverseSweep;

// An operation up to this cost is cheaper to recompute than to write to the tape and read back.
enum { MAX_RECOMPUTED_PICOSECONDS = 100 };

static bool is_recomputed(const Node *node) {
    return node->is_uniform ||
           ((node->kind == NODE_OPERATION || node->kind == NODE_REQUIRE) &&
            operations[node->operation].picoseconds <= MAX_RECOMPUTED_PICOSECONDS);
}

static NodeId select_tape_value(Rewriter *rewriter, NodeId id, void *context) {
    ReverseSweep *sweep = context;
    const Node node = *graph_get_node(sweep->graph, id);
    if (node.kind == NODE_SORT && sweep->is_active[id]) {
        NodeId array;
        rewriter_get_operands(rewriter, id, &array);
        return graph_make_sort(sweep->graph, array, true);
    }
    bool has_scalar_value = node.length == 0 && node.kind != NODE_CALL;
    return has_scalar_value && !is_recomputed(&node) ? rewriter_get_replacement(rewriter, id)
                                                     : NAN_NODE;
}

// Returns the scalar that was recorded for source node `id` in `iteration`.
static NodeId read_record(const ReverseSweep *sweep, NodeId id, NodeId iteration) {
    NodeId record = recording_get_record(sweep->recording, id);
    return graph_get_node(sweep->graph, id)->loop == NO_LOOP
               ? record
               : graph_make_read(sweep->graph, record, iteration);
}

// Maps the scalars of the source `loop` to their values where its counter is `counter`. `iteration`
// is the number of that iteration within the nest.
static void restore_values(ReverseSweep *sweep, LoopId loop, NodeId counter, NodeId iteration) {
    NodeList nodes = regions_get_nodes(rewriter_get_regions(sweep->rewriter), loop);
    for (size_t i = 0; i < nodes.count; i++) {
        NodeId id = nodes.items[i];
        const Node node = *graph_get_node(sweep->graph, id);
        if (node.length > 0 || node.kind == NODE_LOOP || node.kind == NODE_CALL)
            continue;
        NodeId value = node.kind == NODE_COUNTER ? counter
                       : is_recomputed(&node)    ? rewriter_copy_node(sweep->rewriter, id)
                                                 : read_record(sweep, id, iteration);
        rewriter_set_replacement(sweep->rewriter, id, value);
    }
}

static void add_if_active(ReverseSweep *sweep, NodeId node, NodeId contribution) {
    if (sweep->is_active[node])
        adjoints_add(sweep->adjoints, node, contribution);
}

// Returns the sum of the `length` elements of `array`.
static NodeId sum_elements(Graph *graph, NodeId array, uint32_t length) {
    ArrayLoop loop = array_loop_begin(graph, make_constant(graph, 0), length);
    NodeId element = graph_make_read(graph, array, loop.counter);
    return array_loop_end(graph, loop, make_sum(graph, loop.array, element));
}

// Returns the adjoint of the operand of the sort `id`: its own `adjoint` in the inverse
// permutation.
static NodeId reverse_sort(ReverseSweep *sweep, NodeId id, NodeId adjoint, NodeId iteration) {
    Graph *graph = sweep->graph;
    uint32_t length = graph_get_node(graph, id)->length;
    ArrayLoop loop = array_loop_begin(graph, make_zeros(graph, length), length);
    NodeId position = make_sum(graph, make_scaled(graph, length, iteration), loop.counter);
    NodeId index = graph_make_read(graph, recording_get_record(sweep->recording, id), position);
    NodeId element = graph_make_read(graph, adjoint, loop.counter);
    return array_loop_end(graph, loop,
                          graph_make_write(graph, loop.array, index, element, element));
}

// Adds the `adjoint` of the scalar or array `parameter` to the gradient.
static void reverse_parameter(ReverseSweep *sweep, const Node *parameter, NodeId adjoint) {
    Graph *graph = sweep->graph;
    if (parameter->length == 0) {
        adjoints_add_element(sweep->adjoints, sweep->variables,
                             make_constant(graph, parameter->index), adjoint);
        return;
    }
    LoopId loop = graph_begin_loop(graph, parameter->length);
    NodeId counter = graph_get_loop(graph, loop)->counter;
    adjoints_begin_loop(sweep->adjoints, NO_LOOP, loop);
    adjoints_add_element(sweep->adjoints, sweep->variables,
                         make_shifted(graph, parameter->index, counter),
                         graph_make_read(graph, adjoint, counter));
    adjoints_end_loop(sweep->adjoints, make_constant(graph, 1), make_constant(graph, 0));
}

// Propagates the `adjoint` of source node `id` to its operands.
static void reverse_node(ReverseSweep *sweep, NodeId id, NodeId adjoint, NodeId iteration) {
    Graph *graph = sweep->graph;
    const Node node = *graph_get_node(graph, id);
    g_autofree NodeId *sources =
        g_memdup2(graph_get_operands(graph, id), node.operand_count * sizeof(NodeId));
    g_autofree NodeId *values = g_new0(NodeId, node.operand_count + 1);
    rewriter_get_operands(sweep->rewriter, id, values);
    graph_set_line(graph, node.line);
    NodeId zero = make_constant(graph, 0);

    switch ((NodeKind)node.kind) {
    case NODE_PARAMETER:
        reverse_parameter(sweep, &node, adjoint);
        break;
    case NODE_COORDINATE: {
        NodeId index = make_shifted(graph, (double)sweep->parameter_count + node.coordinate,
                                    node.operand_count ? values[0] : zero);
        adjoints_add_element(sweep->adjoints, sweep->variables, index, adjoint);
        break;
    }
    case NODE_OPERATION:
    case NODE_FUNCTION:
    case NODE_REQUIRE:
        for (unsigned i = 0; i < node.operand_count; i++) {
            NodeId value = rewriter_get_replacement(sweep->rewriter, id);
            if (sweep->is_active[sources[i]] && node_has_partial(&node, i))
                adjoints_add(sweep->adjoints, sources[i],
                             apply_partial(graph, &node, values, value, i, adjoint));
        }
        break;
    case NODE_DOT:
        for (size_t i = 0; i < node.operand_count; i++) {
            if (sweep->is_active[sources[i]])
                adjoints_add_weighted(sweep->adjoints, sources[i], node.weights[i], adjoint);
        }
        break;
    case NODE_ARRAY:
        if (node.operand_count < node.length) {
            adjoints_add(sweep->adjoints, sources[0], sum_elements(graph, adjoint, node.length));
            break;
        }
        for (uint32_t i = 0; i < node.length; i++)
            add_if_active(sweep, sources[i],
                          graph_make_read(graph, adjoint, make_constant(graph, i)));
        break;
    case NODE_READ:
        adjoints_add_element(sweep->adjoints, sources[0], values[1], adjoint);
        break;
    case NODE_WRITE: {
        NodeId index = values[WRITE_INDEX], guard = values[WRITE_GUARD];
        add_if_active(sweep, sources[WRITE_VALUE],
                      make_where(graph, guard, graph_make_read(graph, adjoint, index), zero));
        add_if_active(sweep, sources[WRITE_ARRAY],
                      graph_make_write(graph, adjoint, index, zero, guard));
        break;
    }
    case NODE_SORT:
        adjoints_add(sweep->adjoints, sources[0], reverse_sort(sweep, id, adjoint, iteration));
        break;
    case NODE_CONSTANT: // these have no adjoint to propagate, or belong to reverse_loop
    case NODE_DATA:
    case NODE_SEARCH:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_LOOP:
    case NODE_CALL:
    case NODE_RESULT:
        break;
    }
}

static void reverse_region(ReverseSweep *sweep, LoopId loop, NodeId iteration);

// Runs the source loop `id` backward, within `outer_iteration` of the enclosing nest. Each lane
// reverses as many iterations as it executed. results[i] is the NODE_RESULT of carried value i.
static void reverse_loop(ReverseSweep *sweep, NodeId id, NodeId outer_iteration,
                         const NodeId *results) {
    Graph *graph = sweep->graph;
    LoopId source = graph_get_node(graph, id)->index;
    const Loop info = *graph_get_loop(graph, source);
    bool has_fixed_count = is_constant_equal(graph, graph_get_operands(graph, id)[LOOP_GUARD], 1) &&
                           is_constant_equal(graph, graph_get_operands(graph, id)[LOOP_EXIT], 0);
    NodeId zero = make_constant(graph, 0);
    NodeId count = has_fixed_count ? make_constant(graph, info.trip_count)
                                   : read_record(sweep, id, outer_iteration);

    LoopId loop = graph_begin_loop(graph, info.trip_count);
    g_autofree NodeId *carried_adjoints = g_new0(NodeId, info.carried_count + 1);
    for (uint32_t i = 0; i < info.carried_count; i++) {
        NodeId carried = graph_get_carried(graph, source, i);
        if (!sweep->is_active[carried])
            continue;
        NodeId initial = results[i] == NAN_NODE
                             ? make_zeros(graph, graph_get_node(graph, carried)->length)
                             : adjoints_take(sweep->adjoints, results[i]);
        carried_adjoints[i] = graph_make_carried(graph, loop, initial);
    }
    NodeId counter = make_difference(graph, make_shifted(graph, -1, count),
                                     graph_get_loop(graph, loop)->counter);
    NodeId iteration =
        make_sum(graph, make_scaled(graph, info.trip_count, outer_iteration), counter);
    restore_values(sweep, source, counter, iteration);

    adjoints_begin_loop(sweep->adjoints, source, loop);
    for (uint32_t i = 0; i < info.carried_count; i++) {
        if (carried_adjoints[i] != NAN_NODE)
            add_if_active(sweep, graph_get_next(graph, graph_get_carried(graph, source, i)),
                          carried_adjoints[i]);
    }
    reverse_region(sweep, source, iteration);
    for (uint32_t i = 0; i < info.carried_count; i++) {
        if (carried_adjoints[i] != NAN_NODE)
            graph_set_next(graph, carried_adjoints[i],
                           adjoints_take(sweep->adjoints, graph_get_carried(graph, source, i)));
    }
    adjoints_end_loop(sweep->adjoints, make_less(graph, zero, count),
                      has_fixed_count ? zero : make_less_equal(graph, counter, zero));

    for (uint32_t i = 0; i < info.carried_count; i++) {
        if (carried_adjoints[i] != NAN_NODE)
            add_if_active(sweep, graph_get_operands(graph, graph_get_carried(graph, source, i))[0],
                          graph_make_final(graph, carried_adjoints[i]));
    }
}

// Visits the nodes of the source `loop` backward, in `iteration` of the nest.
static void reverse_region(ReverseSweep *sweep, LoopId loop, NodeId iteration) {
    Graph *graph = sweep->graph;
    NodeList nodes = regions_get_nodes(rewriter_get_regions(sweep->rewriter), loop);
    // From a NODE_LOOP to the array of its results that have an adjoint.
    g_autoptr(GHashTable) results_by_loop =
        g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    for (size_t i = nodes.count; i-- > 0 && !graph_is_exhausted(graph);) {
        NodeId id = nodes.items[i];
        const Node node = *graph_get_node(graph, id);
        NodeId producer = node.kind == NODE_RESULT ? graph_get_operands(graph, id)[0] : id;
        NodeId *results = g_hash_table_lookup(results_by_loop, GUINT_TO_POINTER(producer));
        if (node.kind == NODE_LOOP && results)
            reverse_loop(sweep, id, iteration, results);
        if (!adjoints_is_nonzero(sweep->adjoints, id) || node.kind == NODE_CARRIED ||
            id == sweep->variables)
            continue;
        if (node.kind != NODE_RESULT) {
            reverse_node(sweep, id, adjoints_take(sweep->adjoints, id), iteration);
            continue;
        }
        if (!results) {
            LoopId inner = graph_get_node(graph, producer)->index;
            results = g_new0(NodeId, graph_get_loop(graph, inner)->carried_count);
            g_hash_table_insert(results_by_loop, GUINT_TO_POINTER(producer), results);
        }
        results[node.index] = id;
    }
}

bool graph_differentiate_reverse(Graph *graph, NodeId *root, const DerivativeVariables *variables,
                                 NodeId *gradient, Error *error) {
    NodeId zeros = make_zeros(graph, (size_t)variables->parameter_count + variables->dimension);
    g_autofree bool *is_active = graph_find_active_nodes(graph, root, 1, variables, error);
    if (!is_active)
        return false;
    g_autoptr(Adjoints) adjoints = adjoints_new(graph);
    ReverseSweep sweep = {graph, is_active, .adjoints = adjoints, .variables = zeros,
                          .parameter_count = variables->parameter_count};
    g_autoptr(Recording) recording =
        recording_new(graph, root, 1, SKIPPED_ITERATION_UNSPECIFIED, select_tape_value, &sweep);
    sweep.recording = recording;
    sweep.rewriter = recording_get_rewriter(recording);

    add_if_active(&sweep, *root, make_constant(graph, 1));
    reverse_region(&sweep, NO_LOOP, make_constant(graph, 0));
    *root = rewriter_get_replacement(sweep.rewriter, *root);
    *gradient = adjoints_take(adjoints, zeros);
    return graph_check_derivative_size(graph, error);
}
