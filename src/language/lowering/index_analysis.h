// What is known at compile time about an index that depends on the counters of loop regions.
#pragma once

#include "language/lowering/iteration.h"

// The values that an index takes in all iterations of the enclosing regions.
typedef struct {
    double low, high;
} IndexRange;

// Returns whether `node` is an affine function of loop counters with integer coefficients, and if
// so sets its exact `range`.
bool find_index_range(const Compiler *compiler, NodeId node, IndexRange *range);

// Returns whether `b` - `a` is the same integer in every iteration, and if so sets `difference`.
bool find_constant_difference(const Compiler *compiler, NodeId a, NodeId b, int64_t *difference);

// Returns whether the value of `node` is known for the first iteration of every enclosing region,
// or for the last if `is_last`. If so, sets `value`.
bool evaluate_at_loop_bound(const Compiler *compiler, NodeId node, bool is_last, double *value);
