// The two rewrite rules that convert a graph to score form and instantiate it.
#include "engine/gradient/score_form.h"

#include "ir/algebra.h"
#include "ir/rewriter.h"

static bool is_operation(const Graph *graph, NodeId id, Operation operation) {
    const Node *node = graph_get_node(graph, id);
    return node->kind == NODE_OPERATION && node->operation == operation;
}

static NodeId get_operand(const Graph *graph, NodeId id, size_t index) {
    return graph_get_operands(graph, id)[index];
}

// Returns the coordinate whose normal score is `score`, within the range of generated coordinates.
static NodeId make_probability(Graph *graph, NodeId score) {
    NodeId probability = graph_make_unary(graph, OP_NORMAL_CDF, score);
    probability = graph_make_binary(graph, OP_MAX, probability, make_constant(graph, 0x1p-53));
    return graph_make_binary(graph, OP_MIN, probability, make_constant(graph, 1 - 0x1p-53));
}

// If `value` is |x| or x * x, sets `x`, converts `bound` on the value to one on |x|, and returns
// true.
static bool match_magnitude(Graph *graph, NodeId value, NodeId *x, NodeId *bound) {
    bool is_square = is_operation(graph, value, OP_MULTIPLY) &&
                     get_operand(graph, value, 0) == get_operand(graph, value, 1);
    if (!is_square && !is_operation(graph, value, OP_ABS))
        return false;
    *x = get_operand(graph, value, 0);
    if (is_square) { // a negative bound is kept, since it is below every magnitude too
        NodeId is_positive = make_less(graph, make_constant(graph, 0), *bound);
        *bound = make_where(graph, is_positive, graph_make_unary(graph, OP_SQRT, *bound), *bound);
    }
    return true;
}

static NodeId make_comparison(Graph *graph, Operation operation, NodeId a, NodeId b) {
    NodeId x;
    if (match_magnitude(graph, a, &x, &b))
        return make_product(graph, graph_make_binary(graph, operation, x, b),
                            graph_make_binary(graph, operation, make_negation(graph, x), b));
    if (match_magnitude(graph, b, &x, &a))
        return graph_make_binary(graph, OP_MAX, graph_make_binary(graph, operation, a, x),
                                 graph_make_binary(graph, operation, a, make_negation(graph, x)));
    return graph_make_binary(graph, operation, a, b);
}

static NodeId make_choice(Graph *graph, NodeId condition, NodeId if_true, NodeId if_false) {
    if (is_operation(graph, condition, OP_LESS) || is_operation(graph, condition, OP_LESS_EQUAL)) {
        NodeId a = get_operand(graph, condition, 0), b = get_operand(graph, condition, 1);
        if ((if_true == a && if_false == b) || (if_true == b && if_false == a))
            return graph_make_binary(graph, if_true == a ? OP_MIN : OP_MAX, a, b);
    }
    return make_where(graph, condition, if_true, if_false);
}

static NodeId convert_operation(Rewriter *rewriter, NodeId id, Operation operation) {
    Graph *graph = rewriter_get_target(rewriter);
    NodeId x[MAX_OPERANDS] = {}, zero = make_constant(graph, 0);
    rewriter_get_operands(rewriter, id, x);
    if (operation == OP_NORMAL_QUANTILE &&
        graph_get_node(graph, get_operand(graph, id, 0))->kind == NODE_COORDINATE)
        return rewriter_copy_node(rewriter, get_operand(graph, id, 0));
    if (operation == OP_REQUIRE)
        return x[0];
    if (operation == OP_SIGN)
        return make_difference(graph, make_less(graph, zero, x[0]), make_less(graph, x[0], zero));
    if (operation == OP_LESS || operation == OP_LESS_EQUAL)
        return make_comparison(graph, operation, x[0], x[1]);
    if (operation == OP_WHERE)
        return make_choice(graph, x[0], x[1], x[2]);
    return rewriter_copy_node(rewriter, id);
}

static NodeId convert_node(Rewriter *rewriter, NodeId id, void *marked) {
    Graph *graph = rewriter_get_target(rewriter);
    const Node node = *graph_get_node(graph, id);
    NodeId converted = node.kind == NODE_OPERATION || node.kind == NODE_REQUIRE
                           ? convert_operation(rewriter, id, node.operation)
                           : rewriter_copy_node(rewriter, id);
    if (g_hash_table_contains(marked, GUINT_TO_POINTER(id)))
        g_hash_table_add(marked, GUINT_TO_POINTER(converted));
    return node.kind == NODE_COORDINATE ? make_probability(graph, converted) : converted;
}

static void append_rewritten(Graph *graph, const NodeId *roots, size_t root_count,
                             RewriteRule *rule, void *context, NodeId *new_roots) {
    g_autoptr(Rewriter) rewriter = rewriter_new(graph, roots, root_count, graph, rule, context);
    rewriter_rewrite_body(rewriter, NO_LOOP);
    for (size_t i = 0; i < root_count; i++)
        new_roots[i] = rewriter_get_replacement(rewriter, roots[i]);
}

void score_form_convert(Graph *graph, NodeId *roots, size_t root_count, GHashTable *marked) {
    append_rewritten(graph, roots, root_count, convert_node, marked, roots);
}

static NodeId substitute_node(Rewriter *rewriter, NodeId id, void *context) {
    const TemplateArguments *arguments = context;
    Graph *graph = rewriter_get_target(rewriter);
    const Node node = *graph_get_node(graph, id);
    if (node.kind != NODE_COORDINATE)
        return rewriter_copy_node(rewriter, id);
    if (node.coordinate >= arguments->dimension)
        return arguments->placeholders[node.coordinate - arguments->dimension];
    NodeId offset = make_constant(graph, 0);
    rewriter_get_operands(rewriter, id, &offset);
    NodeId index = make_shifted(graph, node.coordinate, offset);
    NodeId score = graph_make_read(graph, arguments->scores, index);
    if (arguments->direction == NAN_NODE)
        return score;
    NodeId component = graph_make_read(graph, arguments->direction, index);
    return is_constant_equal(graph, component, 0)
               ? score
               : graph_make_ternary(graph, OP_FMA, arguments->distance, component, score);
}

void score_form_instantiate(Graph *graph, const NodeId *roots, size_t root_count,
                            const TemplateArguments *arguments, NodeId *values) {
    TemplateArguments context = *arguments;
    append_rewritten(graph, roots, root_count, substitute_node, &context, values);
}
