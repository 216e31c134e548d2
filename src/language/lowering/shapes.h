// Shape arithmetic. A vector counts as one row, and a scalar as one row of one column.
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/array.h"

#define SCALAR_SHAPE ((Shape){})

static inline Shape make_vector_shape(size_t length) {
    return (Shape){1, {length}};
}

static inline Shape make_matrix_shape(size_t row_count, size_t column_count) {
    return (Shape){2, {row_count, column_count}};
}

static inline size_t shape_count_rows(Shape shape) {
    return shape.rank > 1 ? shape.lengths[0] : 1;
}

static inline size_t shape_count_columns(Shape shape) {
    return shape.rank > 0 ? shape.lengths[shape.rank - 1] : 1;
}

// Returns whether `a` and `b` have the same rank and lengths.
static inline bool shapes_are_equal(Shape a, Shape b) {
    return a.rank == b.rank && shape_count_rows(a) == shape_count_rows(b) &&
           shape_count_columns(a) == shape_count_columns(b);
}

// Returns whether each axis of `shape` has length 1 or the length of that axis of `target`.
static inline bool shape_broadcasts_to(Shape shape, Shape target) {
    size_t rows = shape_count_rows(shape), columns = shape_count_columns(shape);
    return (rows == 1 || rows == shape_count_rows(target)) &&
           (columns == 1 || columns == shape_count_columns(target));
}

typedef struct {
    char text[64];
} ShapeDescription;

// Returns "a scalar", "a vector of 3" or "a 2-by-3 matrix".
static inline ShapeDescription shape_describe(Shape shape) {
    ShapeDescription description = {"a scalar"};
    if (shape.rank == 1)
        g_snprintf(description.text, sizeof description.text, "a vector of %zu", shape.lengths[0]);
    else if (shape.rank == 2)
        g_snprintf(description.text, sizeof description.text, "a %zu-by-%zu matrix",
                   shape.lengths[0], shape.lengths[1]);
    return description;
}

// Returns the length of Python's range(start, stop, step).
static inline size_t count_range_items(int64_t start, int64_t stop, int64_t step) {
    int64_t span = step > 0 ? stop - start : start - stop, stride = step > 0 ? step : -step;
    return span > 0 && stride > 0 ? (size_t)((span + stride - 1) / stride) : 0;
}
