// Normalizes and checks subscripts. One that is provably valid needs no test at run time.
#include "language/lowering/subscripts.h"

#include "base/text.h"
#include "ir/algebra.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/elementwise.h"
#include "language/lowering/folding.h"
#include "language/lowering/index_analysis.h"

static AxisSelection select_whole_axis(size_t length, bool keeps_axis) {
    return (AxisSelection){
        .axis_length = length, .count = length, .keeps_axis = keeps_axis, .step = 1};
}

// Sets `bound` to null if `node` is omitted.
static bool lower_slice_bound(Compiler *compiler, const AstNode *node, Value **bound) {
    *bound = node->kind == AST_OMITTED ? nullptr : lower_expression(compiler, node);
    return *bound || node->kind == AST_OMITTED;
}

// `bound` is null if it was omitted, which leaves `position` unchanged.
static bool convert_slice_bound(Compiler *compiler, const AstNode *node, Value *bound,
                                const AxisSelection *axis, int64_t *position) {
    if (!bound)
        return true;
    compiler_set_current_node(compiler, node);
    if (!value_to_integer(compiler, bound, "A slice's bound", position))
        return false;
    int64_t length = (int64_t)axis->axis_length, is_backward = axis->step < 0;
    int64_t from_start = *position < 0 ? *position + length : *position;
    *position = CLAMP(from_start, -is_backward, length - is_backward);
    return true;
}

// Selects a window such as v[i:i + 3], if it has the same length and is in range in every
// iteration.
static bool select_moving_window(Compiler *compiler, Value *start, Value *stop,
                                 AxisSelection *axis) {
    if (!start || !stop || shape_size(start->shape) != 1 || shape_size(stop->shape) != 1 ||
        value_is_constant(start))
        return false;
    NodeId start_node = value_get_item(compiler, start, 0);
    IndexRange range;
    int64_t span;
    if (axis->step < 0 || !find_index_range(compiler, start_node, &range) ||
        !find_constant_difference(compiler, start_node, value_get_item(compiler, stop, 0), &span) ||
        span < 0 || range.low < 0 || range.high + (double)span > (double)axis->axis_length)
        return false;
    axis->start = (ElementIndex){start_node, 0};
    axis->count = count_range_items(0, span, axis->step);
    return true;
}

static bool select_slice(Compiler *compiler, const AstNode *slice, AxisSelection *axis) {
    if (slice->last->kind != AST_OMITTED &&
        !lower_integer(compiler, slice->last, "A slice's step", &axis->step))
        return false;
    if (axis->step == 0)
        return REJECT(compiler, "A slice's step must not be 0.");
    const AstNode *start_node = slice->first, *stop_node = start_node->next;
    Value *start, *stop;
    if (!lower_slice_bound(compiler, start_node, &start) ||
        !lower_slice_bound(compiler, stop_node, &stop))
        return false;
    if (!select_moving_window(compiler, start, stop, axis)) {
        int64_t length = (int64_t)axis->axis_length, end = axis->step > 0 ? length : -1;
        axis->start.offset = axis->step > 0 ? 0 : length - 1;
        if (!convert_slice_bound(compiler, start_node, start, axis, &axis->start.offset) ||
            !convert_slice_bound(compiler, stop_node, stop, axis, &end))
            return false;
        axis->count = count_range_items(axis->start.offset, end, axis->step);
    }
    if (axis->count <= 1) // so that a huge step cannot overflow in a product
        axis->step = 1;
    return true;
}

static bool is_index_in_range(double index, size_t length) {
    return index >= -(double)length && index < (double)length && index == floor(index);
}

static bool reject_index(Compiler *compiler, double index, size_t length) {
    if (index != floor(index))
        return REJECT(compiler, "An index must be a whole number, but this is %s.",
                      text_number(index).text);
    return REJECT(compiler, "Index %s is out of range for a length of %zu.%s",
                  text_number(index).text, length,
                  length > 0 && index == (double)length
                      ? " Indexes start at 0, so the last is one less than the length, or -1."
                      : "");
}

// A loop may end or skip an iteration before an invalid index is reached, so there only the run can
// tell whether it matters.
static bool may_skip_index(const Compiler *compiler) {
    const ControlState *control = &compiler->control;
    return control->loop_depth > 0 &&
           (control->mask != compiler->one || control->may_skip_iteration);
}

// Checks `index` in the first and last iteration of the enclosing regions. An invalid index is
// harmless in a branch that is not selected, as in where(i < n, v[i], 0).
static bool check_index(Compiler *compiler, NodeId index, size_t length) {
    if (!graph_get_node(compiler->graph, index)->is_uniform || may_skip_index(compiler))
        return true;
    for (int is_last = 0; is_last <= (compiler->control.region_depth > 0); is_last++) {
        double value, is_selected;
        if (!evaluate_at_loop_bound(compiler, index, is_last, &value) ||
            is_index_in_range(value, length))
            continue;
        NodeId mask = make_where_mask(compiler);
        if (evaluate_at_loop_bound(compiler, mask, is_last, &is_selected)
                ? is_selected != 0
                : !graph_get_node(compiler->graph, mask)->is_uniform)
            return reject_index(compiler, value, length);
    }
    return true;
}

static bool check_indexes(Compiler *compiler, Value *indexes, size_t length) {
    size_t count = indexes->kind == VALUE_NODES || indexes->kind == VALUE_CONSTANTS
                       ? shape_size(indexes->shape)
                       : indexes->kind == VALUE_FILLED;
    for (size_t i = 0; i < count && compiler_charge_work(compiler, 1, COST_READ / 2); i++) {
        double index;
        if (!(value_find_constant(indexes, i, &index) && is_index_in_range(index, length)) &&
            !check_index(compiler, value_get_item(compiler, indexes, i), length))
            return false;
    }
    return true;
}

// Returns whether node `id` is evidently not negative, as a count or a remainder is.
static bool is_nonnegative(const Graph *graph, NodeId id) {
    const Node *node = graph_get_node(graph, id);
    double constant;
    if (node->kind != NODE_OPERATION)
        return node->kind == NODE_SEARCH;
    return (node->operation == OP_MODULO || node->operation == OP_MAX) &&
           graph_is_constant(graph, graph_get_operands(graph, id)[node->operation == OP_MODULO],
                             &constant) &&
           constant >= 0;
}

// Counts a negative index from the end. The context is the length of the axis.
static NodeId make_wrapped_index(Compiler *compiler, const ElementGenerator *generator,
                                 ElementIndex row, ElementIndex column) {
    Graph *graph = compiler->graph;
    NodeId index = value_get_element(compiler, generator->operands[0], row, column);
    if (is_nonnegative(graph, index))
        return index;
    compiler_charge_work(compiler, 3, COST_NODE);
    return make_where(graph, make_less(graph, index, compiler->zero),
                      make_shifted(graph, *(const double *)generator->context, index), index);
}

// Sets the start of `axis` to the scalar `index`, if that is valid in every iteration.
static bool select_valid_index(Compiler *compiler, NodeId index, AxisSelection *axis) {
    double length = (double)axis->axis_length;
    IndexRange range;
    if (!find_index_range(compiler, index, &range) || range.low < -length || range.high >= length ||
        (range.low < 0 && range.high >= 0))
        return false;
    int64_t offset = range.low < 0 ? (int64_t)length : 0;
    axis->start = range.low == range.high ? (ElementIndex){.offset = offset + (int64_t)range.low}
                                          : (ElementIndex){index, offset};
    return true;
}

static bool select_indexes(Compiler *compiler, const AstNode *subscript, AxisSelection *axis) {
    Value *indexes = lower_expression(compiler, subscript);
    if (!indexes)
        return false;
    if (indexes->shape.rank == 2)
        return REJECT(compiler, "An index is a number or a vector, but this is %s.",
                      shape_describe(indexes->shape).text);
    if (indexes->shape.rank == 1 && indexes->is_condition)
        return REJECT(compiler, "A condition cannot select elements, because shapes are fixed "
                                "before the run. Write where(condition, v, 0).");
    axis->count = shape_size(indexes->shape);
    axis->keeps_axis = indexes->shape.rank == 1;
    if (!axis->keeps_axis &&
        select_valid_index(compiler, value_get_item(compiler, indexes, 0), axis))
        return true;
    if (!check_indexes(compiler, indexes, axis->axis_length))
        return false;
    double length = (double)axis->axis_length;
    axis->indexes = value_map(
        compiler,
        &(ElementGenerator){make_wrapped_index, {indexes}, &length, .context_size = sizeof length});
    return axis->indexes != nullptr;
}

bool lower_subscripts(Compiler *compiler, const AstNode *index, Shape shape,
                      ElementSelection *selection) {
    AxisSelection *rows = &selection->rows, *columns = &selection->columns;
    *rows = select_whole_axis(shape_count_rows(shape), shape.rank == 2);
    *columns = select_whole_axis(shape_count_columns(shape), true);
    if (index->child_count > 2 && shape.rank < 2)
        return REJECT_AT(compiler, index, "Two indexes need a matrix, but this is %s.",
                         shape_describe(shape).text);
    AxisSelection *axis = shape.rank == 2 ? rows : columns;
    for (const AstNode *subscript = index->first->next; subscript;
         subscript = subscript->next, axis = columns) {
        if (!(subscript->kind == AST_SLICE ? select_slice : select_indexes)(compiler, subscript,
                                                                            axis))
            return false;
    }
    compiler_set_current_node(compiler, index);
    if (rows->indexes && rows->keeps_axis && columns->indexes && columns->keeps_axis)
        return REJECT(compiler, "Only one of two indexes may be a vector. For those rows and "
                                "columns, write A[rows][:, columns].");
    selection->shape = SCALAR_SHAPE;
    if (rows->keeps_axis)
        selection->shape.lengths[selection->shape.rank++] = rows->count;
    if (columns->keeps_axis)
        selection->shape.lengths[selection->shape.rank++] = columns->count;
    return compiler_check_shape(compiler, selection->shape);
}

AxisPosition get_axis_position(Compiler *compiler, const AxisSelection *axis, ElementIndex k) {
    if (!axis->indexes)
        return (AxisPosition){
            true, .index = index_multiply_add(compiler->graph, axis->start, axis->step, k)};
    NodeId node = value_get_element(compiler, axis->indexes, (ElementIndex){}, k);
    double constant;
    if (graph_is_constant(compiler->graph, node, &constant) &&
        is_valid_index(constant, axis->axis_length))
        return (AxisPosition){true, .index = index_from_size((size_t)constant)};
    return (AxisPosition){.node = node};
}

NodeId make_checked_index(Compiler *compiler, AxisPosition position, size_t length) {
    Graph *graph = compiler->graph;
    if (position.is_valid)
        return index_to_node(compiler->graph, position.index);
    compiler_charge_work(compiler, 6, COST_NODE);
    NodeId nearest = graph_make_binary(
        graph, OP_MAX, graph_make_unary(graph, OP_FLOOR, position.node), compiler->zero);
    nearest = graph_make_binary(graph, OP_MIN, nearest, make_constant(graph, (double)length - 1));
    return graph_make_require(graph, position.node,
                              graph_make_binary(graph, OP_EQUAL, nearest, position.node),
                              "an index is out of range, or not a whole number");
}
