// Reads a name in an expression, and explains why an undefined one has no value.
#include "language/lowering/builtins.h"
#include "language/lowering/lowering.h"
#include "language/syntax/hints.h"

static Value *reject_undefined_name(Compiler *compiler, const AstNode *node) {
    const char *name = node->symbol->name;
    const Binding *binding = get_binding(compiler, node->symbol);
    if (get_variable(compiler, node)->has_shape_conflict)
        return REJECT(
            compiler,
            "The shape of '%s' depends on a branch that is chosen during the run. Give it "
            "the same shape in every branch, and before the 'if' or the loop.",
            name);
    if (node->is_local)
        return REJECT(compiler,
                      "'%s' is read before this function sets it. A name that a function sets is "
                      "local to it: pass the model's value as an argument, and return the new one.",
                      name);
    if (node->symbol->conditional_assignment_line > 0)
        return REJECT(compiler,
                      "'%s' has no value here, because the branch that sets it on line %u has not "
                      "run. Give it a value before the 'if'.",
                      name, node->symbol->conditional_assignment_line);
    if (binding->def || builtin_find(name))
        return REJECT(compiler, "'%s' is a function, and no variable has that name. Write %s(...).",
                      name, name);
    const char *hint = find_variable_hint(name);
    if (!hint)
        hint = compiler->is_derived_expression ? "Only outputs and params can be used here."
                                               : "Set it before this point, or give it in params.";
    compiler_set_error(compiler, node, ERROR_MODEL, "Unknown name '%s'. %s", name, hint);
    suggest_variable(compiler, name);
    return nullptr;
}

Value *lower_name(Compiler *compiler, const AstNode *name) {
    compiler_set_current_node(compiler, name);
    Variable *variable = get_variable(compiler, name);
    return variable_is_defined(variable) ? variable_read(compiler, variable)
                                         : reject_undefined_name(compiler, name);
}
