// Reads and sets the selected elements of an array.
#include <string.h>

#include "ir/algebra.h"
#include "language/lowering/elementwise.h"
#include "language/lowering/folding.h"
#include "language/lowering/lowering.h"
#include "language/lowering/subscripts.h"

typedef struct {
    AxisPosition row, column;
} ElementPosition;

// Returns the position in the indexed array of element [row, column] of the selected elements.
static ElementPosition locate_element(Compiler *compiler, const ElementSelection *selection,
                                      ElementIndex row, ElementIndex column) {
    const AxisSelection *rows = &selection->rows, *columns = &selection->columns;
    ElementIndex row_number = !rows->keeps_axis     ? (ElementIndex){}
                              : columns->keeps_axis ? row
                                                    : column;
    return (ElementPosition){
        get_axis_position(compiler, rows, row_number),
        get_axis_position(compiler, columns, columns->keeps_axis ? column : (ElementIndex){})};
}

static bool is_constant_position(AxisPosition position) {
    return position.is_valid && index_is_constant(position.index);
}

// Returns the row-major index of `position`, which is an invalid index where either of its own is.
static NodeId make_flat_index(Compiler *compiler, Shape shape, ElementPosition position) {
    Graph *graph = compiler->graph;
    if (position.row.is_valid && position.column.is_valid)
        return index_to_node(compiler->graph, find_flat_index(compiler, shape, position.row.index,
                                                              position.column.index));
    if (shape.rank < 2)
        return position.column.node;
    NodeId row = make_checked_index(compiler, position.row, shape.lengths[0]);
    NodeId column = make_checked_index(compiler, position.column, shape.lengths[1]);
    return make_sum(graph, make_scaled(graph, (double)shape.lengths[1], row), column);
}

// Reads one row or column of a matrix of nodes by an index that is not known to be valid, so that
// the result depends on no other elements.
static NodeId select_from_line(Compiler *compiler, const Value *matrix, ElementPosition position) {
    bool is_row = is_constant_position(position.row);
    size_t column_count = matrix->shape.lengths[1], count = matrix->shape.lengths[is_row];
    const NodeId *first = matrix->items + (is_row ? (size_t)position.row.index.offset * column_count
                                                  : (size_t)position.column.index.offset);
    g_autofree NodeId *line = g_new(NodeId, count);
    for (size_t i = 0; i < count; i++)
        line[i] = first[is_row ? i : i * column_count];
    compiler_charge_work(compiler, count, COST_READ);
    return graph_make_select(compiler->graph, (is_row ? position.column : position.row).node, line,
                             count);
}

static NodeId read_element(Compiler *compiler, const ElementGenerator *generator, ElementIndex row,
                           ElementIndex column) {
    Value *source = generator->operands[0];
    ElementPosition position = locate_element(compiler, generator->context, row, column);
    if (position.row.is_valid && position.column.is_valid)
        return value_get_element(compiler, source, position.row.index, position.column.index);
    if (shape_size(source->shape) == 0)
        return make_constant(compiler->graph, NAN);
    if (source->kind == VALUE_NODES && source->shape.rank == 2 &&
        (is_constant_position(position.row) || is_constant_position(position.column)))
        return select_from_line(compiler, source, position);
    compiler_charge_work(compiler, 1, COST_NODE);
    return graph_make_read(compiler->graph, value_get_array(compiler, source),
                           make_flat_index(compiler, source->shape, position));
}

static bool is_constant_axis(const AxisSelection *axis) {
    return axis->indexes ? value_is_constant(axis->indexes) : index_is_constant(axis->start);
}

Value *lower_index(Compiler *compiler, const AstNode *index, Value *source) {
    ElementSelection selection;
    if (!lower_subscripts(compiler, index, source->shape, &selection))
        return nullptr;
    const AxisSelection *rows = &selection.rows, *columns = &selection.columns;
    if (!rows->indexes && !columns->indexes) {
        int64_t row_step = rows->keeps_axis ? rows->step : 0;
        return value_make_view(
            compiler, source, selection.shape,
            columns->keeps_axis ? (ViewAxis){rows->start, .row_step = row_step}
                                : (ViewAxis){rows->start, .column_step = row_step},
            (ViewAxis){columns->start, .column_step = columns->keeps_axis ? columns->step : 0});
    }
    // The generator holds references to the indexes, to which its copy of the selection points.
    Value *first_indexes = rows->indexes ?: columns->indexes;
    Value *result = value_generate(
        compiler, selection.shape,
        &(ElementGenerator){read_element,
                            {source, first_indexes, rows->indexes ? columns->indexes : nullptr},
                            &selection,
                            .context_size = sizeof selection,
                            .keeps_operands = true});
    bool is_constant = result->kind != VALUE_NODES && value_is_constant(source) &&
                       is_constant_axis(rows) && is_constant_axis(columns);
    return is_constant ? value_fold(compiler, result) : result;
}

// Returns the value of `variable` as `kind`, a VALUE_NODES or VALUE_CONSTANTS that the caller may
// change. It is copied only if it is shared, so that an unrolled loop can fill it in linear time.
static Value *get_writable_value(Compiler *compiler, Variable *variable, ValueKind kind) {
    Value *value = variable->state.value, *copy = value;
    size_t size = shape_size(value->shape);
    if (value->kind == kind && value->reference_count == 1 && !value->is_borrowed) {
        value->array = value->is_ascending = NAN_NODE;
        value->knot_spacing = 0;
        value->is_condition = false;
    } else if (kind == VALUE_CONSTANTS) {
        copy = value_new_constants(compiler, value->shape);
        memcpy(copy->constants, value_get_constants(compiler, value), size * sizeof(double));
    } else {
        copy = value_new_nodes(compiler, value->shape);
        memcpy(copy->items, value_expand(compiler, value)->items, size * sizeof(NodeId));
    }
    variable_set_value(compiler, variable, copy);
    return copy;
}

// Makes each element that `position` may name a choice between `node` and its old value.
static void write_by_selection(Compiler *compiler, Value *target, ElementPosition position,
                               NodeId node) {
    Graph *graph = compiler->graph;
    size_t row_count = shape_count_rows(target->shape);
    size_t column_count = shape_count_columns(target->shape);
    NodeId row = make_checked_index(compiler, position.row, row_count);
    NodeId column = make_checked_index(compiler, position.column, column_count);
    compiler_charge_work(compiler, row_count * column_count, 4 * COST_NODE);
    for (size_t i = 0; i < row_count * column_count; i++) {
        size_t item_row = i / column_count, item_column = i % column_count;
        NodeId is_row =
            graph_make_binary(graph, OP_EQUAL, row, make_constant(graph, (double)item_row));
        NodeId is_column =
            graph_make_binary(graph, OP_EQUAL, column, make_constant(graph, (double)item_column));
        if (!is_constant_equal(graph, is_row, 0) && !is_constant_equal(graph, is_column, 0))
            target->items[i] =
                make_where(graph, make_product(graph, is_row, is_column), node, target->items[i]);
    }
}

// Sets elements of a VALUE_NODES or, if `values` and the selection are constant, a VALUE_CONSTANTS.
static void write_items(Compiler *compiler, Value *target, const ElementSelection *selection,
                        Value *values) {
    for (ElementLoop loop = element_loop_init(selection->shape, false, (LoopState){});
         element_loop_advance(compiler, &loop);) {
        ElementPosition position = locate_element(compiler, selection, loop.row, loop.column);
        int64_t index =
            find_flat_index(compiler, target->shape, position.row.index, position.column.index)
                .offset;
        if (target->kind == VALUE_CONSTANTS) {
            ElementIndex row = shape_count_rows(values->shape) > 1 ? loop.row : (ElementIndex){};
            ElementIndex column =
                shape_count_columns(values->shape) > 1 ? loop.column : (ElementIndex){};
            value_find_constant(
                values, (size_t)find_flat_index(compiler, values->shape, row, column).offset,
                &target->constants[index]);
            continue;
        }
        NodeId node = value_get_element(compiler, values, loop.row, loop.column);
        if (is_constant_position(position.row) && is_constant_position(position.column))
            target->items[index] = node;
        else
            write_by_selection(compiler, target, position, node);
    }
}

// Each write is guarded by the mask, so the variable stays in its generation.
static void write_array(Compiler *compiler, Variable *variable, const ElementSelection *selection,
                        Value *values) {
    Shape shape = variable->state.value->shape;
    NodeId array = value_get_array(compiler, variable->state.value);
    // A lazy read of the old array during the writes would force a copy of the whole array.
    if (values->kind == VALUE_LAZY)
        value_get_array(compiler, values);
    for (ElementLoop loop = element_loop_init(
             selection->shape, is_long_shape(compiler, selection->shape), (LoopState){{&array}});
         element_loop_advance(compiler, &loop);) {
        ElementPosition position = locate_element(compiler, selection, loop.row, loop.column);
        NodeId node = value_get_element(compiler, values, loop.row, loop.column);
        array = graph_make_write(compiler->graph, array, make_flat_index(compiler, shape, position),
                                 node, compiler->control.mask);
        compiler_charge_work(compiler, 1, COST_NODE);
    }
    variable_set_state(variable, (VariableState){value_new_array(compiler, shape, array),
                                                 variable->state.generation});
}

// Returns whether every position of `axis` is a valid constant.
static bool is_fixed_axis(const AxisSelection *axis) {
    double index;
    for (size_t i = 0; axis->indexes && i < axis->count; i++) {
        if (!value_find_constant(axis->indexes, i, &index) ||
            !is_valid_index(index, axis->axis_length))
            return false;
    }
    return index_is_constant(axis->start);
}

static void write_elements(Compiler *compiler, Variable *variable,
                           const ElementSelection *selection, Value *values) {
    const Value *target = variable->state.value;
    size_t size = shape_size(target->shape);
    bool is_fixed = is_fixed_axis(&selection->rows) && is_fixed_axis(&selection->columns);
    // Under a mask, the nodes would have to be merged one by one where the paths join.
    bool is_unconditional = is_fixed && compiler->control.mask == compiler->one;
    bool is_constant = is_unconditional && target->kind != VALUE_NODES && value_is_constant(target);
    bool keeps_nodes =
        target->kind == VALUE_NODES
            ? is_unconditional || (is_fixed && !is_long_shape(compiler, target->shape))
            : is_constant && size <= MAX_SPECIALIZED_LENGTH &&
                  compiler_can_expand(compiler, size) && !is_long_shape(compiler, selection->shape);
    if (is_constant && value_is_constant(values))
        write_items(compiler, get_writable_value(compiler, variable, VALUE_CONSTANTS), selection,
                    values);
    else if (keeps_nodes || size <= MAX_SELECTED_WRITE_LENGTH)
        write_items(compiler, get_writable_value(compiler, variable, VALUE_NODES), selection,
                    values);
    else
        write_array(compiler, variable, selection, values);
}

bool lower_element_assignment(Compiler *compiler, const AstNode *statement) {
    const AstNode *target = statement->first, *name = target->first;
    Variable *variable = get_variable(compiler, name);
    if (!variable_is_defined(variable) && !name->is_local && !variable->has_shape_conflict)
        return REJECT_AT(compiler, name,
                         "'%s' has no elements to set yet. Make it first, as in %s = zeros(n).",
                         variable->name, variable->name);
    size_t temporary_count = compiler->temporaries->len;
    const Value *old_value = lower_name(compiler, name);
    if (!old_value)
        return false;
    release_temporaries(compiler, temporary_count, nullptr); // the variable keeps its reference
    ElementSelection selection;
    if (!lower_subscripts(compiler, target, variable->state.value->shape, &selection))
        return false;
    Value *values = lower_expression(compiler, statement->last);
    if (!values || !check_broadcast(compiler, values, selection.shape))
        return false;
    compiler_set_current_node(compiler, target);
    write_elements(compiler, variable, &selection, values);
    variable->is_assigned = true;
    variable->is_used = false;
    return true;
}
