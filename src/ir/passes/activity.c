// Activity analysis, as a dataflow analysis.
#include "ir/passes/activity.h"

#include "ir/passes/dataflow.h"
#include "ir/passes/derivative_rules.h"

// Returns whether a change in operand `index` of `node` can change its value continuously.
static bool transmits_change(const Node *node, unsigned index) {
    switch ((NodeKind)node->kind) {
    case NODE_OPERATION:
    case NODE_FUNCTION:
    case NODE_REQUIRE:
        return node_has_partial(node, index);
    case NODE_DOT:
    case NODE_ARRAY:
    case NODE_RESULT:
        return true;
    case NODE_READ:
        return index == 0;
    case NODE_WRITE:
        return index == WRITE_ARRAY || index == WRITE_VALUE;
    case NODE_SORT:
        return !node->returns_indices;
    case NODE_CALL:
        return index > 0;
    case NODE_CONSTANT:
    case NODE_PARAMETER:
    case NODE_COORDINATE:
    case NODE_DATA:
    case NODE_SEARCH:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_LOOP:
        break;
    }
    return false;
}

static void transfer_activity(const Graph *graph, NodeId id, void *facts, const void *context) {
    const DerivativeVariables *variables = context;
    bool *is_active = facts;
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result)) {
        is_active[id] = is_active[result.carried];
        return;
    }
    const Node *node = graph_get_node(graph, id);
    is_active[id] = (node->kind == NODE_COORDINATE && variables->dimension > 0) ||
                    (node->kind == NODE_PARAMETER && node->index < variables->parameter_count);
    for (unsigned i = 0; i < node->operand_count; i++)
        is_active[id] |= is_active[graph_get_operands(graph, id)[i]] && transmits_change(node, i);
}

bool *graph_find_active_nodes(const Graph *graph, const NodeId *roots, size_t root_count,
                              const DerivativeVariables *variables, Error *error) {
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    DataflowAnalysis analysis = {sizeof(bool), transfer_activity, dataflow_widen_flag,
                                 &(bool){true}, variables};
    g_autofree bool *is_active = dataflow_solve(graph, regions, &analysis);
    for (NodeId id = 0; id < graph_get_node_count(graph); id++) {
        const Node *node = graph_get_node(graph, id);
        if (is_active[id] && node->kind == NODE_CALL) {
            fail(error, ERROR_MODEL, "A simulator call has no derivative.");
            error->line = (int)node->line;
            return nullptr;
        }
    }
    return g_steal_pointer(&is_active);
}

bool graph_check_derivative_size(const Graph *graph, Error *error) {
    return !graph_is_exhausted(graph) ||
           fail(error, ERROR_LIMIT_EXCEEDED, "The derivative exceeds the limit on compiled steps.");
}
