// Lowers the subscripts of an AST_INDEX, with Python's rules for negative indexes and slices.
#pragma once

#include "language/lowering/value.h"

// The positions that one subscript selects on an axis.
typedef struct {
    size_t axis_length, count;
    bool keeps_axis;
    // If `indexes` is null, position k is start + k * step, and is in range in every iteration.
    ElementIndex start;
    int64_t step;
    Value *indexes; // counted from 0; they may be random, and invalid at run time
} AxisSelection;

typedef struct {
    AxisSelection rows, columns; // a vector is one row
    Shape shape;                 // of the selected elements
} ElementSelection;

// One selected position.
typedef struct {
    bool is_valid; // it is `index`; else it is `node`, which is checked at run time
    ElementIndex index;
    NodeId node;
} AxisPosition;

// Lowers the subscripts of `index`, whose base has `shape`. Fails if a subscript is invalid in an
// iteration that is certain to be executed.
bool lower_subscripts(Compiler *compiler, const AstNode *index, Shape shape,
                      ElementSelection *selection);

// Returns position `k` of `axis`.
AxisPosition get_axis_position(Compiler *compiler, const AxisSelection *axis, ElementIndex k);

// Returns the node of `position`, which is NaN where it is invalid for an axis of `length`.
NodeId make_checked_index(Compiler *compiler, AxisPosition position, size_t length);
