// The value columns of the operation table.
#include "numerics/operations.h"

const OperationInfo operations[OPERATION_COUNT] = {
#define X(constant, name, arity, picoseconds, smoothness, range, symmetry, derivative, margin)     \
    [constant] = {name, arity, picoseconds, SMOOTHNESS_##smoothness},
    OPERATIONS(X)
#undef X
};
