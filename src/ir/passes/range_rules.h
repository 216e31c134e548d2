// Interval arithmetic with tail bounds: the range rule of each operation.
#pragma once

#include "numerics/operations.h"

// What is proved about a random value, or about every element of an array.
typedef struct {
    bool is_finite; // almost surely; if false, the other members mean nothing
    bool is_integer;
    double low, high; // may be infinite
    double moments;   // E|x|^k is finite for every k below this
    // |x| grows no faster than this power of the normal inputs. It is 0 if x is bounded, even where
    // `low` and `high` do not say by what, and infinite if there is no such power.
    double growth;
} Bounds;

#define UNKNOWN_BOUNDS ((Bounds){.is_finite = false})

// Returns the bounds of a value in [low, high]; unknown unless both are finite.
Bounds bounds_from_interval(double low, double high);

// Returns the bounds of the constant `value`.
Bounds bounds_from_constant(double value);

// Returns bounds that hold for a value that satisfies `a` or `b`.
Bounds bounds_join(Bounds a, Bounds b);

// Returns the bounds of `operation` of `operands`. `is_square` says that the first two operands are
// the same value. Interval ends are moved outward by 8 ulp wherever the kernels round, and moments
// follow Hölder's inequality.
Bounds bounds_apply_operation(Operation operation, const Bounds *operands, bool is_square);
