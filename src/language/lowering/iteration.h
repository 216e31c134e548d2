// Loops over indexes and over the elements of an array, which are charged to the compiler's
// budgets. See ir/index_loop.h.
#pragma once

#include "ir/index_loop.h"
#include "language/lowering/compiler.h"
#include "language/lowering/shapes.h"

// Returns the row-major index of an element of an array of `shape`.
static inline ElementIndex find_flat_index(Compiler *compiler, Shape shape, ElementIndex row,
                                           ElementIndex column) {
    return index_flatten(compiler->graph, row, shape_count_columns(shape), column);
}

// As index_loop_advance. An unrolled loop also stops early if a budget is exceeded.
bool compiler_advance_loop(Compiler *compiler, IndexLoop *loop);

enum { MAX_UNROLLED_ROW_LENGTH = 16 };

// A loop over the elements of an array, by rows.
typedef struct {
    ElementIndex row, column; // for the body
    bool is_first;            // for the body: the element is known to be the first
    // The remaining members are private.
    IndexLoop rows, columns;
    bool is_in_row;
} ElementLoop;

// Returns a loop over the elements of `shape`. If `is_region`, only rows of up to
// MAX_UNROLLED_ROW_LENGTH are unrolled.
ElementLoop element_loop_init(Shape shape, bool is_region, LoopState state);

// As compiler_advance_loop.
bool element_loop_advance(Compiler *compiler, ElementLoop *loop);
