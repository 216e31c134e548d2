// Allocates values, reads their elements, and converts between their representations.
#include "language/lowering/value.h"

#include <string.h>

#include "ir/algebra.h"

// Up to this size, a lazy element with a constant index is computed, even if its array is stored.
enum { MAX_RECOMPUTED_SIZE = 8 };

// The `storage_size` bytes after the returned value are zeroed and aligned like it.
static Value *allocate_value(Compiler *compiler, Shape shape, ValueKind kind, size_t storage_size) {
    Value *value = g_malloc0(sizeof *value + storage_size);
    value->shape = shape;
    value->kind = kind;
    value->line = compiler->line;
    value->next_loop = (LoopId)graph_get_loop_count(compiler->graph);
    value->loop_depth = compiler->control.loop_depth;
    value->byte_count = sizeof *value + storage_size;
    value->compiler = compiler;
    compiler->value_bytes += value->byte_count;
    compiler_charge_work(compiler, storage_size / sizeof(double), COST_COPY);
    return value_make_temporary(value);
}

Value *value_ref(Value *value) {
    if (value)
        value->reference_count++;
    return value;
}

void value_unref(Value *value) {
    if (!value || --value->reference_count > 0)
        return;
    for (size_t i = 0; value->kind == VALUE_LAZY && i < MAX_GENERATOR_OPERAND_COUNT; i++)
        value_unref(value->generator->operands[i]);
    value->compiler->value_bytes -= value->byte_count;
    g_free(value);
}

Value *value_make_temporary(Value *value) {
    g_ptr_array_add(value->compiler->temporaries, value_ref(value));
    return value;
}

Value *release_temporaries(Compiler *compiler, size_t count, Value *result) {
    GPtrArray *temporaries = compiler->temporaries;
    value_ref(result);
    while (temporaries->len > count)
        value_unref(g_ptr_array_steal_index_fast(temporaries, temporaries->len - 1));
    if (result)
        g_ptr_array_add(temporaries, result);
    return result;
}

Value *value_new_nodes(Compiler *compiler, Shape shape) {
    Value *value = allocate_value(compiler, shape, VALUE_NODES, shape_size(shape) * sizeof(NodeId));
    value->items = (NodeId *)(value + 1);
    return value;
}

Value *value_new_constants(Compiler *compiler, Shape shape) {
    Value *value =
        allocate_value(compiler, shape, VALUE_CONSTANTS, shape_size(shape) * sizeof(double));
    value->constants = (double *)(value + 1);
    return value;
}

Value *value_finish_constants(Compiler *compiler, Value *value) {
    return is_long_shape(compiler, value->shape) ? value : value_expand(compiler, value);
}

Value *value_borrow_constants(Compiler *compiler, Shape shape, const double *elements) {
    Value *value = allocate_value(compiler, shape, VALUE_CONSTANTS, 0);
    value->constants = (double *)elements;
    value->is_borrowed = true;
    return value_finish_constants(compiler, value);
}

Value *value_new_filled(Compiler *compiler, Shape shape, NodeId node) {
    if (is_long_shape(compiler, shape)) {
        Value *value = allocate_value(compiler, shape, VALUE_FILLED, 0);
        value->fill = node;
        return value;
    }
    Value *value = value_new_nodes(compiler, shape);
    for (size_t i = 0; i < shape_size(shape); i++)
        value->items[i] = node;
    return value;
}

Value *value_new_scalar(Compiler *compiler, NodeId node) {
    return value_new_filled(compiler, SCALAR_SHAPE, node);
}

Value *value_new_array(Compiler *compiler, Shape shape, NodeId array) {
    const Node *node = graph_get_node(compiler->graph, array);
    if (node->kind == NODE_DATA) { // the data lives as long as the graph
        Value *value = value_borrow_constants(compiler, shape, node->data);
        value->array = array;
        return value;
    }
    Value *value = allocate_value(compiler, shape, VALUE_ARRAY, 0);
    value->array = array;
    return value;
}

Value *value_new_lazy(Compiler *compiler, Shape shape, const ElementGenerator *generator) {
    Value *value =
        allocate_value(compiler, shape, VALUE_LAZY, sizeof *generator + generator->context_size);
    value->generator = (ElementGenerator *)(value + 1);
    *value->generator = *generator;
    if (generator->context_size > 0)
        value->generator->context =
            memcpy(value->generator + 1, generator->context, generator->context_size);
    size_t size = 1;
    for (size_t i = 0; i < MAX_GENERATOR_OPERAND_COUNT; i++)
        size += value_ref(generator->operands[i]) ? generator->operands[i]->lazy_size : 0;
    value->lazy_size = (uint32_t)MIN(size * MAX(generator->read_count, 1), UINT32_MAX);
    return value;
}

Value *value_new_mutable(Compiler *compiler, Shape shape, bool is_array) {
    if (!is_array || shape_size(shape) == 0)
        return value_new_nodes(compiler, shape);
    return value_new_array(
        compiler, shape,
        graph_make_filled_array(compiler->graph, compiler->zero, shape_size(shape)));
}

void value_set_element(Compiler *compiler, Value *value, ElementIndex row, ElementIndex column,
                       NodeId node) {
    ElementIndex index = find_flat_index(compiler, value->shape, row, column);
    if (value->kind == VALUE_NODES)
        value->items[index.offset] = node;
    else
        value->array = graph_make_write(compiler->graph, value->array,
                                        index_to_node(compiler->graph, index), node, compiler->one);
}

// The element's nodes are attributed to the line of the expression that defined it.
static NodeId make_lazy_element(Compiler *compiler, const Value *value, ElementIndex row,
                                ElementIndex column) {
    uint32_t outer_line = compiler->line;
    compiler_set_line(compiler, value->line);
    NodeId element = value->generator->make_element(compiler, value->generator, row, column);
    compiler_set_line(compiler, outer_line);
    return element;
}

// Returns whether `column` is the counter of a loop in which `value` and `row` do not change.
static bool is_sequential_read(const Graph *graph, const Value *value, ElementIndex row,
                               ElementIndex column) {
    const Node *counter = graph_get_node(graph, column.node);
    return counter->kind == NODE_COUNTER && column.offset == 0 &&
           counter->loop >= value->next_loop &&
           graph_get_node(graph, row.node)->loop < counter->loop;
}

static bool should_generate_element(const Graph *graph, const Value *value, ElementIndex row,
                                    ElementIndex column) {
    if (value->kind != VALUE_LAZY)
        return false;
    if (value->generator->is_sequential)
        return value->array == NAN_NODE && is_sequential_read(graph, value, row, column);
    return value->array == NAN_NODE || (index_is_constant(row) && index_is_constant(column) &&
                                        value->lazy_size <= MAX_RECOMPUTED_SIZE);
}

NodeId value_get_element(Compiler *compiler, Value *value, ElementIndex row, ElementIndex column) {
    if (value->kind == VALUE_FILLED)
        return value->fill;
    row = shape_count_rows(value->shape) == 1 ? (ElementIndex){} : row;
    column = shape_count_columns(value->shape) == 1 ? (ElementIndex){} : column;
    bool is_constant = index_is_constant(row) && index_is_constant(column);
    if (should_generate_element(compiler->graph, value, row, column))
        return make_lazy_element(compiler, value, row, column);

    ElementIndex index = find_flat_index(compiler, value->shape, row, column);
    if (is_constant && (size_t)index.offset >= shape_size(value->shape))
        return NAN_NODE; // the index lost its node to an exhausted graph
    if (is_constant && value->kind == VALUE_NODES)
        return value->items[index.offset];
    compiler_charge_work(compiler, 1, COST_NODE);
    if (is_constant && value->kind == VALUE_CONSTANTS)
        return make_constant(compiler->graph, value->constants[index.offset]);
    return graph_make_read(compiler->graph, value_get_array(compiler, value),
                           index_to_node(compiler->graph, index));
}

NodeId value_get_item(Compiler *compiler, Value *value, size_t index) {
    if (value->kind == VALUE_NODES)
        return value->items[index];
    size_t column_count = shape_count_columns(value->shape);
    return value_get_element(compiler, value, index_from_size(index / column_count),
                             index_from_size(index % column_count));
}

// Returns a mutable copy of `value`.
static Value *copy_elements(Compiler *compiler, Value *value, bool is_array) {
    Value *copy = value_new_mutable(compiler, value->shape, is_array);
    for (ElementLoop loop = element_loop_init(value->shape, is_array, (LoopState){{&copy->array}});
         element_loop_advance(compiler, &loop);) {
        // An exhausted graph has no counters, and a sequential value would be stored recursively.
        if (!graph_is_exhausted(compiler->graph))
            value_set_element(compiler, copy, loop.row, loop.column,
                              value_get_element(compiler, value, loop.row, loop.column));
    }
    return copy;
}

NodeId value_get_array(Compiler *compiler, Value *value) {
    Graph *graph = compiler->graph;
    size_t size = shape_size(value->shape);
    if (value->array != NAN_NODE || value->kind == VALUE_ARRAY)
        return value->array;
    if (value->kind == VALUE_LAZY)
        return value->array = copy_elements(compiler, value, true)->array;
    if (value->kind == VALUE_FILLED)
        return value->array = graph_make_filled_array(graph, value->fill, size);
    compiler_charge_work(compiler, size, COST_READ);
    return value->array = value->kind == VALUE_NODES
                              ? graph_make_array(graph, value->items, size)
                              : graph_make_data(graph, value->constants, size);
}

Value *value_convert_to_array(Compiler *compiler, Value *value) {
    Value *array = allocate_value(compiler, value->shape, VALUE_ARRAY, 0);
    array->array = value_get_array(compiler, value);
    array->may_fold = value->may_fold || value_is_constant(value);
    return array;
}

Value *value_expand(Compiler *compiler, Value *value) {
    if (value->kind == VALUE_NODES)
        return value;
    if (value->kind != VALUE_CONSTANTS)
        return copy_elements(compiler, value, false);
    Value *nodes = value_new_nodes(compiler, value->shape);
    if (compiler_charge_work(compiler, shape_size(value->shape), COST_NODE))
        graph_make_constants(compiler->graph, value->constants, shape_size(value->shape),
                             nodes->items);
    return nodes;
}

Value *value_reshape(Compiler *compiler, Value *value, Shape shape) {
    size_t size = shape_size(shape);
    if (shapes_are_equal(value->shape, shape))
        return value;
    if (value->kind == VALUE_FILLED)
        return value_new_filled(compiler, shape, value->fill);
    if (value->kind != VALUE_NODES)
        return value_new_array(compiler, shape, value_get_array(compiler, value));
    Value *copy = value_new_nodes(compiler, shape);
    memcpy(copy->items, value->items, size * sizeof(NodeId));
    return copy;
}

bool value_find_constant(const Value *value, size_t index, double *constant) {
    const Graph *graph = value->compiler->graph;
    switch (value->kind) {
    case VALUE_NODES:
        return graph_is_constant(graph, value->items[index], constant);
    case VALUE_FILLED:
        return graph_is_constant(graph, value->fill, constant);
    case VALUE_CONSTANTS:
        *constant = value->constants[index];
        return true;
    default:
        return false;
    }
}

bool value_is_constant(const Value *value) {
    size_t count = value->kind == VALUE_NODES ? shape_size(value->shape) : 1;
    double constant;
    for (size_t i = 0; i < count; i++) {
        if (!value_find_constant(value, i, &constant))
            return false;
    }
    compiler_charge_work(value->compiler, count, 2 * COST_COPY);
    return true;
}

const double *value_get_constants(Compiler *compiler, Value *value) {
    if (value->kind == VALUE_CONSTANTS)
        return value_make_temporary(value)->constants;
    double *constants = value_new_constants(compiler, value->shape)->constants;
    for (size_t i = 0; i < shape_size(value->shape); i++)
        value_find_constant(value, i, &constants[i]);
    return constants;
}

Value *value_compact_constants(Compiler *compiler, Value *value) {
    if (!is_long_shape(compiler, value->shape) || !value_is_constant(value))
        return value;
    Value *table = value_new_constants(compiler, value->shape);
    for (size_t i = 0; i < shape_size(value->shape); i++)
        value_find_constant(value, i, &table->constants[i]);
    return table;
}
