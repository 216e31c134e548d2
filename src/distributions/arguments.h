// Binds the arguments of a sampling statement to the parameters of its distribution.
#pragma once

#include "distributions/context.h"

// Chooses the parameterization that the arguments match, and fills `context->parameterization` and
// `context->arguments`. Returns false if it rejects the statement.
bool sampling_bind_arguments(SamplingContext *context);

// Returns whether argument `slot` broadcasts to the declared shape. If not, it rejects the
// statement.
bool sampling_check_broadcast(SamplingContext *context, size_t slot);

// Returns the element at `row` and `column` of argument `slot`, which broadcasts. An absent
// `lower=` or `upper=` is infinite.
NodeId sampling_read_argument(SamplingContext *context, size_t slot, ElementIndex row,
                              ElementIndex column);

// Returns one `row` of argument `slot`; its only row unless it is a matrix.
NodeVector sampling_get_argument_row(SamplingContext *context, size_t slot, size_t row);

// Returns the number of rows of `shape`, where a scalar or a vector has one.
static inline size_t get_shape_row_count(Shape shape) {
    return shape.rank > 1 ? shape.lengths[0] : 1;
}

// Returns the number of columns of `shape`, where a vector is a row.
static inline size_t get_shape_column_count(Shape shape) {
    return shape.rank > 0 ? shape.lengths[shape.rank - 1] : 1;
}
