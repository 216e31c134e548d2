// The builtins that map each row along an axis to a row: running totals, differences and sorting.
#include "language/lowering/axis.h"

// Returns `result`, which has the layout of `argument`, in the layout of the call's argument.
static Value *restore_layout(Compiler *compiler, const AxisArgument *argument, Value *result) {
    if (!argument->is_by_row)
        return value_reshape(compiler, result, make_vector_shape(shape_size(result->shape)));
    return argument->is_transposed ? value_transpose(compiler, result) : result;
}

typedef struct {
    Operation operation;
    // The latest element that was made, so that several reads in one loop share a running total.
    ElementIndex row;
    NodeId counter, total;
} RunningTotal;

// Makes the loop that reads a row carry its running total, so that the row is never stored.
static NodeId make_running_total(Compiler *compiler, const ElementGenerator *generator,
                                 ElementIndex row, ElementIndex column) {
    Graph *graph = compiler->graph;
    RunningTotal *scan = (RunningTotal *)generator->context; // the lazy value's own copy
    if (scan->counter == column.node && scan->row.node == row.node &&
        scan->row.offset == row.offset)
        return scan->total;
    NodeId term = value_get_element(compiler, generator->operands[0], row, column);
    NodeId previous = graph_make_carried(graph, graph_get_node(graph, column.node)->loop,
                                         get_identity(compiler, scan->operation));
    *scan = (RunningTotal){scan->operation, row, column.node,
                           graph_make_binary(graph, scan->operation, previous, term)};
    graph_set_next(graph, previous, scan->total);
    return scan->total;
}

Value *lower_scan(Compiler *compiler, const BuiltinCall *call) {
    AxisArgument argument;
    if (!lower_axis(compiler, call, false, &argument))
        return nullptr;
    Value *value = argument.value;
    Operation operation = call->builtin->operation;
    if (value->kind == VALUE_CONSTANTS && !argument.is_by_row) {
        Value *totals = value_new_constants(compiler, make_vector_shape(shape_size(value->shape)));
        combine_constants(compiler, value, operation, totals->constants);
        return totals;
    }
    bool is_region = value_needs_loop(compiler, value);
    if (is_region && shape_count_columns(value->shape) > MAX_UNROLLED_ROW_LENGTH &&
        (argument.is_by_row || value->shape.rank < 2)) {
        RunningTotal scan = {.operation = operation};
        ElementGenerator generator = {
            make_running_total, {value}, &scan, sizeof scan, .is_sequential = true};
        return restore_layout(compiler, &argument,
                              value_generate(compiler, value->shape, &generator));
    }
    Value *result = value_new_mutable(compiler, value->shape, is_region);
    NodeId total = get_identity(compiler, operation);
    LoopState state = {{&result->array, &total}};
    for (IndexLoop rows =
             index_loop_init((ElementIndex){}, shape_count_rows(value->shape), is_region, state);
         compiler_advance_loop(compiler, &rows);) {
        if (argument.is_by_row)
            total = get_identity(compiler, operation);
        for (IndexLoop columns = index_loop_init(
                 (ElementIndex){}, shape_count_columns(value->shape), is_region, state);
             compiler_advance_loop(compiler, &columns);) {
            NodeId term = value_get_element(compiler, value, rows.index, columns.index);
            bool is_first = columns.is_first && (argument.is_by_row || rows.is_first);
            total = is_first ? term : graph_make_binary(compiler->graph, operation, total, term);
            value_set_element(compiler, result, rows.index, columns.index, total);
            compiler_charge_work(compiler, 1, COST_NODE);
        }
    }
    return restore_layout(compiler, &argument, result);
}

Value *lower_diff(Compiler *compiler, const BuiltinCall *call) {
    AxisArgument argument;
    if (!lower_axis(compiler, call, true, &argument))
        return nullptr;
    Value *value = value_store(compiler, argument.value);
    size_t length = MAX(shape_count_columns(value->shape), 1) - 1;
    Shape shape = argument.is_by_row ? make_matrix_shape(value->shape.lengths[0], length)
                                     : make_vector_shape(length);
    ViewAxis rows = {.row_step = 1};
    Value *later = value_make_view(compiler, value, shape, rows,
                                   (ViewAxis){index_from_size(1), .column_step = 1});
    Value *earlier = value_make_view(compiler, value, shape, rows, (ViewAxis){.column_step = 1});
    return restore_layout(compiler, &argument,
                          value_apply_binary(compiler, OP_SUBTRACT, later, earlier));
}

static Value *sort_along_axis(Compiler *compiler, const BuiltinCall *call, bool returns_indices) {
    AxisArgument argument;
    if (!lower_axis(compiler, call, true, &argument))
        return nullptr;
    Value *value = argument.value;
    if (shape_size(value->shape) == 0)
        return call->values[0];
    if (!argument.is_by_row)
        return value_new_array(compiler, make_vector_shape(shape_size(value->shape)),
                               make_sorted_array(compiler, value, returns_indices));
    bool is_region = value_needs_loop(compiler, value);
    Value *result = value_new_mutable(compiler, value->shape, is_region);
    LoopState state = {{&result->array}};
    for (IndexLoop rows =
             index_loop_init((ElementIndex){}, value->shape.lengths[0], is_region, state);
         compiler_advance_loop(compiler, &rows);) {
        NodeId sorted = make_sorted_array(compiler, value_get_row(compiler, value, rows.index),
                                          returns_indices);
        for (IndexLoop columns =
                 index_loop_init((ElementIndex){}, value->shape.lengths[1], is_region, state);
             compiler_advance_loop(compiler, &columns);)
            value_set_element(compiler, result, rows.index, columns.index,
                              graph_make_read(compiler->graph, sorted,
                                              index_to_node(compiler->graph, columns.index)));
    }
    return restore_layout(compiler, &argument, result);
}

Value *lower_sort(Compiler *compiler, const BuiltinCall *call) {
    return sort_along_axis(compiler, call, false);
}

Value *lower_argsort(Compiler *compiler, const BuiltinCall *call) {
    return sort_along_axis(compiler, call, true);
}
