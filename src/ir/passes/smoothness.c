// Smoothness analysis, as a dataflow analysis.
#include "ir/passes/smoothness.h"

#include "ir/passes/dataflow.h"

// A Smoothness, or DETERMINISTIC for a value that depends on no coordinate.
typedef int8_t SmoothnessFact;
enum { DETERMINISTIC = -1 };

// Returns the smoothness of a choice that `selector` makes among values of smoothness `values`.
static SmoothnessFact combine_selection(SmoothnessFact selector, SmoothnessFact values) {
    return selector == DETERMINISTIC ? values : SMOOTHNESS_DISCONTINUOUS;
}

// Returns the smoothness of a function of smoothness `function` at `operands`.
static SmoothnessFact combine_function(Smoothness function, SmoothnessFact operands) {
    return operands == DETERMINISTIC ? DETERMINISTIC : MAX((SmoothnessFact)function, operands);
}

static SmoothnessFact compute_smoothness(const Graph *graph, NodeId id,
                                         const SmoothnessFact *facts) {
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result))
        return combine_selection(MAX(facts[result.guard], facts[result.exit]),
                                 facts[result.carried]);
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    SmoothnessFact worst = DETERMINISTIC;
    for (size_t i = 0; i < node->operand_count; i++)
        worst = MAX(worst, facts[operands[i]]);

    switch ((NodeKind)node->kind) {
    case NODE_COORDINATE:
        return SMOOTHNESS_SMOOTH;
    case NODE_OPERATION:
        return node->operation == OP_WHERE
                   ? combine_selection(facts[operands[0]], worst)
                   : combine_function(operations[node->operation].smoothness, worst);
    case NODE_FUNCTION:
        return combine_function(node->function->smoothness, worst);
    case NODE_REQUIRE: // the condition can fail an evaluation, but cannot change its value
        return facts[operands[0]];
    case NODE_READ:
        return combine_selection(facts[operands[1]], worst);
    case NODE_WRITE:
        return combine_selection(MAX(facts[operands[WRITE_INDEX]], facts[operands[WRITE_GUARD]]),
                                 worst);
    case NODE_SEARCH:
        return combine_function(SMOOTHNESS_DISCONTINUOUS, worst);
    case NODE_SORT:
        return combine_function(
            node->returns_indices ? SMOOTHNESS_DISCONTINUOUS : SMOOTHNESS_KINKED, worst);
    case NODE_CALL:
        return SMOOTHNESS_DISCONTINUOUS;
    case NODE_CONSTANT:
    case NODE_PARAMETER:
    case NODE_DOT:
    case NODE_DATA:
    case NODE_ARRAY:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_LOOP:
    case NODE_RESULT:
        break;
    }
    return worst;
}

static void transfer_smoothness(const Graph *graph, NodeId id, void *facts,
                                [[maybe_unused]] const void *context) {
    ((SmoothnessFact *)facts)[id] = compute_smoothness(graph, id, facts);
}

static bool widen_smoothness(void *fact, const void *other) {
    SmoothnessFact *current = fact, previous = *current;
    *current = MAX(previous, *(const SmoothnessFact *)other);
    return *current != previous;
}

void graph_find_smoothness(const Graph *graph, const NodeId *roots, size_t root_count,
                           Smoothness *smoothness) {
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    DataflowAnalysis analysis = {sizeof(SmoothnessFact), transfer_smoothness, widen_smoothness,
                                 .weakest_fact = &(SmoothnessFact){SMOOTHNESS_DISCONTINUOUS}};
    g_autofree SmoothnessFact *facts = dataflow_solve(graph, regions, &analysis);
    for (size_t k = 0; k < root_count; k++)
        smoothness[k] = MAX(facts[roots[k]], SMOOTHNESS_SMOOTH);
}
