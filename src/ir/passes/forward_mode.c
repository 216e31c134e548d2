// Forward-mode differentiation: a rewrite rule that makes each active node's tangent beside its
// copy.
#include "ir/passes/activity.h"
#include "ir/passes/array_loop.h"
#include "ir/passes/dataflow.h"
#include "ir/passes/derivative_rules.h"
#include "ir/rewriter.h"

typedef struct {
    Graph *graph;
    Rewriter *rewriter;
    const bool *is_active;
    NodeId
        *tangents; // of the active source nodes; after a loop, a carried value's is its final one
    NodeId direction;
    uint32_t parameter_count;
} ForwardSweep;

static NodeId get_tangent(const ForwardSweep *sweep, NodeId id) {
    LoopResult result;
    if (!sweep->is_active[id])
        return make_zeros(sweep->graph, graph_get_node(sweep->graph, id)->length);
    return sweep
        ->tangents[dataflow_get_loop_result(sweep->graph, id, &result) ? result.carried : id];
}

// Returns the tangent of operand `index` of source node `id`.
static NodeId get_operand_tangent(const ForwardSweep *sweep, NodeId id, size_t index) {
    return get_tangent(sweep, graph_get_operands(sweep->graph, id)[index]);
}

static void differentiate_loop(ForwardSweep *sweep, NodeId id) {
    Graph *graph = sweep->graph;
    LoopId source = graph_get_node(graph, id)->index;
    g_autoptr(GArray) active = g_array_new(false, false, sizeof(NodeId));
    LoopId loop = rewriter_begin_loop(sweep->rewriter, id);
    for (uint32_t i = 0; i < graph_get_loop(graph, source)->carried_count; i++) {
        NodeId carried = graph_get_carried(graph, source, i);
        if (!sweep->is_active[carried])
            continue;
        g_array_append_val(active, carried);
        sweep->tangents[carried] =
            graph_make_carried(graph, loop, get_operand_tangent(sweep, carried, 0));
    }
    rewriter_rewrite_body(sweep->rewriter, source);
    const NodeId *carried = (const NodeId *)active->data;
    for (size_t i = 0; i < active->len; i++)
        graph_set_next(graph, sweep->tangents[carried[i]],
                       get_tangent(sweep, graph_get_next(graph, carried[i])));
    rewriter_end_loop(sweep->rewriter, id, loop);
    for (size_t i = 0; i < active->len; i++)
        sweep->tangents[carried[i]] = graph_make_final(graph, sweep->tangents[carried[i]]);
}

// Returns the tangent of the sorted array: the operand's tangent in the same permutation.
static NodeId differentiate_sort(Graph *graph, NodeId array, NodeId tangent, uint32_t length) {
    NodeId permutation = graph_make_sort(graph, array, true);
    ArrayLoop loop = array_loop_begin(graph, graph_make_scratch_array(graph, length), length);
    NodeId element =
        graph_make_read(graph, tangent, graph_make_read(graph, permutation, loop.counter));
    return array_loop_end(graph, loop, make_store(graph, loop.array, loop.counter, element));
}

// Returns the `length` elements of `array` from `first`, or that one element if `length` is 0.
static NodeId make_slice(Graph *graph, NodeId array, uint32_t first, uint32_t length) {
    if (length == 0)
        return graph_make_read(graph, array, make_constant(graph, first));
    ArrayLoop loop = array_loop_begin(graph, graph_make_scratch_array(graph, length), length);
    NodeId element = graph_make_read(graph, array, make_shifted(graph, first, loop.counter));
    return array_loop_end(graph, loop, make_store(graph, loop.array, loop.counter, element));
}

// Returns the tangent of the active source node `id`, whose copy is `value`.
static NodeId make_tangent(const ForwardSweep *sweep, NodeId id, NodeId value) {
    Graph *graph = sweep->graph;
    const Node node = *graph_get_node(graph, id);
    g_autofree NodeId *operands = g_new0(NodeId, node.operand_count + 1);
    g_autofree NodeId *tangents = g_new0(NodeId, node.operand_count + 1);
    rewriter_get_operands(sweep->rewriter, id, operands);
    for (size_t i = 0; i < node.operand_count; i++)
        tangents[i] = get_operand_tangent(sweep, id, i);

    switch ((NodeKind)node.kind) {
    case NODE_PARAMETER:
        return make_slice(graph, sweep->direction, node.index, node.length);
    case NODE_COORDINATE: {
        NodeId offset = node.operand_count ? operands[0] : make_constant(graph, 0);
        return graph_make_read(
            graph, sweep->direction,
            make_shifted(graph, (double)sweep->parameter_count + node.coordinate, offset));
    }
    case NODE_OPERATION:
    case NODE_FUNCTION:
    case NODE_REQUIRE: {
        NodeId sum = make_constant(graph, 0);
        for (unsigned i = 0; i < node.operand_count; i++) {
            if (node_has_partial(&node, i) && !is_constant_equal(graph, tangents[i], 0))
                sum = make_sum(graph, sum,
                               apply_partial(graph, &node, operands, value, i, tangents[i]));
        }
        return sum;
    }
    case NODE_DOT:
        graph_make_constants(graph, node.weights, node.operand_count, operands);
        return graph_make_dot(graph, operands, tangents, node.operand_count);
    case NODE_ARRAY:
        return node.operand_count == 1 ? graph_make_filled_array(graph, tangents[0], node.length)
                                       : graph_make_array(graph, tangents, node.length);
    case NODE_READ:
        return graph_make_read(graph, tangents[0], operands[1]);
    case NODE_WRITE:
        return graph_make_write(graph, tangents[WRITE_ARRAY], operands[WRITE_INDEX],
                                tangents[WRITE_VALUE], operands[WRITE_GUARD]);
    case NODE_SORT:
        return differentiate_sort(graph, operands[0], tangents[0], node.length);
    case NODE_CONSTANT: // these are never active, or belong to differentiate_loop
    case NODE_DATA:
    case NODE_SEARCH:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_LOOP:
    case NODE_CALL:
    case NODE_RESULT:
        break;
    }
    g_assert_not_reached();
}

static NodeId differentiate_node(Rewriter *rewriter, NodeId id, void *context) {
    ForwardSweep *sweep = context;
    if (graph_get_node(sweep->graph, id)->kind == NODE_LOOP) {
        differentiate_loop(sweep, id);
        return NAN_NODE;
    }
    NodeId value = rewriter_copy_node(rewriter, id);
    if (sweep->is_active[id])
        sweep->tangents[id] = make_tangent(sweep, id, value);
    return value;
}

bool graph_differentiate_forward(Graph *graph, NodeId *roots, size_t root_count,
                                 const DerivativeVariables *variables, NodeId direction,
                                 NodeId *derivatives, Error *error) {
    g_autofree bool *is_active =
        graph_find_active_nodes(graph, roots, root_count, variables, error);
    if (!is_active)
        return false;
    g_autofree NodeId *tangents = g_new0(NodeId, graph_get_node_count(graph));
    ForwardSweep sweep = {graph,    nullptr,   is_active,
                          tangents, direction, variables->parameter_count};
    g_autoptr(Rewriter) rewriter =
        rewriter_new(graph, roots, root_count, graph, differentiate_node, &sweep);
    sweep.rewriter = rewriter;
    rewriter_rewrite_body(rewriter, NO_LOOP);
    for (size_t k = 0; k < root_count; k++) {
        derivatives[k] = get_tangent(&sweep, roots[k]);
        roots[k] = rewriter_get_replacement(rewriter, roots[k]);
    }
    return graph_check_derivative_size(graph, error);
}
