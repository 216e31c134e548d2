// The algebra of symmetry under an antithetic mirror: the symmetry rule of each operation. Here x
// is a node's value at a point, and x' is its value at the mirrored point.
#pragma once

#include "numerics/operations.h"

typedef enum {
    SYMMETRY_NONE,
    SYMMETRY_CONSTANT, // x is `value`, and depends on no coordinate
    SYMMETRY_EVEN,     // x' = x
    SYMMETRY_ODD,      // x + x' = 2 `value`
    SYMMETRY_SHIFTED,  // x' = x + `value` or x - `value`
} SymmetryKind;

typedef struct {
    SymmetryKind kind;
    bool is_atomless; // for an odd value: no single value has positive probability
    // NaN if it is deterministic but not known: it differs between iterations or elements, or a
    // double cannot hold it exactly.
    double value;
} Symmetry;

static inline Symmetry symmetry_from_kind(SymmetryKind kind, double value) {
    return (Symmetry){.kind = kind, .value = value};
}

#define NO_SYMMETRY symmetry_from_kind(SYMMETRY_NONE, 0)

// Returns whether x' = x.
static inline bool symmetry_is_even(Symmetry x) {
    return x.kind == SYMMETRY_EVEN || x.kind == SYMMETRY_CONSTANT;
}

// Returns whether `x` is random, and x + x' = 2 `center`.
static inline bool symmetry_is_odd_about(Symmetry x, double center) {
    return x.kind == SYMMETRY_ODD && x.value == center;
}

// Returns the symmetry of a value that is `a` or `b`, by a deterministic choice.
Symmetry symmetry_join(Symmetry a, Symmetry b);

// Returns the symmetry of a value that `selector` chooses among values of symmetry `candidates`.
Symmetry symmetry_select(Symmetry selector, Symmetry candidates);

// Returns the symmetry of `operation` of the finite `operands`. Those beyond its arity are
// constant.
Symmetry symmetry_apply_operation(Operation operation, const Symmetry operands[MAX_OPERANDS]);
