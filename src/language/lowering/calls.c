// Lowers calls of a `def`, a builtin or a simulator. A `def` is expanded at each call.
#include <string.h>

#include "language/lowering/builtins.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/folding.h"
#include "language/lowering/lowering.h"
#include "language/syntax/hints.h"

typedef struct {
    const char *const *parameters; // ends with null
    size_t count, required_count;
} CallSignature;

// Returns false.
static bool append_usage(Compiler *compiler, const AstNode *call, CallSignature signature) {
    g_autofree char *parameters = g_strjoinv(", ", (char **)signature.parameters);
    error_append(compiler->error, " Write %s(%s).", call->symbol->name, parameters);
    return false;
}

static bool find_parameter(Compiler *compiler, const AstNode *call, CallSignature signature,
                           const AstNode *argument, size_t *index) {
    const char *name = argument->symbol->name;
    compiler_charge_work(compiler, signature.count, COST_READ);
    for (*index = 0; *index < signature.count; ++*index) {
        if (strcmp(signature.parameters[*index], name) == 0)
            return true;
    }
    compiler_set_error(compiler, argument, ERROR_MODEL, "%s has no argument '%s'.",
                       call->symbol->name, name);
    append_usage(compiler, call, signature);
    error_suggest_similar(compiler->error, name, signature.parameters);
    return false;
}

// Sets arguments[k], which is initially null, to the expression for parameter k.
static bool match_arguments(Compiler *compiler, const AstNode *call, CallSignature signature,
                            const AstNode **arguments) {
    size_t position = 0;
    for (const AstNode *argument = call->first; argument; argument = argument->next) {
        bool is_named = argument->kind == AST_NAMED;
        size_t index = position++;
        if (is_named && !find_parameter(compiler, call, signature, argument, &index))
            return false;
        if (index >= signature.count) {
            compiler_set_error(compiler, argument, ERROR_MODEL, "There are too many arguments.");
            return append_usage(compiler, call, signature);
        }
        if (arguments[index])
            return REJECT_AT(compiler, argument, "'%s' is given twice.",
                             signature.parameters[index]);
        arguments[index] = is_named ? argument->first : argument;
    }
    for (size_t index = 0; index < signature.required_count; index++) {
        if (!arguments[index]) {
            compiler_set_error(compiler, call, ERROR_MODEL, "The argument '%s' is missing.",
                               signature.parameters[index]);
            return append_usage(compiler, call, signature);
        }
    }
    return true;
}

static Value *combine_arguments(Compiler *compiler, const AstNode *call, Operation operation) {
    size_t temporary_count = compiler->temporaries->len;
    Value *result = lower_expression(compiler, call->first);
    for (const AstNode *argument = call->first->next; result && argument; argument = argument->next)
        result = release_temporaries(
            compiler, temporary_count,
            value_apply_binary(compiler, operation, result, lower_expression(compiler, argument)));
    return result;
}

// The graph builders do not fold loops, so a function of long constant arrays is folded here.
static Value *fold_builtin_result(Compiler *compiler, const BuiltinCall *call, Value *result) {
    if (!result || value_is_constant(result))
        return result;
    for (size_t k = 0; k < MAX_BUILTIN_PARAMETER_COUNT; k++) {
        const AstNode *argument = call->arguments[k];
        if (argument && argument->kind != AST_STRING &&
            !(call->values[k] && value_is_constant(call->values[k])))
            return result;
    }
    return value_fold(compiler, result);
}

static Value *call_builtin(Compiler *compiler, const AstNode *node, const Builtin *builtin) {
    if (builtin->is_variadic && node->child_count > 1 && node->first->next->kind != AST_NAMED)
        return combine_arguments(compiler, node, builtin->operation);
    BuiltinCall call = {.builtin = builtin, .node = node};
    CallSignature signature = {builtin->parameters, g_strv_length((char **)builtin->parameters),
                               builtin->required_count};
    if (!match_arguments(compiler, node, signature, call.arguments))
        return nullptr;
    for (size_t k = 0; k < signature.count; k++) {
        if (!call.arguments[k] || builtin->unlowered_mask >> k & 1)
            continue;
        call.values[k] = lower_expression(compiler, call.arguments[k]);
        if (!call.values[k])
            return nullptr;
    }
    compiler_set_current_node(compiler, node);
    return fold_builtin_result(compiler, &call, builtin->lower(compiler, &call));
}

static bool bind_parameters(Compiler *compiler, const AstNode *call, const AstNode *def,
                            CallFrame *frame) {
    size_t count = 0;
    g_autofree const char **names = g_new0(const char *, def->child_count);
    g_autofree const AstNode **arguments = g_new0(const AstNode *, def->child_count);
    for (const AstNode *name = def->first->next; name; name = name->next)
        names[count++] = name->symbol->name;
    if (!match_arguments(compiler, call, (CallSignature){names, count, count}, arguments))
        return false;
    for (size_t k = 0; k < count; k++) {
        Value *value = lower_expression(compiler, arguments[k]);
        if (!value)
            return false;
        variable_set_value(compiler, &frame->locals[k], value);
    }
    return true;
}

static Value *lower_def_block(Compiler *compiler, const AstNode *def) {
    CallFrame *frame = compiler->frame;
    variable_set_value(compiler, &frame->has_returned, value_new_scalar(compiler, compiler->zero));
    g_autoptr(GPtrArray) variables = g_ptr_array_new();
    g_ptr_array_add(variables, &frame->result);
    g_auto(JumpTarget) exit = {.variables = variables};
    ControlState outer = compiler->control;
    compiler->control.break_target = &exit;
    bool ok = lower_block(compiler, def->first);
    compiler_set_current_node(compiler, def);
    if (ok)
        join_jump_target(compiler, &exit);
    compiler->control = outer;
    if (ok && !frame->result.state.value)
        return REJECT(compiler,
                      "'%s' returns values of different shapes, chosen during the run. Return the "
                      "same shape from every branch.",
                      def->symbol->name);
    return ok ? value_make_temporary(frame->result.state.value) : nullptr;
}

static Value *expand_def(Compiler *compiler, const AstNode *call, Binding *binding,
                         CallFrame *frame) {
    const AstNode *def = binding->def;
    CallFrame *outer_frame = compiler->frame;
    compiler->frame = frame;
    binding->is_expanding = true;
    Value *result = def->first->kind == AST_BLOCK ? lower_def_block(compiler, def)
                                                  : lower_expression(compiler, def->first);
    binding->is_expanding = false;
    compiler->frame = outer_frame;
    if (!result && !outer_frame && compiler->error->code == ERROR_MODEL)
        error_append(compiler->error, " (In the call of %s on line %u.)", def->symbol->name,
                     call->location.line);
    return result;
}

static Value *call_def(Compiler *compiler, const AstNode *call, Binding *binding) {
    if (binding->is_expanding)
        return REJECT(compiler, "'%s' calls itself, and functions cannot. Write a loop.",
                      call->symbol->name);
    binding->is_called = true;
    size_t local_count = binding->def->local_count;
    g_autofree Variable *locals = g_new0(Variable, local_count);
    CallFrame frame = {.locals = locals};
    compiler_charge_work(compiler, 4 + local_count, COST_NODE);
    Value *result = bind_parameters(compiler, call, binding->def, &frame)
                        ? expand_def(compiler, call, binding, &frame)
                        : nullptr;
    for (size_t i = 0; i < local_count; i++)
        value_unref(locals[i].state.value);
    value_unref(frame.result.state.value);
    value_unref(frame.has_returned.state.value);
    return result;
}

static bool lower_simulator_inputs(Compiler *compiler, const AstNode *call,
                                   const Simulator *simulator, GArray *inputs) {
    if (call->child_count != simulator->input_count)
        return REJECT(compiler,
                      "The simulator '%s' takes %zu argument%s, one for each input vector, but has "
                      "%u here.",
                      simulator->name, simulator->input_count,
                      simulator->input_count == 1 ? "" : "s", call->child_count);
    const size_t *expected_size = simulator->input_sizes;
    for (const AstNode *argument = call->first; argument;
         argument = argument->next, expected_size++) {
        Value *value = lower_expression(compiler, argument);
        if (!value)
            return false;
        if (shape_size(value->shape) != *expected_size)
            return REJECT(compiler, "The simulator '%s' takes %s here, but this is %s.",
                          simulator->name, shape_describe(make_vector_shape(*expected_size)).text,
                          shape_describe(value->shape).text);
        g_array_append_vals(inputs, value_expand(compiler, value)->items, (guint)*expected_size);
    }
    compiler_set_current_node(compiler, call);
    return true;
}

static bool check_simulator_call(Compiler *compiler, const Simulator *simulator) {
    if (compiler->source->client_evaluates)
        return REJECT(compiler, "A job that a client evaluates cannot call the simulator '%s'.",
                      simulator->name);
    if (!simulator->input_sizes) {
        compiler_set_error(compiler, compiler->current_node, ERROR_UNAVAILABLE,
                           "The simulator '%s' has not been reached yet, so its sizes are unknown. "
                           "Try again once it is running.",
                           simulator->name);
        if (simulator->last_error)
            error_append(compiler->error, " The last error was: %s.", simulator->last_error);
        return false;
    }
    // Stored results are keyed by the call's number, so each execution needs a node of its own.
    if (compiler->control.region_depth == 0)
        return true;
    compiler->needs_constant = true;
    return REJECT(compiler, "Line %u calls a simulator.", compiler->line);
}

static Value *call_simulator(Compiler *compiler, const AstNode *call, size_t index) {
    const Simulator *simulator = &compiler->source->simulators[index];
    g_autoptr(GArray) inputs = g_array_new(false, false, sizeof(NodeId));
    size_t size = simulator->output_size;
    Shape shape = size == 1 ? SCALAR_SHAPE : make_vector_shape(size);
    if (!check_simulator_call(compiler, simulator) ||
        !lower_simulator_inputs(compiler, call, simulator, inputs) ||
        !compiler_check_shape(compiler, shape))
        return nullptr;
    Value *results = value_new_nodes(compiler, shape);
    graph_make_call(compiler->graph, (uint32_t)index,
                    intersect_masks(compiler, compiler->control.mask, make_where_mask(compiler)),
                    (const void *)inputs->data, inputs->len, results->items, size);
    compiler->simulator_used[index] = true;
    return results;
}

static Value *reject_unknown_function(Compiler *compiler, const Binding *binding) {
    const char *name = binding->variable.name, *hint = find_function_hint(name);
    if (variable_is_defined(&binding->variable))
        return REJECT(compiler,
                      "'%s' is a variable, not a function. Write %s[i] to index it, counting from "
                      "0, or %s * (...) to multiply.",
                      name, name, name);
    if (distribution_find(name))
        return REJECT(compiler,
                      "'%s' is a distribution. Declare an input with it on a line of its own: "
                      "x ~ %s(...).%s",
                      name, name,
                      strcmp(name, "gamma") == 0 ? " The gamma function is exp(lgamma(x))." : "");
    if (hint)
        return REJECT(compiler, "Unknown function '%s'. %s", name, hint);
    compiler_set_error(compiler, compiler->current_node, ERROR_MODEL, "Unknown function '%s'.",
                       name);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    builtin_list_names(candidates);
    for (size_t i = 0; i < compiler->source->simulator_count; i++)
        g_ptr_array_add(candidates, (char *)compiler->source->simulators[i].name);
    suggest_function(compiler, name, candidates);
    return nullptr;
}

Value *lower_call(Compiler *compiler, const AstNode *call) {
    Binding *binding = get_binding(compiler, call->symbol);
    if (binding->def)
        return call_def(compiler, call, binding);
    if (!binding->builtin)
        binding->builtin = builtin_find(call->symbol->name);
    bool may_be_simulator = !binding->builtin || binding->builtin->is_overridable;
    for (size_t i = 0; may_be_simulator && i < compiler->source->simulator_count; i++) {
        if (strcmp(compiler->source->simulators[i].name, call->symbol->name) == 0)
            return call_simulator(compiler, call, i);
    }
    return binding->builtin ? call_builtin(compiler, call, binding->builtin)
                            : reject_unknown_function(compiler, binding);
}

bool model_can_call(const char *name) {
#define X(token, text) text,
    static const char *const keywords[] = {KEYWORDS(X) nullptr};
#undef X
    const Builtin *builtin = builtin_find(name);
    return g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*$", name, 0, 0) &&
           !g_strv_contains(keywords, name) && !find_reserved_word_hint(name, strlen(name)) &&
           (!builtin || builtin->is_overridable);
}
