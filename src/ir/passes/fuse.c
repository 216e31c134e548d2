// Fuses products into sums.
#include "ir/passes/fuse.h"

#include "ir/scalar.h"

// Returns whether `id` is a product by a power of two, which has no rounding error.
static bool is_exact_product(const Graph *graph, NodeId id) {
    double factor;
    int exponent;
    return graph_is_operation(graph, id, OP_MULTIPLY) &&
           graph_is_constant(graph, graph_get_operands(graph, id)[0], &factor) &&
           fabs(frexp(factor, &exponent)) == 0.5;
}

// Returns which operand of node `id` is a product to fuse, or -1.
static int choose_fused_operand(const Graph *graph, NodeId id) {
    bool is_sum = graph_is_operation(graph, id, OP_ADD);
    if (!is_sum && !graph_is_operation(graph, id, OP_SUBTRACT))
        return -1;
    const NodeId *terms = graph_get_operands(graph, id);
    for (int side = 1; side >= 0; side--) {
        if (is_sum ? graph_is_operation(graph, terms[side], OP_MULTIPLY) &&
                         !graph_is_operation(graph, terms[1 - side], OP_NEGATE)
                   : is_exact_product(graph, terms[side]))
            return side;
    }
    return -1;
}

NodeId fuse_node(Rewriter *rewriter, NodeId id, [[maybe_unused]] void *context) {
    const Graph *source = rewriter_get_source(rewriter);
    int side = choose_fused_operand(source, id);
    if (side < 0)
        return rewriter_copy_node(rewriter, id);
    Operation fused = graph_is_operation(source, id, OP_ADD) ? OP_FMA : side ? OP_FNMA : OP_FMS;
    const NodeId *terms = graph_get_operands(source, id);
    const NodeId *factors = graph_get_operands(source, terms[side]);
    return graph_make_ternary(rewriter_get_target(rewriter), fused,
                              rewriter_get_replacement(rewriter, factors[0]),
                              rewriter_get_replacement(rewriter, factors[1]),
                              rewriter_get_replacement(rewriter, terms[1 - side]));
}

Graph *graph_fuse(const Graph *graph, const NodeId *roots, size_t root_count, NodeId *fused_roots) {
    return graph_rewrite_roots(graph, roots, root_count, fuse_node, nullptr, fused_roots);
}
