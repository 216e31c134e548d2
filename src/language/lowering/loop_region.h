// Lowers the body of a `for` statement, for one iteration or as a loop region.
#pragma once

#include "language/lowering/variables.h"

typedef struct {
    const AstNode *statement;
    size_t trip_count;
    Value *sequence;     // the vector or matrix that the loop runs over; null for a range
    int64_t start, step; // of a range
    Variable *variable;  // the loop variable
    bool is_variable_reassigned;
    GPtrArray *variables; // of Variable: those that the body may set, and the loop variable
} ForLoop;

// Sets the loop variable for `iteration`, counted from 0, and lowers the body.
bool lower_iteration(Compiler *compiler, const ForLoop *loop, ElementIndex iteration);

typedef enum {
    REGION_LOWERED,
    REGION_FAILED, // the error is set
    REGION_SLOWER, // the unrolled loop is small and runs faster
} RegionOutcome;

// Lowers the iterations from `first_iteration` on as one region. With any other outcome than
// REGION_LOWERED, the variables and the inputs are unchanged.
RegionOutcome lower_loop_region(Compiler *compiler, const ForLoop *loop, size_t first_iteration);
