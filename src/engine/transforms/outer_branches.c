// A bounded walk from an output toward the inputs, which ends at each branch and at each loop.
#include "engine/transforms/outer_branches.h"

#include "distributions/formulas.h"
#include "ir/rewriter.h"
#include "ir/scalar.h"

enum { MAX_VISIT_COUNT = 128 };

// The margins of one node.
typedef struct {
    NodeId margins[MAX_OUTER_BRANCH_COUNT];
    size_t count; // above MAX_OUTER_BRANCH_COUNT if there are too many
    bool is_gate; // there is one margin, and the node is 0 wherever that is negative
} MarginList;

typedef struct {
    Graph *graph;
    unsigned visit_count;
} BranchWalk;

static MarginList find_margins(BranchWalk *walk, NodeId id);

static MarginList make_list(NodeId margin, bool is_gate) {
    return (MarginList){{margin}, 1, is_gate};
}

static MarginList join_lists(MarginList list, MarginList other) {
    list.is_gate = false;
    if (MAX(list.count, other.count) > MAX_OUTER_BRANCH_COUNT)
        return (MarginList){.count = MAX_OUTER_BRANCH_COUNT + 1};
    for (size_t i = 0; i < other.count && list.count <= MAX_OUTER_BRANCH_COUNT; i++) {
        size_t index = 0;
        while (index < list.count && list.margins[index] != other.margins[i])
            index++;
        if (index < MAX_OUTER_BRANCH_COUNT)
            list.margins[index] = other.margins[i];
        list.count = MAX(list.count, index + 1);
    }
    return list;
}

// Returns the margins of a product of two factors. A gate hides the other factor's branches.
static MarginList multiply_lists(Graph *graph, MarginList a, MarginList b) {
    if (a.is_gate && b.is_gate && a.margins[0] != b.margins[0])
        return make_list(make_min(graph, a.margins[0], b.margins[0]), true);
    return a.is_gate ? a : b.is_gate ? b : join_lists(a, b);
}

static bool is_uniform(const Graph *graph, NodeId id) {
    return graph_get_node(graph, id)->is_uniform;
}

// Returns whether `id` is a `min` or a `max` with a uniform operand.
static bool is_clip(const Graph *graph, NodeId id) {
    return (graph_is_operation(graph, id, OP_MIN) || graph_is_operation(graph, id, OP_MAX)) &&
           (is_uniform(graph, graph_get_operands(graph, id)[0]) ||
            is_uniform(graph, graph_get_operands(graph, id)[1]));
}

static MarginList find_extremum_margins(BranchWalk *walk, Operation operation, NodeId a, NodeId b) {
    Graph *graph = walk->graph;
    if (is_uniform(graph, a))
        return find_extremum_margins(walk, operation, b, a);
    if (is_uniform(graph, b)) {
        MarginList list = make_list(make_difference(graph, a, b),
                                    operation == OP_MAX && is_constant_equal(graph, b, 0));
        return is_clip(graph, a) ? join_lists(list, find_margins(walk, a)) : list;
    }
    MarginList first = find_margins(walk, a), second = find_margins(walk, b);
    if (first.is_gate && second.is_gate) // `or`, or a conjunction
        return make_list(graph_make_binary(graph, operation, first.margins[0], second.margins[0]),
                         true);
    return make_list(make_difference(graph, a, b), false);
}

static MarginList find_operation_margins(BranchWalk *walk, Operation operation, const NodeId *x) {
    Graph *graph = walk->graph;
    if (operation == OP_LESS || operation == OP_LESS_EQUAL)
        return make_list(make_difference(graph, x[1], x[0]), true);
    if (operation == OP_ABS || operation == OP_SIGN)
        return make_list(x[0], false);
    if (operation == OP_MIN || operation == OP_MAX)
        return find_extremum_margins(walk, operation, x[0], x[1]);
    MarginList list = find_margins(walk, x[0]);
    if (operation == OP_MULTIPLY || (operation == OP_WHERE && is_constant_equal(graph, x[2], 0)))
        return multiply_lists(graph, list, find_margins(walk, x[1]));
    if (operation == OP_NEGATE || operation == OP_DIVIDE || operation == OP_REQUIRE ||
        (operation == OP_NOT_EQUAL && is_constant_equal(graph, x[1], 0)))
        return list;
    list.is_gate = false;
    for (unsigned i = 1; operation != OP_WHERE && i < operations[operation].arity; i++)
        list = join_lists(list, find_margins(walk, x[i]));
    return list;
}

static MarginList find_margins(BranchWalk *walk, NodeId id) {
    const Node node = *graph_get_node(walk->graph, id);
    if (node.is_uniform || ++walk->visit_count > MAX_VISIT_COUNT)
        return (MarginList){};
    NodeId operands[MAX_OPERANDS] = {};
    for (size_t i = 0; i < MIN(node.operand_count, MAX_OPERANDS); i++)
        operands[i] = graph_get_operands(walk->graph, id)[i];
    if (node.kind == NODE_OPERATION || node.kind == NODE_REQUIRE)
        return find_operation_margins(walk, node.operation, operands);
    // A loop of one iteration is the region of an `if`.
    const Node *source = graph_get_node(walk->graph, operands[0]);
    if (node.kind != NODE_RESULT || source->kind != NODE_LOOP ||
        graph_get_loop(walk->graph, source->index)->trip_count > 1)
        return (MarginList){};
    MarginList list = find_margins(walk, graph_get_operands(walk->graph, operands[0])[LOOP_GUARD]);
    list.is_gate = false;
    return list;
}

OuterBranches outer_branches_find(const ModelInfo *model, size_t output) {
    OuterBranches branches = {};
    branches.graph =
        graph_copy_roots(model->graph, &model->output_nodes[output], 1, branches.roots);
    MarginList list = find_margins(&(BranchWalk){.graph = branches.graph}, branches.roots[0]);
    branches.branch_count = list.count <= MAX_OUTER_BRANCH_COUNT ? list.count : 0;
    for (size_t i = 0; i < branches.branch_count; i++)
        branches.roots[1 + i] = list.margins[i];
    return branches;
}

void outer_branches_clear(OuterBranches *branches) {
    g_clear_pointer(&branches->graph, graph_free);
}
