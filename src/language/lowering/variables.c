// Looks up, reads and assigns variables.
#include "language/lowering/variables.h"

#include <string.h>

#include "language/lowering/folding.h"

enum { MAX_CANDIDATE_COUNT = 10000 }; // for a suggestion

static const Array *find_predefined_value(const char *name) {
    static const double pi = M_PI, infinity = INFINITY;
    static const Array values[] = {{.values = &pi}, {.values = &infinity}};
    return strcmp(name, "pi") == 0 ? &values[0] : strcmp(name, "inf") == 0 ? &values[1] : nullptr;
}

Binding *get_binding(Compiler *compiler, Symbol *symbol) {
    if (!symbol->binding) {
        symbol->binding = ARENA_NEW(compiler->arena, Binding, 1);
        symbol->binding->variable.name = symbol->name;
        symbol->binding->variable.initial_value = find_predefined_value(symbol->name);
        g_ptr_array_add(compiler->bindings, symbol->binding);
    }
    return symbol->binding;
}

Binding *get_named_binding(Compiler *compiler, const char *name) {
    return get_binding(compiler, symbol_table_intern(compiler->symbols, name, strlen(name)));
}

Variable *get_variable(Compiler *compiler, const AstNode *node) {
    if (!node->is_local)
        return &get_binding(compiler, node->symbol)->variable;
    Variable *variable = &compiler->frame->locals[node->slot];
    variable->name = node->symbol->name;
    return variable;
}

bool variable_is_defined(const Variable *variable) {
    return variable->state.value || variable->initial_value;
}

static Value *load_initial_value(Compiler *compiler, const Variable *variable) {
    const Array *array = variable->initial_value;
    size_t size = shape_size(array->shape);
    // R and MATLAB write a scalar as a list of one, which must give the same names and shapes.
    Shape shape = size == 1 && array->shape.rank == 1 ? SCALAR_SHAPE : array->shape;
    if (!variable->is_runtime_param || size == 0)
        return value_borrow_constants(compiler, shape, array->values);
    if (is_long_shape(compiler, shape))
        return value_new_array(
            compiler, shape,
            graph_make_parameter(compiler->graph, variable->parameter_index, (uint32_t)size));
    Value *value = value_new_nodes(compiler, shape);
    for (uint32_t i = 0; i < size; i++)
        value->items[i] = graph_make_parameter(compiler->graph, variable->parameter_index + i, 0);
    return value;
}

Value *variable_get_value(Compiler *compiler, Variable *variable) {
    if (variable->initial_value)
        variable_set_value(compiler, variable, load_initial_value(compiler, variable));
    return variable->state.value;
}

Value *variable_read(Compiler *compiler, Variable *variable) {
    Value *value = variable_get_value(compiler, variable);
    if (value->may_fold) {
        value->may_fold = false;
        value = value_fold_if_cheap(compiler, value);
        variable_set_state(variable, (VariableState){value, variable->state.generation});
    }
    variable->is_used = true;
    variable->is_unread_param = false;
    return value_make_temporary(value);
}

void variable_set_state(Variable *variable, VariableState state) {
    value_ref(state.value);
    value_unref(variable->state.value);
    variable->state = state;
    variable->initial_value = nullptr;
}

void variable_set_value(Compiler *compiler, Variable *variable, Value *value) {
    variable_set_state(variable, (VariableState){value, ++compiler->last_generation});
}

bool variable_assign(Compiler *compiler, Variable *variable, Value *value) {
    if (variable->is_unread_param && compiler->control.branch_depth == 0)
        return REJECT(compiler,
                      "'%s' is also in params, and setting it here would ignore that value. Remove "
                      "one of the two, or use another name.",
                      variable->name);
    variable_set_value(compiler, variable, value);
    variable->is_sampled = variable->is_used = variable->has_shape_conflict = false;
    return true;
}

static void add_variable(GPtrArray *variables, Variable *variable, uint64_t list_id) {
    if (variable->list_id != list_id)
        g_ptr_array_add(variables, variable);
    variable->list_id = list_id;
}

static void add_assigned_variables(Compiler *compiler, const AstNode *first, GPtrArray *variables,
                                   uint64_t list_id) {
    for (const AstNode *node = first; node; node = node->next) {
        compiler_charge_work(compiler, 1, COST_READ);
        if (node->kind == AST_ASSIGN || node->kind == AST_SAMPLE) {
            add_variable(variables, get_variable(compiler, ast_get_target_name(node)), list_id);
        } else if (node->kind == AST_RETURN) {
            add_variable(variables, &compiler->frame->result, list_id);
            add_variable(variables, &compiler->frame->has_returned, list_id);
        } else if (node->kind == AST_FOR || node->kind == AST_IF || node->kind == AST_BLOCK) {
            if (node->kind == AST_FOR)
                add_variable(variables, get_variable(compiler, node), list_id);
            add_assigned_variables(compiler, node->first, variables, list_id);
        }
    }
}

GPtrArray *list_assigned_variables(Compiler *compiler, const AstNode *first) {
    GPtrArray *variables = g_ptr_array_new();
    add_assigned_variables(compiler, first, variables, ++compiler->last_generation);
    return variables;
}

static void suggest_name(Compiler *compiler, const char *name, GPtrArray *candidates,
                         bool is_function) {
    for (size_t i = 0; i < compiler->bindings->len && candidates->len < MAX_CANDIDATE_COUNT; i++) {
        const Binding *binding = compiler->bindings->pdata[i];
        if (is_function ? binding->def != nullptr : variable_is_defined(&binding->variable))
            g_ptr_array_add(candidates, (char *)binding->variable.name);
    }
    compiler_charge_work(compiler, candidates->len, 8 * COST_NODE);
    g_ptr_array_add(candidates, nullptr);
    error_suggest_similar(compiler->error, name, (const char *const *)candidates->pdata);
}

void suggest_variable(Compiler *compiler, const char *name) {
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    suggest_name(compiler, name, candidates, false);
}

void suggest_function(Compiler *compiler, const char *name, GPtrArray *candidates) {
    suggest_name(compiler, name, candidates, true);
}
