// Names and their values: the model's global variables and functions, and the local variables of a
// function call. A variable and a function may have the same name.
#pragma once

#include "language/lowering/value.h"

typedef struct {
    Value *value; // a reference; null if the variable is undefined
    // Changes at each assignment, except a write to an array node that is guarded by the mask. So
    // of two states of one generation, the later is correct in the lanes of both, and needs no
    // merge.
    uint64_t generation;
} VariableState;

typedef struct {
    const char *name;
    VariableState state;
    const Array *initial_value; // of a param or a predefined name, until it is loaded
    bool is_runtime_param;
    uint32_t parameter_index; // of a run-time param's first element
    bool is_unread_param;
    bool is_assigned;        // by a statement
    bool is_sampled;         // by its latest assignment
    bool is_used;            // read since its latest assignment
    bool has_shape_conflict; // it is undefined because two branches gave it different shapes
    uint64_t list_id;        // private to list_assigned_variables
} Variable;

// What a global name refers to.
typedef struct Binding {
    Variable variable;
    const AstNode *def;
    bool is_called;    // since `def` was set
    bool is_expanding; // a call of `def` is being lowered
    const struct Builtin *builtin;
    uint32_t input_index; // valid if Compiler.sampled_names has this name there
} Binding;

// The variables of one call of a `def`.
typedef struct CallFrame {
    Variable *locals; // by slot
    Variable result, has_returned;
} CallFrame;

// Returns the binding of `symbol`, which is created on first use.
Binding *get_binding(Compiler *compiler, Symbol *symbol);

// As get_binding, for the symbol of `name`.
Binding *get_named_binding(Compiler *compiler, const char *name);

// Returns the local or global variable that the AST_NAME, AST_LOCAL or AST_FOR `node` names.
Variable *get_variable(Compiler *compiler, const AstNode *node);

// Returns whether `variable` has a value.
bool variable_is_defined(const Variable *variable);

// Returns the value of `variable`, or null, without counting as a use. The variable keeps the
// reference.
Value *variable_get_value(Compiler *compiler, Variable *variable);

// Returns the value of the defined `variable` as a temporary, and records the use.
Value *variable_read(Compiler *compiler, Variable *variable);

// Sets `variable` to `state`, and adds a reference to its value.
void variable_set_state(Variable *variable, VariableState state);

// Sets `variable` to `value`, which may be null, in a new generation.
void variable_set_value(Compiler *compiler, Variable *variable, Value *value);

// Performs a statement's assignment of `value`. Fails if that would discard an unread param.
bool variable_assign(Compiler *compiler, Variable *variable, Value *value);

// Returns the variables that the statements from `first` on may set, each once. A `return` sets
// the frame's `result` and `has_returned`. The caller owns the array.
GPtrArray *list_assigned_variables(Compiler *compiler, const AstNode *first);

// Adds the defined variable whose name is most similar to `name` to the error's suggestions.
void suggest_variable(Compiler *compiler, const char *name);

// As suggest_variable, among the `def`s and the `candidates`, an array of names that it extends.
void suggest_function(Compiler *compiler, const char *name, GPtrArray *candidates);
