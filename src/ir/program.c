// Makes a program by one rewrite that both fuses and unrolls. Fusion looks only at the source
// graph, so unrolling cannot affect it.
#include "ir/program.h"

#include "ir/passes/cost.h"
#include "ir/passes/fuse.h"
#include "ir/passes/unroll.h"

enum { MAX_ROLLED_NODE_COUNT = 1 << 16 };

struct Program {
    Graph *graph;
    NodeId *outputs;
    size_t output_count;
    Graph *rolled_graph; // fused only; null if it is not kept
    NodeId *rolled_outputs;
    GraphCost cost;
};

// `context` points to the unroll factors, which are chosen at the first loop.
static NodeId fuse_and_unroll(Rewriter *rewriter, NodeId id, void *context) {
    const Graph *source = rewriter_get_source(rewriter);
    const Node *node = graph_get_node(source, id);
    if (node->kind != NODE_LOOP)
        return fuse_node(rewriter, id, nullptr);
    uint32_t **factors = context;
    if (!*factors)
        *factors = unroll_choose_factors(source, rewriter_get_regions(rewriter));
    unroll_loop(rewriter, id, (*factors)[node->index]);
    return NAN_NODE;
}

Program *program_new(const Graph *graph, const NodeId *outputs, size_t output_count) {
    g_autofree uint32_t *factors = nullptr;
    Program *program = g_new0(Program, 1);
    program->outputs = g_new(NodeId, output_count);
    program->output_count = output_count;
    program->graph = graph_rewrite_roots(graph, outputs, output_count, fuse_and_unroll,
                                         (void *)&factors, program->outputs);
    if (factors && graph_get_node_count(graph) <= MAX_ROLLED_NODE_COUNT) {
        program->rolled_outputs = g_new(NodeId, output_count);
        program->rolled_graph = graph_fuse(graph, outputs, output_count, program->rolled_outputs);
    }
    program->cost = graph_estimate_cost(program->graph, program->outputs, output_count);
    return program;
}

void program_free(Program *program) {
    if (!program)
        return;
    graph_free(program->graph);
    g_free(program->outputs);
    graph_free(program->rolled_graph);
    g_free(program->rolled_outputs);
    g_free(program);
}

const Graph *program_get_graph(const Program *program) {
    return program->graph;
}

const NodeId *program_get_outputs(const Program *program) {
    return program->outputs;
}

const Graph *program_get_rolled_graph(const Program *program, const NodeId **outputs) {
    *outputs = program->rolled_graph ? program->rolled_outputs : program->outputs;
    return program->rolled_graph ? program->rolled_graph : program->graph;
}

size_t program_count_outputs(const Program *program) {
    return program->output_count;
}

double program_get_nanoseconds(const Program *program) {
    return program->cost.nanoseconds;
}

size_t program_count_draws(const Program *program) {
    return (size_t)MIN(program->cost.expected_draw_count, 0x1p53);
}

size_t program_count_calls(const Program *program) {
    return program->cost.call_count;
}

size_t program_count_call_inputs(const Program *program) {
    return program->cost.call_input_count;
}

size_t program_count_call_results(const Program *program) {
    return program->cost.call_result_count;
}

size_t program_get_bytes(const Program *program) {
    return graph_get_bytes(program->graph) +
           (program->rolled_graph ? graph_get_bytes(program->rolled_graph) : 0);
}

double program_get_table_error(const Program *program) {
    return program->cost.table_error;
}
