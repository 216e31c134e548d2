// Turns the products and quotients at the root of a graph into sums of logarithms.
#include "engine/transforms/log_magnitude.h"

#include <string.h>

#include "distributions/formulas.h"
#include "ir/passes/bounds.h"
#include "ir/rewriter.h"

enum { MAX_FACTOR_DEPTH = 200 };

typedef struct {
    Graph *graph;
    const Bounds *bounds;
    NodeId *logarithms; // per node of the original graph; NAN_NODE until it is made
    bool has_exponential;
} Factorization;

// Returns the logarithm of the magnitude of node `id`, without its factors that are constant or
// that are known to be able to change sign.
static NodeId make_log_magnitude(Factorization *factorization, NodeId id, unsigned depth) {
    Graph *g = factorization->graph;
    if (factorization->logarithms[id] != NAN_NODE)
        return factorization->logarithms[id];
    const Node node = *graph_get_node(g, id);
    NodeId operands[MAX_OPERANDS] = {}, logarithm;
    Operation operation = OPERATION_COUNT;
    if (node.kind == NODE_OPERATION && depth < MAX_FACTOR_DEPTH) {
        operation = node.operation;
        memcpy(operands, graph_get_operands(g, id), node.operand_count * sizeof *operands);
    }
    Bounds bounds = factorization->bounds[id];
    factorization->has_exponential |= operation == OP_EXP || operation == OP_NORMAL_PDF;
    if (operation == OP_EXP) {
        logarithm = operands[0];
    } else if (operation == OP_NORMAL_PDF) {
        logarithm = make_scaled(g, -0.5, make_square(g, operands[0]));
    } else if (operation == OP_NEGATE) {
        logarithm = make_log_magnitude(factorization, operands[0], depth + 1);
    } else if (operation == OP_MULTIPLY || operation == OP_DIVIDE) {
        NodeId first = make_log_magnitude(factorization, operands[0], depth + 1);
        NodeId second = make_log_magnitude(factorization, operands[1], depth + 1);
        logarithm =
            graph_make_binary(g, operation == OP_MULTIPLY ? OP_ADD : OP_SUBTRACT, first, second);
    } else if (node.is_uniform || (bounds.is_finite && bounds.low < 0 && bounds.high > 0)) {
        logarithm = make_constant(g, 0);
    } else {
        logarithm = make_log(g, make_abs(g, id));
    }
    return factorization->logarithms[id] = logarithm;
}

static NodeId copy_node(Rewriter *rewriter, NodeId id, [[maybe_unused]] void *context) {
    return rewriter_copy_node(rewriter, id);
}

NodeId log_magnitude_make(const ModelInfo *model, size_t output, Graph *graph,
                          bool *has_exponential) {
    NodeId root = model->output_nodes[output];
    g_autoptr(Rewriter) rewriter = rewriter_new(model->graph, &root, 1, graph, copy_node, nullptr);
    rewriter_rewrite_body(rewriter, NO_LOOP);
    root = rewriter_get_replacement(rewriter, root);
    g_autoptr(Regions) regions = regions_new(graph, &root, 1);
    g_autofree Bounds *bounds = graph_compute_bounds(graph, regions);
    g_autofree NodeId *logarithms = g_new0(NodeId, graph_get_node_count(graph));
    Factorization factorization = {graph, bounds, logarithms, false};
    NodeId objective = make_log_magnitude(&factorization, root, 0);
    *has_exponential = factorization.has_exponential;
    return objective;
}
