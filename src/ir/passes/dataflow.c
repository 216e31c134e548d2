// The fixed-point iteration of a dataflow analysis.
#include "ir/passes/dataflow.h"

#include <string.h>

// A loop whose facts still change after this many passes gets the weakest fact for its carried
// values. Otherwise a chain of n carried values would take n passes.
enum { MAX_PASSES_PER_LOOP = 12 };

typedef struct {
    const Graph *graph;
    const Regions *regions;
    const DataflowAnalysis *analysis;
    char *facts;
    // Per loop. An inner loop keeps its facts and its count between the passes of the outer loops,
    // so that the time is not exponential in the nesting depth.
    uint8_t *pass_counts;
} DataflowSolver;

static void *get_fact(const DataflowSolver *solver, NodeId id) {
    return solver->facts + id * solver->analysis->fact_size;
}

static NodeId get_initial(const Graph *graph, NodeId carried) {
    return graph_get_operands(graph, carried)[0];
}

// Widens each live carried value of `loop` by its value that `get_source` selects. Returns whether
// any changed.
static bool widen_carried(DataflowSolver *solver, LoopId loop,
                          NodeId (*get_source)(const Graph *, NodeId)) {
    const DataflowAnalysis *analysis = solver->analysis;
    bool has_changed = false;
    for (uint32_t i = 0; i < graph_get_loop(solver->graph, loop)->carried_count; i++) {
        NodeId carried = graph_get_carried(solver->graph, loop, i);
        if (!regions_is_live(solver->regions, carried))
            continue;
        void *fact = get_fact(solver, carried);
        const void *source = get_fact(solver, get_source(solver->graph, carried));
        if (solver->pass_counts[loop] == 0)
            memcpy(fact, source, analysis->fact_size);
        else if (solver->pass_counts[loop] >= MAX_PASSES_PER_LOOP)
            has_changed |= analysis->widen(fact, analysis->weakest_fact);
        else
            has_changed |= analysis->widen(fact, source);
    }
    return has_changed;
}

static void solve_region(DataflowSolver *solver, LoopId loop);

static void solve_loop(DataflowSolver *solver, LoopId loop) {
    widen_carried(solver, loop, get_initial);
    solver->pass_counts[loop] = MAX(solver->pass_counts[loop], 1);
    solve_region(solver, loop);
    while (widen_carried(solver, loop, graph_get_next)) {
        solver->pass_counts[loop]++;
        solve_region(solver, loop);
    }
}

static void solve_region(DataflowSolver *solver, LoopId loop) {
    NodeList nodes = regions_get_nodes(solver->regions, loop);
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = graph_get_node(solver->graph, nodes.items[i]);
        if (node->kind == NODE_LOOP)
            solve_loop(solver, node->index);
        else if (node->kind != NODE_CARRIED)
            solver->analysis->transfer(solver->graph, nodes.items[i], solver->facts,
                                       solver->analysis->context);
    }
}

void *dataflow_solve(const Graph *graph, const Regions *regions, const DataflowAnalysis *analysis) {
    g_autofree uint8_t *pass_counts = g_new0(uint8_t, graph_get_loop_count(graph));
    DataflowSolver solver = {graph, regions, analysis,
                             g_malloc0_n(graph_get_node_count(graph), analysis->fact_size),
                             pass_counts};
    solve_region(&solver, NO_LOOP);
    return solver.facts;
}

bool dataflow_widen_flag(void *fact, const void *other) {
    bool *flag = fact, has_changed = !*flag && *(const bool *)other;
    *flag |= has_changed;
    return has_changed;
}

bool dataflow_get_loop_result(const Graph *graph, NodeId id, LoopResult *result) {
    const Node *node = graph_get_node(graph, id);
    if (node->kind != NODE_RESULT)
        return false;
    NodeId producer = graph_get_operands(graph, id)[0];
    if (graph_get_node(graph, producer)->kind != NODE_LOOP)
        return false;
    const NodeId *operands = graph_get_operands(graph, producer);
    *result =
        (LoopResult){graph_get_carried(graph, graph_get_node(graph, producer)->index, node->index),
                     operands[LOOP_GUARD], operands[LOOP_EXIT]};
    return true;
}
