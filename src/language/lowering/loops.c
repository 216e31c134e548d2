// Lowers `for` statements. A loop becomes a region, whose size does not depend on the trip count,
// unless it is short or its body needs a constant that changes between iterations, such as the
// bound of v[0:t]. That is found by trying: if the body fails to lower inside a region, the region
// is abandoned and the loop is unrolled, which also gives any real error its exact iteration.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "ir/algebra.h"
#include "language/lowering/control_flow.h"
#include "language/lowering/elementwise.h"
#include "language/lowering/folding.h"
#include "language/lowering/loop_region.h"
#include "language/lowering/lowering.h"

enum {
    // A short loop is unrolled, so that its counter is a constant and its vectors stay scalar
    // nodes.
    MAX_SHORT_TRIP_COUNT = 16,
    MAX_UNROLL_FACTOR = 1024, // of nested short loops
    MAX_PEELED_ITERATION_COUNT = 2,
};

static bool lower_range(Compiler *compiler, const AstNode *range, ForLoop *loop) {
    if (range->child_count < 1 || range->child_count > 3)
        return REJECT_AT(compiler, range, "Write range(n), range(a, b) or range(a, b, step).");
    int64_t bounds[] = {0, 0, 1}, *bound = range->child_count == 1 ? bounds + 1 : bounds;
    for (const AstNode *argument = range->first; argument; argument = argument->next) {
        if (!lower_integer(compiler, argument, "A loop's bound", bound++))
            return false;
    }
    if (bounds[2] == 0)
        return REJECT(compiler, "A loop's step must not be 0.");
    loop->start = bounds[0];
    loop->step = bounds[2];
    loop->trip_count = count_range_items(bounds[0], bounds[1], bounds[2]);
    compiler_set_current_node(compiler, range);
    if (loop->trip_count <= get_operation_limit(compiler))
        return true;
    return reject_operation_count(compiler, (double)loop->trip_count);
}

static bool lower_iterable(Compiler *compiler, const AstNode *iterable, ForLoop *loop) {
    if (iterable->kind == AST_CALL && strcmp(iterable->symbol->name, "range") == 0)
        return lower_range(compiler, iterable, loop);
    loop->sequence = lower_expression(compiler, iterable);
    if (!loop->sequence)
        return false;
    if (loop->sequence->shape.rank == 0)
        return REJECT(compiler, "A loop runs over range(n) or a vector, but this is a scalar.");
    loop->trip_count = loop->sequence->shape.lengths[0];
    return true;
}

// Adds the value of the loop variable to an error in `iteration`.
static void append_iteration_to_error(Compiler *compiler, const ForLoop *loop, size_t iteration) {
    const Symbol *name = loop->statement->symbol;
    const Value *sequence = loop->sequence;
    double value = (double)(loop->start + (int64_t)iteration * loop->step);
    if (compiler->error->code == ERROR_MODEL && name->reading_statement_count > 0 &&
        (!sequence ||
         (sequence->shape.rank == 1 && value_find_constant(sequence, iteration, &value))))
        error_append(compiler->error, " (When %s is %s.)", name->name, text_number(value).text);
}

static bool unroll_iteration(Compiler *compiler, const ForLoop *loop, size_t iteration) {
    size_t temporary_count = compiler->temporaries->len;
    compiler_charge_work(compiler, 4, COST_NODE);
    if (!lower_iteration(compiler, loop, index_from_size(iteration))) {
        append_iteration_to_error(compiler, loop, iteration);
        return false;
    }
    release_temporaries(compiler, temporary_count, nullptr);
    return compiler_check_budgets(compiler);
}

// Unrolls the iterations from `*iteration` up to `stop`, or until every lane has left the loop.
static bool unroll_iterations(Compiler *compiler, const ForLoop *loop, size_t *iteration,
                              size_t stop) {
    for (; *iteration < stop && !is_empty_mask(compiler, compiler->control.mask); ++*iteration) {
        if (!unroll_iteration(compiler, loop, *iteration))
            return false;
    }
    return true;
}

static bool have_shapes_changed(const VariableSnapshot *snapshot) {
    for (size_t i = 0; i < snapshot->variables->len; i++) {
        const Value *before = snapshot->states[i].value;
        const Value *after = ((const Variable *)snapshot->variables->pdata[i])->state.value;
        if (after && (!before || !shapes_are_equal(before->shape, after->shape)))
            return true;
    }
    return false;
}

// If unrolling exceeded a limit, the reason why the loop is not a region is the more useful error.
static void explain_unrolling(Compiler *compiler, const ForLoop *loop, const Error *region_error,
                              bool needs_constant) {
    if (compiler->error->code != ERROR_LIMIT_EXCEEDED || region_error->code != ERROR_MODEL)
        return;
    if (needs_constant)
        error_append(compiler->error, " The loop on line %u has to be unrolled. %s",
                     loop->statement->location.line, region_error->detail);
    else
        *compiler->error = *region_error;
}

// Lowers the iterations from `*iteration` on as a region if possible. Variables often get their
// final shapes in the first iterations, so those are unrolled before another attempt.
static bool lower_long_loop(Compiler *compiler, const ForLoop *loop, size_t *iteration) {
    g_autofree Error *region_error = g_new0(Error, 1);
    bool needs_constant = false;
    for (size_t peeled_count = 0; *iteration < loop->trip_count; peeled_count++) {
        RegionOutcome outcome = lower_loop_region(compiler, loop, *iteration);
        if (outcome == REGION_LOWERED) {
            *iteration = loop->trip_count;
            return true;
        }
        if (outcome == REGION_SLOWER)
            break;
        if (compiler->error->code != ERROR_MODEL)
            return false;
        *region_error = *compiler->error;
        needs_constant = compiler->needs_constant;
        compiler->needs_constant = false;
        g_autoptr(VariableSnapshot) before = snapshot_new(compiler, loop->variables);
        if (!unroll_iterations(compiler, loop, iteration, *iteration + 1))
            return false;
        if (peeled_count == MAX_PEELED_ITERATION_COUNT || !have_shapes_changed(before) ||
            is_empty_mask(compiler, compiler->control.mask))
            break;
    }
    if (unroll_iterations(compiler, loop, iteration, loop->trip_count))
        return true;
    explain_unrolling(compiler, loop, region_error, needs_constant);
    return false;
}

static bool lower_iterations(Compiler *compiler, const ForLoop *loop) {
    ControlState *control = &compiler->control;
    size_t iteration = 0;
    bool is_short = loop->trip_count <= MAX_SHORT_TRIP_COUNT &&
                    loop->trip_count * control->unroll_factor <= MAX_UNROLL_FACTOR &&
                    compiler_can_expand(compiler, 0);
    control->unroll_factor *= is_short ? loop->trip_count : 1;
    bool ok = is_short ? unroll_iterations(compiler, loop, &iteration, loop->trip_count)
                       : lower_long_loop(compiler, loop, &iteration);
    if (!ok || iteration == loop->trip_count ||
        !may_take_coordinates(compiler, loop->statement->last))
        return ok;

    // Every lane has left the loop, but the inputs of the remaining iterations keep their
    // coordinates.
    UnreachableScope scope;
    begin_unreachable_scope(compiler, &scope, loop->variables);
    while (ok && iteration < loop->trip_count) {
        control->mask = compiler->one;
        ok = is_short ? unroll_iterations(compiler, loop, &iteration, loop->trip_count)
                      : lower_long_loop(compiler, loop, &iteration);
    }
    end_unreachable_scope(compiler, &scope);
    return ok;
}

bool lower_loop(Compiler *compiler, const AstNode *statement) {
    ForLoop loop = {.statement = statement, .variable = get_variable(compiler, statement)};
    if (!lower_iterable(compiler, statement->first, &loop))
        return false;
    g_autoptr(GPtrArray) variables = list_assigned_variables(compiler, statement->last);
    loop.variables = variables;
    loop.is_variable_reassigned = g_ptr_array_find(variables, loop.variable, nullptr);
    if (!loop.is_variable_reassigned)
        g_ptr_array_add(variables, loop.variable);

    ControlState outer = compiler->control;
    g_auto(JumpTarget) exit = {.variables = variables};
    compiler->control.break_target = &exit;
    compiler->control.loop_depth++;
    bool ok = lower_iterations(compiler, &loop);
    if (ok) {
        compiler_set_current_node(compiler, statement);
        join_jump_target(compiler, &exit);
    }
    compiler->control = outer;

    CallFrame *frame = compiler->frame;
    if (ok && frame && g_ptr_array_find(variables, &frame->has_returned, nullptr))
        jump_to_target(compiler, outer.break_target,
                       value_get_item(compiler, frame->has_returned.state.value, 0));
    return ok;
}
