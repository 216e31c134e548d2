// What the builtins that work along an axis share.
#pragma once

#include "language/lowering/builtins.h"

// The argument of a call, arranged so that the function works along each row.
typedef struct {
    Value *value;
    bool is_by_row; // else the function takes all elements as one sequence
    bool is_transposed;
} AxisArgument;

// Checks the axis of `call`, and sets `argument`. Without an axis, most of NumPy's functions take
// all elements. Those with `defaults_to_last_axis`, such as `diff` and `sort`, do not.
bool lower_axis(Compiler *compiler, const BuiltinCall *call, bool defaults_to_last_axis,
                AxisArgument *argument);

// Returns the identity element of OP_ADD, OP_MULTIPLY, OP_MIN or OP_MAX.
NodeId get_identity(Compiler *compiler, Operation operation);

// Combines the elements of the VALUE_CONSTANTS `value` in order, which is many times faster than
// folding a loop. Writes the running totals to `totals`, unless it is null, and returns the last.
double combine_constants(Compiler *compiler, const Value *value, Operation operation,
                         double *totals);

// Returns the array node of the sorted elements of the nonempty `value`, or of their indexes.
NodeId make_sorted_array(Compiler *compiler, Value *value, bool returns_indices);
