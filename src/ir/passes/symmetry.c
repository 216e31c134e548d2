// Symmetry analysis, as a dataflow analysis. The fact of an array holds for each of its elements.
#include "ir/passes/symmetry.h"

#include <math.h>

#include "ir/passes/bounds.h"
#include "ir/passes/dataflow.h"
#include "ir/passes/symmetry_rules.h"

#define UNKNOWN_CONSTANT symmetry_from_kind(SYMMETRY_CONSTANT, NAN)

typedef struct {
    const MirrorMap *mirrors;
    const Bounds *bounds;
} SymmetryContext;

static Symmetry derive_coordinate(const MirrorMap *mirrors, uint32_t coordinate) {
    if (!mirrors)
        return NO_SYMMETRY;
    Mirror mirror = mirror_map_find(mirrors, coordinate);
    if (mirror == MIRROR_REFLECT)
        return (Symmetry){SYMMETRY_ODD, true, 0.5};
    return mirror == MIRROR_KEEP ? symmetry_from_kind(SYMMETRY_EVEN, 0)
                                 : symmetry_from_kind(SYMMETRY_SHIFTED, 0.5);
}

// Returns what holds for any pure function of the operands: it is constant, or even, if all are.
static Symmetry derive_pure_function(const Node *node, const NodeId *operands,
                                     const Symmetry *facts) {
    Symmetry result = UNKNOWN_CONSTANT;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!symmetry_is_even(facts[operands[i]]))
            return NO_SYMMETRY;
        result = symmetry_join(result, facts[operands[i]]);
    }
    return result;
}

static Symmetry derive_operation(const Node *node, const NodeId *operands, const Symmetry *facts) {
    if (node->operation == OP_SUBTRACT && operands[0] == operands[1])
        return symmetry_from_kind(SYMMETRY_CONSTANT, 0);
    Symmetry x[MAX_OPERANDS];
    for (size_t i = 0; i < MAX_OPERANDS; i++)
        x[i] =
            i < node->operand_count ? facts[operands[i]] : symmetry_from_kind(SYMMETRY_CONSTANT, 0);
    return symmetry_apply_operation(node->operation, x);
}

static Symmetry derive_dot(const Node *node, const NodeId *operands, const Symmetry *facts) {
    Symmetry total = symmetry_from_kind(SYMMETRY_CONSTANT, 0);
    for (size_t i = 0; i < node->operand_count; i++) {
        Symmetry weight = symmetry_from_kind(SYMMETRY_CONSTANT, node->weights[i]);
        total = symmetry_apply_operation(OP_FMA, (Symmetry[]){weight, facts[operands[i]], total});
    }
    return total;
}

// For a node that the range analysis has proved finite.
static Symmetry derive_finite_node(const Graph *graph, NodeId id, const Symmetry *facts,
                                   const SymmetryContext *context) {
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    switch ((NodeKind)node->kind) {
    case NODE_CONSTANT:
    case NODE_DATA: {
        Bounds bounds = context->bounds[id];
        return symmetry_from_kind(SYMMETRY_CONSTANT, bounds.low == bounds.high ? bounds.low : NAN);
    }
    case NODE_COORDINATE:
        return derive_coordinate(context->mirrors, node->coordinate);
    case NODE_OPERATION:
    case NODE_REQUIRE:
        return derive_operation(node, operands, facts);
    case NODE_FUNCTION:
        if (node->function->odd && symmetry_is_odd_about(facts[operands[0]], 0.5))
            return symmetry_from_kind(SYMMETRY_ODD, 0);
        break;
    case NODE_DOT:
        return derive_dot(node, operands, facts);
    case NODE_ARRAY: {
        Symmetry elements = facts[operands[0]];
        for (size_t i = 1; i < node->operand_count; i++)
            elements = symmetry_join(elements, facts[operands[i]]);
        return elements;
    }
    case NODE_READ:
        return symmetry_select(facts[operands[1]], facts[operands[0]]);
    case NODE_WRITE: {
        Symmetry elements =
            symmetry_join(facts[operands[WRITE_ARRAY]], facts[operands[WRITE_VALUE]]);
        return symmetry_select(facts[operands[WRITE_GUARD]],
                               symmetry_select(facts[operands[WRITE_INDEX]], elements));
    }
    case NODE_PARAMETER:
    case NODE_SEARCH:
    case NODE_SORT:
    case NODE_COUNTER:
    case NODE_CARRIED:
    case NODE_LOOP:
    case NODE_CALL:
    case NODE_RESULT:
        break;
    }
    return derive_pure_function(node, operands, facts);
}

static Symmetry compute_symmetry(const Graph *graph, NodeId id, const Symmetry *facts,
                                 const SymmetryContext *context) {
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result)) {
        Symmetry guard = facts[result.guard], exit = facts[result.exit];
        bool is_deterministic = guard.kind == SYMMETRY_CONSTANT && exit.kind == SYMMETRY_CONSTANT;
        return context->bounds[id].is_finite || is_deterministic
                   ? symmetry_select(guard, symmetry_select(exit, facts[result.carried]))
                   : NO_SYMMETRY;
    }
    if (context->bounds[id].is_finite)
        return derive_finite_node(graph, id, facts, context);
    // A value that may be NaN has no symmetry. But the range analysis is imprecise for constants
    // that change between iterations, and a function of those is still constant.
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    bool has_unknown_operand = false;
    for (size_t i = 0; i < node->operand_count; i++)
        has_unknown_operand |= isnan(facts[operands[i]].value) != 0;
    Symmetry pure = derive_pure_function(node, operands, facts);
    return has_unknown_operand && node->kind != NODE_CALL && pure.kind == SYMMETRY_CONSTANT
               ? pure
               : NO_SYMMETRY;
}

static void transfer_symmetry(const Graph *graph, NodeId id, void *facts, const void *context) {
    ((Symmetry *)facts)[id] = compute_symmetry(graph, id, facts, context);
}

static bool widen_symmetry(void *fact, const void *other) {
    Symmetry *current = fact, previous = *current;
    *current = symmetry_join(previous, *(const Symmetry *)other);
    return current->kind != previous.kind || current->is_atomless != previous.is_atomless ||
           (isnan(current->value) && !isnan(previous.value));
}

void graph_prove_exact(const Graph *graph, const NodeId *roots, size_t root_count,
                       const MirrorMap *mirrors, bool *is_exact) {
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    g_autofree Bounds *bounds = graph_compute_bounds(graph, regions);
    DataflowAnalysis analysis = {sizeof(Symmetry), transfer_symmetry, widen_symmetry,
                                 &(Symmetry){SYMMETRY_NONE, false, NAN},
                                 &(SymmetryContext){mirrors, bounds}};
    g_autofree Symmetry *facts = dataflow_solve(graph, regions, &analysis);
    for (size_t k = 0; k < root_count; k++) {
        NodeId root = roots[k];
        is_exact[k] = facts[root].kind == SYMMETRY_CONSTANT ||
                      (facts[root].kind == SYMMETRY_ODD && bounds[root].is_finite &&
                       bounds[root].moments > 1);
    }
}
