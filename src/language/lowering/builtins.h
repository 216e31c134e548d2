// The functions that every model has. A row of the table in builtins.c adds one.
#pragma once

#include "language/lowering/elementwise.h"

enum { MAX_BUILTIN_PARAMETER_COUNT = 5 };

typedef struct Builtin Builtin;

typedef struct {
    const Builtin *builtin;
    const AstNode *node;
    const AstNode *arguments[MAX_BUILTIN_PARAMETER_COUNT]; // by parameter; null if omitted
    Value *values[MAX_BUILTIN_PARAMETER_COUNT];            // null if omitted or not lowered
} BuiltinCall;

// Returns the value of `call`, or sets the error and returns null.
typedef Value *BuiltinFunction(Compiler *compiler, const BuiltinCall *call);

struct Builtin {
    const char *name;
    BuiltinFunction *lower;
    const char *parameters[MAX_BUILTIN_PARAMETER_COUNT + 1];
    unsigned required_count;
    Operation operation;     // for builtins that share a BuiltinFunction
    unsigned unlowered_mask; // bit k leaves argument k for `lower` to lower
    bool is_variadic;        // several unnamed arguments are combined by `operation`
    bool is_overridable;     // a simulator may have this name, and then hides the builtin
};

// Returns the builtin called `name`, or null.
const Builtin *builtin_find(const char *name);

// Appends the names of all builtins to `names`.
void builtin_list_names(GPtrArray *names);

// reductions.c. Each takes an array and an optional axis.
BuiltinFunction lower_reduction, lower_mean, lower_norm, lower_logsumexp, lower_arg_extremum,
    lower_median;

// scans.c. Each takes an array and an optional axis.
BuiltinFunction lower_scan, lower_diff, lower_sort, lower_argsort;

// tables.c
BuiltinFunction lower_interp, lower_interp2, lower_searchsorted;

// linear_algebra.c
BuiltinFunction lower_cholesky, lower_solve;

// Returns the matrix product of `a` and `b`, with NumPy's rules for vectors. Fails if the inner
// lengths differ.
Value *multiply_matrices(Compiler *compiler, Value *a, Value *b);
