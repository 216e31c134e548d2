// Builds arrays element by element: from a generator, by an operation with NumPy's broadcasting, or
// as a view of another array. Each function chooses the representation of its result, a temporary.
#pragma once

#include "language/lowering/value.h"

// Returns the array of `shape` that `generator` computes. A short one is expanded to nodes, and a
// long one is lazy.
Value *value_generate(Compiler *compiler, Shape shape, const ElementGenerator *generator);

// As value_generate, but always returns a VALUE_NODES.
Value *value_generate_nodes(Compiler *compiler, Shape shape, const ElementGenerator *generator);

// As value_generate, but computes and stores all elements in one loop region. This suits a
// generator that makes loops itself.
Value *value_generate_array(Compiler *compiler, Shape shape, const ElementGenerator *generator);

// Sets elements[k] to the element of generator->operands[k], for each operand.
void generator_get_elements(Compiler *compiler, const ElementGenerator *generator, ElementIndex row,
                            ElementIndex column, NodeId *elements);

// As value_generate, in the shape to which the generator's operands broadcast. Fails if there is
// no such shape.
Value *value_map(Compiler *compiler, const ElementGenerator *generator);

// Returns `operation` of each element of the `operands`, whose count is its arity. Fails if their
// shapes do not broadcast.
Value *value_apply(Compiler *compiler, Operation operation, Value *const *operands);

// As value_apply, for two operands. Returns null if either is null.
Value *value_apply_binary(Compiler *compiler, Operation operation, Value *a, Value *b);

// Returns whether `value` broadcasts to `shape`, and sets the error if not.
bool check_broadcast(Compiler *compiler, const Value *value, Shape shape);

// Where one axis of a view's source is read: start + row_step * row + column_step * column, for the
// view's row and column.
typedef struct {
    ElementIndex start;
    int64_t row_step, column_step;
} ViewAxis;

// Returns the array of `shape` that selects elements of `source`, all of which are in range.
Value *value_make_view(Compiler *compiler, Value *source, Shape shape, ViewAxis rows,
                       ViewAxis columns);

// Returns `row` of the matrix `source` as a vector.
Value *value_get_row(Compiler *compiler, Value *source, ElementIndex row);

// Returns the transpose of a matrix, and any other `value` unchanged.
Value *value_transpose(Compiler *compiler, Value *value);

// Returns `value` in a form that is cheap to read repeatedly: a lazy value is computed and stored.
Value *value_store(Compiler *compiler, Value *value);

// Returns `value` for an assignment to `name`. It is stored if several statements read that name,
// unless it is so long that computing it again is faster than reading it from memory.
Value *value_store_if_shared(Compiler *compiler, Value *value, const Symbol *name);
