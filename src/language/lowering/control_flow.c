// Masks, jumps, and the merging of variables where paths join.
#include "language/lowering/control_flow.h"

#include "ir/algebra.h"
#include "language/lowering/elementwise.h"

VariableSnapshot *snapshot_new(Compiler *compiler, GPtrArray *variables) {
    VariableSnapshot *snapshot =
        g_malloc(sizeof *snapshot + variables->len * sizeof *snapshot->states);
    snapshot->variables = g_ptr_array_ref(variables);
    for (size_t i = 0; i < variables->len; i++) {
        Variable *variable = variables->pdata[i];
        value_ref(variable_get_value(compiler, variable));
        snapshot->states[i] = variable->state;
    }
    compiler_charge_work(compiler, variables->len, COST_NODE);
    return snapshot;
}

void snapshot_free(VariableSnapshot *snapshot) {
    if (!snapshot)
        return;
    for (size_t i = 0; i < snapshot->variables->len; i++)
        value_unref(snapshot->states[i].value);
    g_ptr_array_unref(snapshot->variables);
    g_free(snapshot);
}

void snapshot_roll_back(const VariableSnapshot *snapshot) {
    for (size_t i = 0; i < snapshot->variables->len; i++)
        variable_set_state(snapshot->variables->pdata[i], snapshot->states[i]);
}

void snapshot_resume(Compiler *compiler, const VariableSnapshot *snapshot) {
    for (size_t i = 0; i < snapshot->variables->len; i++) {
        Variable *variable = snapshot->variables->pdata[i];
        // A new generation, because the abandoned path may have continued the old one.
        if (variable->state.generation != snapshot->states[i].generation)
            variable_set_value(compiler, variable, snapshot->states[i].value);
    }
}

// The operands are the condition and the two values.
static NodeId make_merged_element(Compiler *compiler, const ElementGenerator *generator,
                                  ElementIndex row, ElementIndex column) {
    NodeId x[MAX_GENERATOR_OPERAND_COUNT];
    generator_get_elements(compiler, generator, row, column, x);
    if (x[1] == x[2])
        return x[1];
    compiler_charge_work(compiler, 1, COST_NODE);
    return make_where(compiler->graph, x[0], x[1], x[2]);
}

// The operands are the condition and the value. The context is the failure message.
static NodeId make_required_element(Compiler *compiler, const ElementGenerator *generator,
                                    ElementIndex row, ElementIndex column) {
    NodeId x[MAX_GENERATOR_OPERAND_COUNT];
    generator_get_elements(compiler, generator, row, column, x);
    return graph_make_require(compiler->graph, x[1], x[0], generator->context);
}

// Returns `if_true` where `condition` is true and `if_false` elsewhere. Either may be undefined.
static Value *merge_values(Compiler *compiler, Variable *variable, NodeId condition, Value *if_true,
                           Value *if_false) {
    if (!if_true || !if_false) {
        if (variable->has_shape_conflict)
            return nullptr;
        if (!variable->name) // a function's result, which is read only where it is set
            return if_true ?: if_false;
        if (!if_true)
            condition = graph_make_binary(compiler->graph, OP_EQUAL, condition, compiler->zero);
        Value *value = if_true ?: if_false;
        return value_generate(
            compiler, value->shape,
            &(ElementGenerator){
                make_required_element,
                {value_new_scalar(compiler, condition), value},
                .context = "a variable is read that only a branch not taken would have set"});
    }
    if (!shape_broadcasts_to(if_true->shape, if_false->shape) ||
        !shape_broadcasts_to(if_false->shape, if_true->shape)) {
        variable->has_shape_conflict = true;
        return nullptr;
    }
    return value_generate(
        compiler, (if_true->shape.rank > if_false->shape.rank ? if_true : if_false)->shape,
        &(ElementGenerator){make_merged_element, .operands = {value_new_scalar(compiler, condition),
                                                              if_true, if_false}});
}

// Returns `earlier` where `condition` is true, and the variable's current state elsewhere.
static VariableState merge_states(Compiler *compiler, Variable *variable, NodeId condition,
                                  VariableState earlier) {
    VariableState current = variable->state;
    if (earlier.generation == current.generation)
        return current;
    Value *value = earlier.value == current.value
                       ? current.value
                       : merge_values(compiler, variable, condition, earlier.value, current.value);
    return (VariableState){value, ++compiler->last_generation};
}

void snapshot_merge(Compiler *compiler, const VariableSnapshot *snapshot, NodeId condition) {
    for (size_t i = 0; i < snapshot->variables->len; i++) {
        Variable *variable = snapshot->variables->pdata[i];
        variable_set_state(variable,
                           merge_states(compiler, variable, condition, snapshot->states[i]));
    }
}

NodeId intersect_masks(Compiler *compiler, NodeId outer, NodeId inner) {
    return inner == compiler->one ? outer
                                  : make_where(compiler->graph, outer, inner, compiler->zero);
}

NodeId unite_masks(Compiler *compiler, NodeId a, NodeId b) {
    return is_empty_mask(compiler, a)   ? b
           : is_empty_mask(compiler, b) ? a
                                        : graph_make_binary(compiler->graph, OP_MAX, a, b);
}

bool is_empty_mask(const Compiler *compiler, NodeId mask) {
    return is_constant_equal(compiler->graph, mask, 0);
}

NodeId make_truth_value(Compiler *compiler, NodeId condition) {
    const Node *node = graph_get_node(compiler->graph, condition);
    bool is_comparison = node->kind == NODE_OPERATION && node->operation >= OP_LESS &&
                         node->operation <= OP_NOT_EQUAL;
    return is_comparison
               ? condition
               : graph_make_binary(compiler->graph, OP_NOT_EQUAL, condition, compiler->zero);
}

NodeId make_where_mask(Compiler *compiler) {
    Graph *graph = compiler->graph;
    NodeId mask = compiler->one;
    for (const WhereBranch *branch = compiler->where_branch;
         branch && !is_empty_mask(compiler, mask); branch = branch->outer) {
        Value *condition = branch->condition;
        NodeId is_selected = compiler->zero;
        for (ElementLoop loop =
                 element_loop_init(condition->shape, value_needs_loop(compiler, condition),
                                   (LoopState){{&is_selected}});
             element_loop_advance(compiler, &loop);) {
            NodeId element = value_get_element(compiler, condition, loop.row, loop.column);
            is_selected = unite_masks(
                compiler, is_selected,
                graph_make_binary(graph, branch->is_true_branch ? OP_NOT_EQUAL : OP_EQUAL, element,
                                  compiler->zero));
            compiler_charge_work(compiler, 2, COST_NODE);
        }
        mask = intersect_masks(compiler, is_selected, mask);
    }
    return mask;
}

void jump_target_clear(JumpTarget *target) {
    g_clear_pointer(&target->snapshot, snapshot_free);
}

void jump_to_target(Compiler *compiler, JumpTarget *target, NodeId condition) {
    NodeId mask = compiler->control.mask;
    NodeId jump_mask = intersect_masks(compiler, mask, condition);
    if (is_empty_mask(compiler, condition))
        return;
    if (!target->snapshot) {
        target->snapshot = snapshot_new(compiler, target->variables);
        target->mask = jump_mask;
    } else {
        for (size_t i = 0; i < target->variables->len; i++) {
            VariableState *state = &target->snapshot->states[i];
            VariableState merged =
                merge_states(compiler, target->variables->pdata[i], target->mask, *state);
            value_ref(merged.value);
            value_unref(state->value);
            *state = merged;
        }
        target->mask = unite_masks(compiler, target->mask, jump_mask);
    }
    compiler->control.mask =
        condition == compiler->one
            ? compiler->zero
            : intersect_masks(compiler, mask, make_complement(compiler->graph, condition));
}

void join_jump_target(Compiler *compiler, const JumpTarget *target) {
    if (!target->snapshot)
        return;
    if (is_empty_mask(compiler, compiler->control.mask))
        snapshot_resume(compiler, target->snapshot);
    else
        snapshot_merge(compiler, target->snapshot, target->mask);
    compiler->control.mask = unite_masks(compiler, compiler->control.mask, target->mask);
}

bool may_take_coordinates(Compiler *compiler, const AstNode *node) {
    compiler_charge_work(compiler, 1, COST_READ);
    if (node->kind == AST_SAMPLE || (node->kind == AST_CALL && compiler->has_sampling_def))
        return true;
    for (const AstNode *child = node->first; child; child = child->next) {
        if (may_take_coordinates(compiler, child))
            return true;
    }
    return false;
}

void begin_unreachable_scope(Compiler *compiler, UnreachableScope *scope, GPtrArray *variables) {
    *scope = (UnreachableScope){.outer_control = compiler->control,
                                .snapshot = snapshot_new(compiler, variables),
                                .target.variables = variables};
    compiler->control.mask = compiler->one;
    compiler->control.is_unreachable = true;
    compiler->control.break_target = compiler->control.continue_target = &scope->target;
}

void end_unreachable_scope(Compiler *compiler, UnreachableScope *scope) {
    snapshot_roll_back(scope->snapshot);
    snapshot_free(scope->snapshot);
    jump_target_clear(&scope->target);
    compiler->control = scope->outer_control;
}

bool is_error_ignorable(const Compiler *compiler) {
    return compiler->control.is_unreachable && compiler->error->code == ERROR_MODEL &&
           !(compiler->needs_constant && compiler->control.region_depth > 0);
}
