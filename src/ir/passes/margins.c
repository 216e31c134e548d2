// The margin rules that the operation table names, and the pass that exposes margins as outputs.
#include "ir/passes/margins.h"

#include <math.h>

#include "ir/algebra.h"
#include "ir/passes/bounds.h"
#include "ir/passes/recording.h"

static NodeId margin_none(Graph *graph, [[maybe_unused]] const NodeId *x) {
    return make_constant(graph, 1);
}

static NodeId margin_first([[maybe_unused]] Graph *graph, const NodeId *x) {
    return x[0];
}

static NodeId margin_second([[maybe_unused]] Graph *graph, const NodeId *x) {
    return x[1];
}

static NodeId margin_difference(Graph *graph, const NodeId *x) {
    return make_difference(graph, x[0], x[1]);
}

// The signed distance to the nearest integer.
static NodeId margin_integer(Graph *graph, const NodeId *x) {
    return make_difference(graph, x[0], graph_make_unary(graph, OP_ROUND, x[0]));
}

static NodeId margin_round(Graph *graph, const NodeId *x) {
    return margin_integer(graph, (NodeId[]){make_shifted(graph, 0.5, x[0])});
}

static NodeId margin_modulo(Graph *graph, const NodeId *x) {
    return margin_integer(graph, (NodeId[]){make_quotient(graph, x[0], x[1])});
}

static NodeId margin_power(Graph *graph, const NodeId *x) {
    double exponent;
    bool is_polynomial =
        graph_is_constant(graph, x[1], &exponent) && exponent >= 0 && exponent == floor(exponent);
    return is_polynomial ? margin_none(graph, x) : x[0];
}

static NodeId margin_log1p(Graph *graph, const NodeId *x) {
    return make_shifted(graph, 1, x[0]);
}

static NodeId margin_tan(Graph *graph, const NodeId *x) {
    return graph_make_unary(graph, OP_COS, x[0]);
}

static NodeId margin_asin(Graph *graph, const NodeId *x) {
    return make_complement(graph, make_square(graph, x[0]));
}

static NodeId margin_normal_quantile(Graph *graph, const NodeId *x) {
    return make_product(graph, x[0], make_complement(graph, x[0]));
}

static NodeId margin_hypot(Graph *graph, const NodeId *x) {
    return graph_make_binary(graph, OP_HYPOT, x[0], x[1]);
}

static NodeId (*const margin_rules[OPERATION_COUNT])(Graph *, const NodeId *) = {
#define X(constant, name, arity, cost, smoothness, range, symmetry, derivative, margin)            \
    [constant] = margin_##margin,
    OPERATIONS(X)
#undef X
};

NodeId make_margin(Graph *graph, Operation operation, const NodeId *operands) {
    return margin_rules[operation](graph, operands);
}

// A factor by which a node may amplify part of its operand's range without having a margin.
constexpr double MAX_PLAIN_AMPLIFICATION = 16;

// Returns the greatest ratio of two magnitudes within `bounds`.
static double get_magnitude_ratio(Bounds bounds) {
    if (!bounds.is_finite || (bounds.low <= 0 && bounds.high >= 0))
        return INFINITY;
    return fmax(bounds.high / bounds.low, bounds.low / bounds.high);
}

static bool is_narrow(Bounds bounds) {
    return bounds.is_finite && bounds.high - bounds.low <= log(MAX_PLAIN_AMPLIFICATION);
}

static bool are_disjoint(Bounds a, Bounds b) {
    return a.is_finite && b.is_finite && (a.high < b.low || b.high < a.low);
}

static MarginKind classify_power(const Graph *graph, const NodeId *operands, const Bounds *bounds) {
    double exponent;
    if (!graph_is_constant(graph, operands[1], &exponent))
        return MARGIN_TAIL;
    if (pow(get_magnitude_ratio(bounds[operands[0]]), fabs(exponent)) <= MAX_PLAIN_AMPLIFICATION)
        return MARGIN_NONE;
    return exponent < 0 ? MARGIN_POLE : exponent > 1 ? MARGIN_TAIL : MARGIN_NONE;
}

static MarginKind classify_operation(const Graph *graph, Operation operation,
                                     const NodeId *operands, const Bounds *bounds) {
    Bounds first = bounds[operands[0]];
    switch (operation) {
    case OP_DIVIDE:
        return graph_get_node(graph, operands[1])->is_uniform ||
                       get_magnitude_ratio(bounds[operands[1]]) <= MAX_PLAIN_AMPLIFICATION
                   ? MARGIN_NONE
                   : MARGIN_POLE;
    case OP_TAN:
        return MARGIN_POLE;
    case OP_POWER:
    case OP_ROOT:
        return classify_power(graph, operands, bounds);
    case OP_EXP:
    case OP_EXPM1:
    case OP_SINH:
    case OP_COSH:
        return is_narrow(first) ? MARGIN_NONE : MARGIN_EXPONENT;
    case OP_ATAN:
    case OP_NORMAL_PDF:
        return is_narrow(first) ? MARGIN_NONE : MARGIN_KINK;
    case OP_WHERE: // its condition has the margin
        return MARGIN_NONE;
    default:
        break;
    }
    const OperationInfo *info = &operations[operation];
    bool is_difference = margin_rules[operation] == margin_difference;
    if (info->smoothness == SMOOTHNESS_SMOOTH ||
        (is_difference && are_disjoint(first, bounds[operands[1]])))
        return MARGIN_NONE;
    return info->smoothness == SMOOTHNESS_KINKED ? MARGIN_KINK : MARGIN_JUMP;
}

MarginKind graph_classify_margin(const Graph *graph, NodeId id, const Bounds *bounds) {
    const Node *node = graph_get_node(graph, id);
    if (node->is_uniform)
        return MARGIN_NONE;
    if (node->kind == NODE_OPERATION)
        return classify_operation(graph, node->operation, graph_get_operands(graph, id), bounds);
    if (node->kind == NODE_FUNCTION && node->function->smoothness == SMOOTHNESS_DISCONTINUOUS)
        return MARGIN_STEPS;
    return node->kind == NODE_FUNCTION || node->kind == NODE_SEARCH ? MARGIN_TAIL : MARGIN_NONE;
}

static bool is_coordinate(const Graph *graph, NodeId id) {
    return graph_get_node(graph, id)->kind == NODE_COORDINATE;
}

static bool is_constant_probability(const Graph *graph, NodeId id) {
    double value;
    return graph_is_constant(graph, id, &value) && value > 0 && value < 1;
}

static NodeId make_score(Graph *graph, NodeId probability) {
    return graph_make_unary(graph, OP_NORMAL_QUANTILE, probability);
}

// Returns the margin of `node`, which is of `kind`, at the operands `x`. `value` is its own value.
static NodeId make_node_margin(Graph *graph, const Node *node, MarginKind kind, const NodeId *x,
                               NodeId value) {
    if (node->kind == NODE_SEARCH)
        return x[1];
    if (node->kind == NODE_FUNCTION)
        return is_coordinate(graph, x[0]) ? make_score(graph, x[0])
               : kind == MARGIN_STEPS     ? x[0]
                                          : value;
    Operation operation = node->operation;
    if (kind == MARGIN_TAIL) // a power
        return value;
    if (margin_rules[operation] == margin_none)
        return x[0];
    if (margin_rules[operation] == margin_difference &&
        ((is_coordinate(graph, x[0]) && is_constant_probability(graph, x[1])) ||
         (is_coordinate(graph, x[1]) && is_constant_probability(graph, x[0]))))
        return make_difference(graph, make_score(graph, x[0]), make_score(graph, x[1]));
    return make_margin(graph, operation, x);
}

typedef struct {
    Graph *graph;
    const Bounds *bounds;
    GArray *margins; // of BranchMargin
} MarginSearch;

static NodeId select_margin(Rewriter *rewriter, NodeId id, void *context) {
    MarginSearch *search = context;
    MarginKind kind = graph_classify_margin(search->graph, id, search->bounds);
    if (kind == MARGIN_NONE)
        return NAN_NODE;
    const Node node = *graph_get_node(search->graph, id);
    NodeId operands[MAX_OPERANDS] = {};
    rewriter_get_operands(rewriter, id, operands);
    NodeId margin = make_node_margin(search->graph, &node, kind, operands,
                                     rewriter_get_replacement(rewriter, id));
    if (graph_get_node(search->graph, margin)->is_uniform)
        return NAN_NODE;
    BranchMargin branch = {.branch = id, .kind = kind};
    g_array_append_val(search->margins, branch);
    return margin;
}

GArray *graph_expose_margins(Graph *graph, NodeId *roots, size_t root_count) {
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    g_autofree Bounds *bounds = graph_compute_bounds(graph, regions);
    MarginSearch search = {graph, bounds, g_array_new(false, false, sizeof(BranchMargin))};
    g_autoptr(Recording) recording =
        recording_new(graph, roots, root_count, SKIPPED_ITERATION_NAN, select_margin, &search);
    for (size_t i = 0; i < search.margins->len; i++) {
        BranchMargin *item = &g_array_index(search.margins, BranchMargin, i);
        item->margin = recording_get_record(recording, item->branch);
    }
    for (size_t k = 0; k < root_count; k++)
        roots[k] = rewriter_get_replacement(recording_get_rewriter(recording), roots[k]);
    return search.margins;
}
