// Numbers with a shape: a scalar, a vector, or a matrix stored by rows.
#pragma once

#include <math.h>
#include <stddef.h>

#include "base/arena.h"

typedef struct {
    int rank;          // 0, 1 or 2
    size_t lengths[2]; // only the first `rank` are defined
} Shape;

// Returns the number of elements.
static inline size_t shape_size(Shape shape) {
    return (shape.rank > 0 ? shape.lengths[0] : 1) * (shape.rank > 1 ? shape.lengths[1] : 1);
}

// Returns the name of the element at the row-major `index` of the array `name`, such as "m[1,2]".
// It is owned by `arena`, or is `name` itself for a scalar.
static inline const char *shape_format_element_name(Shape shape, const char *name, size_t index,
                                                    Arena *arena) {
    if (shape.rank == 2)
        return arena_printf(arena, "%s[%zu,%zu]", name, index / shape.lengths[1],
                            index % shape.lengths[1]);
    return shape.rank == 1 ? arena_printf(arena, "%s[%zu]", name, index) : name;
}

// Returns whether none of the `count` values is infinite or NaN.
static inline bool all_finite(const double *values, size_t count) {
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= isfinite(values[i]) != 0;
    return finite;
}

typedef struct {
    Shape shape;
    const double *values;
} Array;

typedef struct {
    const char *name;
    Array array;
} NamedArray;
