// Lowers blocks, assignments, `if` and jumps.
#include "ir/algebra.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/elementwise.h"
#include "language/lowering/lowering.h"

static bool lower_assignment(Compiler *compiler, const AstNode *statement) {
    const AstNode *target = statement->first;
    if (target->kind == AST_INDEX)
        return lower_element_assignment(compiler, statement);
    Value *value = lower_expression(compiler, statement->last);
    if (!value)
        return false;
    compiler_set_current_node(compiler, target);
    Variable *variable = get_variable(compiler, target);
    variable->is_assigned = true;
    return variable_assign(compiler, variable,
                           value_store_if_shared(compiler, value, target->symbol));
}

static bool lower_statements(Compiler *compiler, const AstNode *first);

// Lowers the statements or the arms of an `if`, from `first` on, where no lane executes them.
static bool lower_unreachable(Compiler *compiler, const AstNode *first,
                              bool lower(Compiler *, const AstNode *)) {
    const AstNode *node = first;
    while (node && !may_take_coordinates(compiler, node))
        node = node->next;
    if (!node)
        return true;
    g_autoptr(GPtrArray) variables = list_assigned_variables(compiler, first);
    UnreachableScope scope;
    begin_unreachable_scope(compiler, &scope, variables);
    bool ok =
        compiler_enter_level(compiler) && (lower(compiler, first) || is_error_ignorable(compiler));
    compiler->depth--;
    end_unreachable_scope(compiler, &scope);
    return ok;
}

static bool lower_condition(Compiler *compiler, const AstNode *expression, NodeId *condition) {
    Value *value = lower_expression(compiler, expression);
    if (!value)
        return false;
    if (shape_size(value->shape) != 1)
        return REJECT(compiler,
                      "The condition of 'if' must be one number, but this is %s. Write "
                      "where(condition, a, b) to choose for each element, max(condition) for any "
                      "element, or min(condition) for all.",
                      shape_describe(value->shape).text);
    *condition = make_truth_value(compiler, value_get_item(compiler, value, 0));
    return true;
}

static bool lower_arms(Compiler *compiler, const AstNode *first);

// Lowers the block `body` where `condition` is true, and the arms after it elsewhere.
static bool lower_conditional(Compiler *compiler, NodeId condition, const AstNode *body) {
    ControlState *control = &compiler->control;
    const AstNode *statement = compiler->current_node;
    NodeId outer_mask = control->mask;
    NodeId true_mask = intersect_masks(compiler, outer_mask, condition);
    NodeId false_mask =
        intersect_masks(compiler, outer_mask, make_complement(compiler->graph, condition));
    g_autoptr(GPtrArray) variables = list_assigned_variables(compiler, body);
    g_autoptr(VariableSnapshot) before = snapshot_new(compiler, variables);

    control->mask = true_mask;
    if (!lower_block(compiler, body))
        return false;
    NodeId mask_after_body = control->mask;
    g_autoptr(VariableSnapshot) after_body = snapshot_new(compiler, variables);

    snapshot_resume(compiler, before);
    control->mask = false_mask;
    bool ok = compiler_enter_level(compiler) && lower_arms(compiler, body->next);
    compiler->depth--;
    if (!ok)
        return false;

    compiler_set_current_node(compiler, statement);
    if (is_empty_mask(compiler, control->mask))
        snapshot_resume(compiler, after_body);
    else if (!is_empty_mask(compiler, mask_after_body))
        snapshot_merge(compiler, after_body, condition);
    bool has_jump = mask_after_body != true_mask || control->mask != false_mask;
    control->mask = has_jump ? unite_masks(compiler, mask_after_body, control->mask) : outer_mask;
    return true;
}

// `first` is a condition, the block of a final `else`, or null.
static bool lower_arms(Compiler *compiler, const AstNode *first) {
    for (const AstNode *arm = first; arm; arm = arm->next->next) {
        if (arm->kind == AST_BLOCK)
            return lower_block(compiler, arm);
        NodeId condition;
        if (!lower_condition(compiler, arm, &condition)) {
            if (!is_error_ignorable(compiler))
                return false;
            condition = compiler->zero;
        }
        const AstNode *body = arm->next;
        if (condition == compiler->one)
            return lower_block(compiler, body) &&
                   lower_unreachable(compiler, body->next, lower_arms);
        if (condition != compiler->zero)
            return lower_conditional(compiler, condition, body);
        if (!lower_unreachable(compiler, body->first, lower_statements))
            return false;
    }
    return true;
}

static bool lower_if(Compiler *compiler, const AstNode *statement) {
    compiler->control.branch_depth++;
    bool ok = lower_arms(compiler, statement->first);
    compiler->control.branch_depth--;
    return ok;
}

// Inside a loop, `return` is a `break`, after which lower_loop tests `has_returned`.
static bool lower_return(Compiler *compiler, const AstNode *statement) {
    Value *value = lower_expression(compiler, statement->first);
    if (!value)
        return false;
    CallFrame *frame = compiler->frame;

    variable_set_value(compiler, &frame->result, value);
    variable_set_value(compiler, &frame->has_returned, value_new_scalar(compiler, compiler->one));
    jump_to_target(compiler, compiler->control.break_target, compiler->one);
    return true;
}

static bool lower_def(Compiler *compiler, const AstNode *statement) {
    if (compiler->control.region_depth > 0) {
        compiler->needs_constant = true;
        return REJECT(compiler, "Line %u defines a function.", compiler->line);
    }
    Binding *binding = get_binding(compiler, statement->symbol);
    binding->def = statement;
    binding->is_called = false;
    compiler->has_sampling_def |= may_take_coordinates(compiler, statement);
    return true;
}

static bool lower_statement(Compiler *compiler, const AstNode *statement) {
    switch (statement->kind) {
    case AST_ASSIGN:
        return lower_assignment(compiler, statement);
    case AST_SAMPLE:
        return lower_sample(compiler, statement);
    case AST_FOR:
        return lower_loop(compiler, statement);
    case AST_IF:
        return lower_if(compiler, statement);
    case AST_BREAK:
        jump_to_target(compiler, compiler->control.break_target, compiler->one);
        return true;
    case AST_CONTINUE:
        jump_to_target(compiler, compiler->control.continue_target, compiler->one);
        return true;
    case AST_RETURN:
        return lower_return(compiler, statement);
    case AST_DEF:
        return lower_def(compiler, statement);
    default: // the model's final expression, which is lowered with the outputs
        return true;
    }
}

static bool lower_statements(Compiler *compiler, const AstNode *first) {
    size_t temporary_count = compiler->temporaries->len;
    for (const AstNode *statement = first; statement; statement = statement->next) {
        if (is_empty_mask(compiler, compiler->control.mask))
            return lower_unreachable(compiler, statement, lower_statements);
        compiler_set_current_node(compiler, statement);
        compiler_charge_work(compiler, 1, COST_AST_NODE);
        if (!lower_statement(compiler, statement) && !is_error_ignorable(compiler))
            return false;
        compiler->needs_constant = false;
        release_temporaries(compiler, temporary_count, nullptr);
        if (!compiler_check_budgets(compiler))
            return false;
    }
    return true;
}

bool dispatch_block(Compiler *compiler, const AstNode *block) {
    bool ok = compiler_enter_level(compiler) && lower_statements(compiler, block->first);
    compiler->depth--;
    return ok;
}
