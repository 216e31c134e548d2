// Element-wise operations. Those on long arrays are lazy, so that an expression such as sum(x^2)
// becomes one loop with no intermediate array.
#include "language/lowering/elementwise.h"

#include <string.h>

#include "kernels/kernels.h"
#include "language/lowering/folding.h"

enum {
    // A lazy value with more operations is stored, so that nested uses cannot grow exponentially.
    MAX_LAZY_SIZE = 64,
    MAX_SHARED_LENGTH = 4096,
    PICOSECONDS_PER_COST = 40, // folding one scalar operation runs a kernel on a whole vector
    COST_LONG_DIVISION = 6000,
};

Value *value_generate_nodes(Compiler *compiler, Shape shape, const ElementGenerator *generator) {
    Value *result = value_new_nodes(compiler, shape);
    size_t column_count = shape_count_columns(shape);
    for (size_t i = 0; i < shape_size(shape) && compiler_charge_work(compiler, 1, COST_READ); i++)
        result->items[i] =
            generator->make_element(compiler, generator, index_from_size(i / column_count),
                                    index_from_size(i % column_count));
    return result;
}

Value *value_generate_array(Compiler *compiler, Shape shape, const ElementGenerator *generator) {
    if (shape_size(shape) <= 1)
        return value_generate_nodes(compiler, shape, generator);
    Value *lazy = value_new_lazy(compiler, shape, generator);
    return value_new_array(compiler, shape, value_get_array(compiler, lazy));
}

Value *value_store(Compiler *compiler, Value *value) {
    if (value->kind != VALUE_LAZY || (value->generator->is_view && value->lazy_size == 1))
        return value;
    Value *stored = value_new_array(compiler, value->shape, value_get_array(compiler, value));
    stored->is_condition = value->is_condition;
    return stored;
}

Value *value_store_if_shared(Compiler *compiler, Value *value, const Symbol *name) {
    bool is_shared = name->reading_statement_count > 1;
    return is_shared && shape_size(value->shape) <= MAX_SHARED_LENGTH ? value_store(compiler, value)
                                                                      : value;
}

Value *value_generate(Compiler *compiler, Shape shape, const ElementGenerator *generator) {
    if (!is_long_shape(compiler, shape))
        return value_generate_nodes(compiler, shape, generator);
    ElementGenerator lazy = *generator;
    for (size_t i = 0; i < MAX_GENERATOR_OPERAND_COUNT && lazy.operands[i]; i++) {
        const Value *operand = lazy.operands[i];
        bool is_broadcast = shape_size(operand->shape) < shape_size(shape);
        // An operand that already has a node per element would otherwise be copied to an array.
        if (!is_broadcast && operand->kind == VALUE_NODES)
            return value_generate_nodes(compiler, shape, generator);
        if (is_broadcast && !generator->keeps_operands)
            lazy.operands[i] = value_store(compiler, lazy.operands[i]);
    }
    Value *result = value_new_lazy(compiler, shape, &lazy);
    return result->lazy_size > MAX_LAZY_SIZE ? value_store(compiler, result) : result;
}

void generator_get_elements(Compiler *compiler, const ElementGenerator *generator, ElementIndex row,
                            ElementIndex column, NodeId *elements) {
    for (size_t i = 0; i < MAX_GENERATOR_OPERAND_COUNT && generator->operands[i]; i++)
        elements[i] = value_get_element(compiler, generator->operands[i], row, column);
}

static bool find_broadcast_shape(Compiler *compiler, Value *const *operands, Shape *shape) {
    *shape = operands[0]->shape;
    for (size_t i = 1; i < MAX_GENERATOR_OPERAND_COUNT && operands[i]; i++) {
        Shape other = operands[i]->shape;
        size_t rows = shape_count_rows(shape_count_rows(*shape) == 1 ? other : *shape);
        size_t columns = shape_count_columns(shape_count_columns(*shape) == 1 ? other : *shape);
        if (!shape_broadcasts_to(other, make_matrix_shape(rows, columns)))
            return REJECT(compiler,
                          "The shapes do not match: %s and %s. Counted from the last, lengths must "
                          "be equal or 1.",
                          shape_describe(*shape).text, shape_describe(other).text);
        int rank = MAX(shape->rank, other.rank);
        *shape = rank == 2   ? make_matrix_shape(rows, columns)
                 : rank == 1 ? make_vector_shape(columns)
                             : SCALAR_SHAPE;
    }
    return compiler_check_shape(compiler, *shape);
}

bool check_broadcast(Compiler *compiler, const Value *value, Shape shape) {
    if (shape_broadcasts_to(value->shape, shape))
        return true;
    return REJECT(compiler, "This is %s, which does not fit %s.", shape_describe(value->shape).text,
                  shape_describe(shape).text);
}

static bool is_filled(const Value *value) {
    return value->kind == VALUE_FILLED || shape_size(value->shape) == 1;
}

static bool all_operands_are(const ElementGenerator *generator, bool predicate(const Value *)) {
    for (size_t i = 0; i < MAX_GENERATOR_OPERAND_COUNT && generator->operands[i]; i++) {
        if (!predicate(generator->operands[i]))
            return false;
    }
    return true;
}

static Value *map_to_shape(Compiler *compiler, Shape shape, const ElementGenerator *generator) {
    if (is_long_shape(compiler, shape) && all_operands_are(generator, is_filled))
        return value_new_filled(
            compiler, shape,
            generator->make_element(compiler, generator, (ElementIndex){}, (ElementIndex){}));
    return value_generate(compiler, shape, generator);
}

Value *value_map(Compiler *compiler, const ElementGenerator *generator) {
    Shape shape;
    return find_broadcast_shape(compiler, generator->operands, &shape)
               ? map_to_shape(compiler, shape, generator)
               : nullptr;
}

// The remainder of a quotient that a double cannot hold exactly takes a slow path in the kernel.
static void charge_long_division(Compiler *compiler, double dividend, double divisor) {
    if (fabs(dividend / divisor) >= 0x1p50)
        compiler_charge_work(compiler, 1, COST_LONG_DIVISION);
}

static NodeId make_operation_element(Compiler *compiler, const ElementGenerator *generator,
                                     ElementIndex row, ElementIndex column) {
    Graph *graph = compiler->graph;
    Operation operation = *(const Operation *)generator->context;
    NodeId x[MAX_GENERATOR_OPERAND_COUNT] = {};
    generator_get_elements(compiler, generator, row, column, x);
    compiler_charge_work(compiler, 1,
                         COST_NODE + operations[operation].picoseconds / PICOSECONDS_PER_COST);
    double dividend, divisor;
    if (operation == OP_MODULO && graph_is_constant(graph, x[0], &dividend) &&
        graph_is_constant(graph, x[1], &divisor))
        charge_long_division(compiler, dividend, divisor);
    unsigned arity = operations[operation].arity;
    return arity == 1   ? graph_make_unary(graph, operation, x[0])
           : arity == 2 ? graph_make_binary(graph, operation, x[0], x[1])
                        : graph_make_ternary(graph, operation, x[0], x[1], x[2]);
}

// Runs the operation's kernel on long constant operands, a block at a time.
static Value *apply_to_constants(Compiler *compiler, Operation operation, Value *const *operands,
                                 Shape shape) {
    size_t size = shape_size(shape), column_count = shape_count_columns(shape);
    unsigned arity = operations[operation].arity;
    Value *result = value_new_constants(compiler, shape);
    const double *constants[MAX_OPERANDS] = {};
    size_t row_strides[MAX_OPERANDS] = {}, column_strides[MAX_OPERANDS] = {};
    for (size_t k = 0; k < arity; k++) {
        Shape operand_shape = operands[k]->shape;
        constants[k] = value_get_constants(compiler, operands[k]);
        row_strides[k] =
            shape_count_rows(operand_shape) > 1 ? shape_count_columns(operand_shape) : 0;
        column_strides[k] = shape_count_columns(operand_shape) > 1;
    }
    alignas(BLOCK_ALIGNMENT) double blocks[MAX_OPERANDS][BLOCK_POINTS] = {};
    for (size_t first = 0, row = 0, column = 0; first < size; first += BLOCK_POINTS) {
        size_t count = MIN(BLOCK_POINTS, size - first);
        for (size_t i = 0; i < count; i++) {
            for (size_t k = 0; k < arity; k++)
                blocks[k][i] = constants[k][row * row_strides[k] + column * column_strides[k]];
            if (operation == OP_MODULO)
                charge_long_division(compiler, blocks[0][i], blocks[1][i]);
            if (++column == column_count) {
                column = 0;
                row++;
            }
        }
        if (!compiler_charge_work(compiler, count, COST_READ / 2))
            break;
        kernels_get_active()->math->operation[operation](
            nullptr, (const double *[]){blocks[0], blocks[1], blocks[2]}, blocks[0], BLOCK_POINTS);
        memcpy(result->constants + first, blocks[0], count * sizeof(double));
    }
    return result;
}

Value *value_apply(Compiler *compiler, Operation operation, Value *const *operands) {
    ElementGenerator generator = {make_operation_element, .context = &operation,
                                  .context_size = sizeof operation};
    memcpy(generator.operands, operands, operations[operation].arity * sizeof(Value *));
    Shape shape;
    if (!find_broadcast_shape(compiler, generator.operands, &shape))
        return nullptr;
    if (!is_long_shape(compiler, shape) || all_operands_are(&generator, is_filled) ||
        !all_operands_are(&generator, value_is_constant))
        return map_to_shape(compiler, shape, &generator);
    if (operation != OP_POWER)
        return apply_to_constants(compiler, operation, operands, shape);
    // The graph builder replaces a power by cheaper operations, which round differently.
    double exponent;
    if (is_filled(operands[1]) && value_find_constant(operands[1], 0, &exponent) && exponent == 2)
        return apply_to_constants(compiler, OP_MULTIPLY, (Value *[]){operands[0], operands[0]},
                                  shape);
    return value_fold(compiler, value_generate_array(compiler, shape, &generator));
}

Value *value_apply_binary(Compiler *compiler, Operation operation, Value *a, Value *b) {
    return a && b ? value_apply(compiler, operation, (Value *[MAX_OPERANDS]){a, b}) : nullptr;
}

static ElementIndex find_source_index(Compiler *compiler, const ViewAxis *axis, ElementIndex row,
                                      ElementIndex column) {
    ElementIndex index = index_multiply_add(compiler->graph, axis->start, axis->row_step, row);
    return index_multiply_add(compiler->graph, index, axis->column_step, column);
}

static NodeId make_view_element(Compiler *compiler, const ElementGenerator *generator,
                                ElementIndex row, ElementIndex column) {
    const ViewAxis *axes = generator->context;
    return value_get_element(compiler, generator->operands[0],
                             find_source_index(compiler, &axes[0], row, column),
                             find_source_index(compiler, &axes[1], row, column));
}

static Value *copy_view_of_constants(Compiler *compiler, const Value *source, Shape shape,
                                     ViewAxis rows, ViewAxis columns) {
    Value *result = value_new_constants(compiler, shape);
    int64_t source_stride = (int64_t)shape_count_columns(source->shape);
    int64_t row_step = rows.row_step * source_stride + columns.row_step;
    int64_t column_step = rows.column_step * source_stride + columns.column_step;
    int64_t start = rows.start.offset * source_stride + columns.start.offset;
    double *element = result->constants;
    bool is_within_budget = compiler_charge_work(compiler, shape_size(shape), 2 * COST_COPY);
    for (int64_t i = 0; is_within_budget && i < (int64_t)shape_count_rows(shape); i++)
        for (int64_t j = 0; j < (int64_t)shape_count_columns(shape); j++)
            *element++ = source->constants[start + i * row_step + j * column_step];
    return result;
}

Value *value_make_view(Compiler *compiler, Value *source, Shape shape, ViewAxis rows,
                       ViewAxis columns) {
    if (source->kind == VALUE_FILLED)
        return value_new_filled(compiler, shape, source->fill);
    bool has_constant_start = index_is_constant(rows.start) && index_is_constant(columns.start);
    if (source->kind == VALUE_CONSTANTS && has_constant_start && is_long_shape(compiler, shape))
        return copy_view_of_constants(compiler, source, shape, rows, columns);
    ViewAxis axes[] = {rows, columns};
    return value_generate(
        compiler, shape,
        &(ElementGenerator){make_view_element, {source}, axes, sizeof axes, .is_view = true});
}

Value *value_get_row(Compiler *compiler, Value *source, ElementIndex row) {
    return value_make_view(compiler, source, make_vector_shape(shape_count_columns(source->shape)),
                           (ViewAxis){.start = row}, (ViewAxis){.column_step = 1});
}

Value *value_transpose(Compiler *compiler, Value *value) {
    if (value->shape.rank < 2)
        return value;
    return value_make_view(compiler, value,
                           make_matrix_shape(value->shape.lengths[1], value->shape.lengths[0]),
                           (ViewAxis){.column_step = 1}, (ViewAxis){.row_step = 1});
}
