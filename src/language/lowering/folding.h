// Evaluates at compile time what depends on no input, and converts the values that must be
// constant, such as sizes and loop bounds.
#pragma once

#include "ir/regions.h"
#include "language/lowering/value.h"

// Returns the number of operations that one evaluation of the live nodes in `regions` takes if
// every loop runs to its trip count. Sets `costliest_loop`, unless it is null, to the region with
// the most.
double count_operations(const Graph *graph, const Regions *regions, LoopId *costliest_loop);

// Returns the constant equal to `value`. Returns `value` itself if it depends on an input, a
// run-time param or an open loop, or if evaluating it would exceed the work budget.
Value *value_fold(Compiler *compiler, Value *value);

// As value_fold, where the constant is only an optimization: the work comes from a small budget of
// its own, which does not depend on the limits.
Value *value_fold_if_cheap(Compiler *compiler, Value *value);

// Sets `constant` to `value`, which must be one finite number that is known before the run. `role`
// names it in the error, as in "A size".
bool value_to_constant(Compiler *compiler, Value *value, const char *role, double *constant);

// As value_to_constant, for an integer. It is clamped to +-1e18, so that sums do not overflow.
bool value_to_integer(Compiler *compiler, Value *value, const char *role, int64_t *integer);

// As value_to_integer, for the length of an axis, which must not be negative.
bool value_to_length(Compiler *compiler, Value *value, size_t *length);

// Lowers `expression`, and converts it as value_to_integer does.
bool lower_integer(Compiler *compiler, const AstNode *expression, const char *role,
                   int64_t *integer);

// Returns the limit on the operations of one evaluation, which bounds the time that it takes.
uint64_t get_operation_limit(const Compiler *compiler);

// Sets the error for an evaluation of `operation_count` operations, at the current node. Returns
// false.
bool reject_operation_count(Compiler *compiler, double operation_count);
