// Builds the region of a `for` statement. Each variable that the body sets becomes a carried value.
#include "language/lowering/loop_region.h"

#include "ir/algebra.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/elementwise.h"

#include "language/lowering/inputs.h"

// The size up to which a loop is unrolled where that makes it faster.
enum { MAX_UNROLLED_NODE_COUNT = 65536 };

static Value *make_loop_variable(Compiler *compiler, const ForLoop *loop, ElementIndex iteration) {
    if (!loop->sequence) {
        ElementIndex value = index_multiply_add(
            compiler->graph, (ElementIndex){.offset = loop->start}, loop->step, iteration);
        return value_new_scalar(compiler, index_to_node(compiler->graph, value));
    }
    if (loop->sequence->shape.rank == 2)
        return value_get_row(compiler, loop->sequence, iteration);
    return value_new_scalar(
        compiler, value_get_element(compiler, loop->sequence, (ElementIndex){}, iteration));
}

bool lower_iteration(Compiler *compiler, const ForLoop *loop, ElementIndex iteration) {
    ControlState *control = &compiler->control;
    compiler_set_current_node(compiler, loop->statement);
    if (!variable_assign(compiler, loop->variable, make_loop_variable(compiler, loop, iteration)))
        return false;
    const JumpTarget *exit = control->break_target;
    NodeId entry_mask = control->mask, exit_mask = exit->mask;
    g_auto(JumpTarget) next_iteration = {.variables = loop->variables};
    JumpTarget *outer_target = control->continue_target;
    control->continue_target = &next_iteration;
    bool ok = lower_block(compiler, loop->statement->last);
    control->continue_target = outer_target;
    if (!ok)
        return false;
    compiler_set_current_node(compiler, loop->statement);
    join_jump_target(compiler, &next_iteration);
    if (exit->mask == exit_mask) // no lane left the loop in this iteration
        control->mask = entry_mask;
    return true;
}

// Returns whether `node` has a `break` for the enclosing loop, or a `return`.
static bool has_loop_exit(const AstNode *node, bool is_in_inner_loop) {
    if (node->kind != AST_BLOCK && node->kind != AST_FOR && node->kind != AST_IF)
        return node->kind == AST_RETURN || (node->kind == AST_BREAK && !is_in_inner_loop);
    for (const AstNode *child = node->first; child; child = child->next) {
        if (has_loop_exit(child, is_in_inner_loop || node->kind == AST_FOR))
            return true;
    }
    return false;
}

// Returns whether a loop should carry `value` as one array node, rather than as a node per element.
static bool is_carried_as_array(const Compiler *compiler, const Value *value) {
    return is_long_shape(compiler, value->shape) ||
           (value->kind == VALUE_ARRAY && shape_size(value->shape) > MAX_SELECTED_WRITE_LENGTH);
}

// Returns the value at the start of an iteration of `region`, for a variable that starts as
// `initial`.
static Value *carry_value(Compiler *compiler, LoopId region, Value *initial) {
    Graph *graph = compiler->graph;
    size_t size = shape_size(initial->shape);
    if (is_carried_as_array(compiler, initial))
        return value_new_array(
            compiler, initial->shape,
            graph_make_carried(graph, region, value_get_array(compiler, initial)));
    Value *carried = value_new_nodes(compiler, initial->shape);
    compiler_charge_work(compiler, size, 3 * COST_NODE);
    for (size_t i = 0; i < size; i++)
        carried->items[i] = graph_make_carried(graph, region, value_get_item(compiler, initial, i));
    return carried;
}

static bool set_next_value(Compiler *compiler, const Variable *variable, const Value *carried) {
    Value *next = variable->state.value;
    if (!next || !shapes_are_equal(next->shape, carried->shape)) {
        compiler->needs_constant = true;
        return REJECT(compiler, "The shape of '%s' changes between iterations.",
                      variable->name ?: "return");
    }
    if (carried->kind != VALUE_NODES)
        graph_set_next(compiler->graph, carried->array, value_get_array(compiler, next));
    for (size_t i = 0; carried->kind == VALUE_NODES && i < shape_size(carried->shape); i++)
        graph_set_next(compiler->graph, carried->items[i], value_get_item(compiler, next, i));
    return true;
}

static Value *make_final_value(Compiler *compiler, const Value *carried) {
    if (carried->kind != VALUE_NODES)
        return value_new_array(compiler, carried->shape,
                               graph_make_final(compiler->graph, carried->array));
    Value *final = value_new_nodes(compiler, carried->shape);
    for (size_t i = 0; i < shape_size(carried->shape); i++)
        final->items[i] = graph_make_final(compiler->graph, carried->items[i]);
    return final;
}

// One attempt to lower a loop as a region.
typedef struct {
    const ForLoop *loop;
    size_t first_iteration;
    LoopId id;
    NodeId first_node, exit_mask;
    VariableSnapshot *carried; // the variables at the start of an iteration
} RegionAttempt;

static bool lower_region_body(Compiler *compiler, RegionAttempt *attempt) {
    Graph *graph = compiler->graph;
    const ForLoop *loop = attempt->loop;
    for (size_t i = 0; i < loop->variables->len; i++) {
        Variable *variable = loop->variables->pdata[i];
        if (variable->state.value)
            variable_set_value(compiler, variable,
                               carry_value(compiler, attempt->id, variable->state.value));
    }
    attempt->carried = snapshot_new(compiler, loop->variables);

    ControlState outer = compiler->control, *control = &compiler->control;
    g_auto(JumpTarget) exit = {.variables = loop->variables, .mask = compiler->zero};
    uint32_t dimension = coordinate_layout_get_dimension(compiler->layout);
    NodeId counter = graph_get_loop(graph, attempt->id)->counter;
    NodeId stride = graph_defer_constant(graph);
    if (may_take_coordinates(compiler, loop->statement->last))
        control->coordinate_offset =
            make_sum(graph, outer.coordinate_offset, make_product(graph, stride, counter));
    control->may_skip_iteration |=
        outer.mask != compiler->one || has_loop_exit(loop->statement->last, false);
    control->mask = compiler->one;
    control->break_target = &exit;
    control->region_depth++;
    bool ok =
        lower_iteration(compiler, loop, (ElementIndex){counter, (int64_t)attempt->first_iteration});
    if (ok)
        join_jump_target(compiler, &exit);
    graph_resolve_constant(graph, stride,
                           coordinate_layout_get_dimension(compiler->layout) - dimension);
    attempt->exit_mask = exit.mask;
    *control = outer;
    return ok;
}

// Returns the initial value that a variable needs, given its value at the `end` of the body: NaN if
// it was undefined, or an array node if the body made it one. Returns null if `initial` is
// suitable.
static Value *revise_initial_value(Compiler *compiler, Value *initial, const Value *end) {
    if (!end)
        return nullptr;
    bool needs_array = is_carried_as_array(compiler, end);
    if (initial && (!needs_array || is_carried_as_array(compiler, initial)))
        return nullptr;
    if (!initial)
        initial = value_new_filled(compiler, end->shape, make_constant(compiler->graph, NAN));
    return needs_array ? value_convert_to_array(compiler, initial) : initial;
}

// Resets the variables to `entry`, with revised initial values. Returns a snapshot of the result.
// If none needs revision, it changes nothing and returns null.
static VariableSnapshot *revise_initial_values(Compiler *compiler, const VariableSnapshot *entry) {
    g_autofree Value **revised = g_new(Value *, entry->variables->len);
    bool has_revision = false;
    for (size_t i = 0; i < entry->variables->len; i++) {
        const Variable *variable = entry->variables->pdata[i];
        revised[i] = revise_initial_value(compiler, entry->states[i].value, variable->state.value);
        has_revision |= revised[i] != nullptr;
    }
    if (!has_revision)
        return nullptr;
    snapshot_roll_back(entry);
    for (size_t i = 0; i < entry->variables->len; i++) {
        VariableState state = entry->states[i];
        if (revised[i])
            variable_set_state(entry->variables->pdata[i],
                               (VariableState){revised[i], state.value
                                                               ? state.generation
                                                               : ++compiler->last_generation});
    }
    return snapshot_new(compiler, entry->variables);
}

static bool is_counter_function(const Graph *graph, NodeId id, LoopId loop) {
    const Node *node = graph_get_node(graph, id);
    return node->is_uniform && node->loop == loop;
}

// Returns whether node `id` is much cheaper once the counter of `loop` is a constant. A
// distribution with constant parameters can use a quantile table, and an array with constant
// indexes needs no storage.
static bool benefits_from_unrolling(const Graph *graph, NodeId id, LoopId loop) {
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    if (node->kind == NODE_READ || node->kind == NODE_WRITE) {
        const Node *array = graph_get_node(graph, operands[0]);
        return is_counter_function(graph, operands[1], loop) &&
               array->length <= MAX_SPECIALIZED_LENGTH &&
               (node->kind == NODE_WRITE || array->kind == NODE_ARRAY);
    }
    size_t uniform_count = 0;
    bool depends_on_counter = false;
    for (size_t i = 0; node->kind == NODE_FUNCTION && i < node->operand_count; i++) {
        uniform_count += graph_get_node(graph, operands[i])->is_uniform;
        depends_on_counter |= is_counter_function(graph, operands[i], loop);
    }
    return depends_on_counter && uniform_count + 1 == node->operand_count;
}

static bool is_faster_unrolled(const Compiler *compiler, const RegionAttempt *attempt) {
    const Graph *graph = compiler->graph;
    size_t node_count = graph_get_node_count(graph), body_size = 0;
    bool is_faster = false;
    for (NodeId id = attempt->first_node; id < node_count; id++) {
        NodeKind kind = graph_get_node(graph, id)->kind;
        body_size += kind != NODE_CARRIED && kind != NODE_CONSTANT;
        is_faster |= benefits_from_unrolling(graph, id, attempt->id);
    }
    size_t unrolled_size = body_size * graph_get_loop(graph, attempt->id)->trip_count;
    return is_faster && attempt->exit_mask == compiler->zero &&
           unrolled_size <= MAX_UNROLLED_NODE_COUNT && compiler_can_expand(compiler, unrolled_size);
}

static bool set_next_values(Compiler *compiler, const VariableSnapshot *carried) {
    for (size_t i = 0; i < carried->variables->len; i++) {
        const Value *value = carried->states[i].value;
        if (value && !set_next_value(compiler, carried->variables->pdata[i], value))
            return false;
    }
    return true;
}

static void set_final_values(Compiler *compiler, const RegionAttempt *attempt,
                             const VariableSnapshot *initial) {
    const ForLoop *loop = attempt->loop;
    for (size_t i = 0; i < loop->variables->len; i++) {
        const Value *carried = attempt->carried->states[i].value;
        Value *final = carried ? make_final_value(compiler, carried) : nullptr;
        if (final)
            final->may_fold =
                value_is_constant(initial->states[i].value) || initial->states[i].value->may_fold;
        // A lane outside the loop's guard keeps its initial value, so the generation continues.
        variable_set_state(loop->variables->pdata[i],
                           (VariableState){final, initial->states[i].generation});
    }
    if (attempt->exit_mask == compiler->zero && !loop->is_variable_reassigned)
        variable_set_value(
            compiler, loop->variable,
            make_loop_variable(compiler, loop, index_from_size(loop->trip_count - 1)));
}

// The shape and representation of a variable may be known only after the body is lowered. In that
// case this sets `*retry` to initial values with which to lower it again.
static RegionOutcome attempt_region(Compiler *compiler, const ForLoop *loop, size_t first_iteration,
                                    const VariableSnapshot *initial, VariableSnapshot **retry) {
    Graph *graph = compiler->graph;
    InputsMark mark = inputs_get_mark(compiler);
    compiler_set_current_node(compiler, loop->statement);
    RegionAttempt attempt = {loop, first_iteration,
                             .first_node = (NodeId)graph_get_node_count(graph)};
    attempt.id = graph_begin_loop(graph, (uint32_t)(loop->trip_count - first_iteration));
    compiler_record_loop_origins(compiler);
    RegionOutcome outcome = REGION_FAILED;
    if (lower_region_body(compiler, &attempt)) {
        if (is_faster_unrolled(compiler, &attempt)) {
            outcome = REGION_SLOWER;
        } else if (set_next_values(compiler, attempt.carried)) {
            if (retry)
                *retry = revise_initial_values(compiler, initial);
            if (!(retry && *retry) && inputs_repeat_in_loop(compiler, mark, attempt.id))
                outcome = REGION_LOWERED;
        }
    }
    graph_end_loop(graph, attempt.id, compiler->control.mask, attempt.exit_mask);
    if (outcome == REGION_LOWERED) {
        inputs_finish_loop(compiler, mark);
        set_final_values(compiler, &attempt, initial);
    } else {
        inputs_roll_back(compiler, mark);
    }
    snapshot_free(attempt.carried);
    return outcome;
}

RegionOutcome lower_loop_region(Compiler *compiler, const ForLoop *loop, size_t first_iteration) {
    g_autoptr(VariableSnapshot) entry = snapshot_new(compiler, loop->variables);
    g_autoptr(VariableSnapshot) retry = nullptr;
    RegionOutcome outcome = attempt_region(compiler, loop, first_iteration, entry, &retry);
    if (retry)
        outcome = attempt_region(compiler, loop, first_iteration, retry, nullptr);
    if (outcome != REGION_LOWERED)
        snapshot_roll_back(entry);
    return outcome;
}
