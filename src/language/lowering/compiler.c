// Reports a compilation's errors, and enforces its budgets.
#include "language/lowering/compiler.h"

#include <inttypes.h>
#include <stdckdint.h>

#include "language/lowering/shapes.h"

enum {
    WORK_PER_STEP = 128,
    VALUE_BYTES_PER_STEP = 32,
    MAX_EXPANSION_DEPTH = 1000, // the parser bounds the depth before functions are expanded
};

bool compiler_locate_error(Compiler *compiler) {
    // An exhausted graph returns NaN for every node, which makes other checks fail first.
    if (graph_is_exhausted(compiler->graph))
        fail(compiler->error, ERROR_LIMIT_EXCEEDED,
             "This compiles to more than the limit of %" PRIu64
             " steps. Use shorter loops or smaller arrays%s.",
             compiler->limits->steps,
             compiler->is_derived_expression ? ""
                                             : ", or ask the operator to raise the limit on steps");
    else if (compiler->work > compiler->step_budget * WORK_PER_STEP)
        fail(compiler->error, ERROR_LIMIT_EXCEEDED,
             "Compiling this takes more work than the limit of %" PRIu64
             " steps allows. Every unrolled iteration, function call and constant element counts: "
             "use fewer, or ask the operator to raise the limit on steps.",
             compiler->limits->steps);
    else if (compiler->value_bytes > compiler->step_budget * VALUE_BYTES_PER_STEP)
        fail(compiler->error, ERROR_LIMIT_EXCEEDED,
             "This holds more values at once than the limit of %" PRIu64
             " steps allows. Use smaller arrays or fewer calls, or ask the operator to raise the "
             "limit on steps.",
             compiler->limits->steps);
    error_set_location(compiler->error, compiler->script.text, compiler->current_node->location);
    return false;
}

void compiler_set_error(Compiler *compiler, const AstNode *node, ErrorCode code, const char *format,
                        ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fail(compiler->error, code, "%s", detail);
    compiler->current_node = node;
    compiler_locate_error(compiler);
}

bool compiler_charge_work(Compiler *compiler, uint64_t count, uint64_t unit_cost) {
    uint64_t cost;
    if (ckd_mul(&cost, count, unit_cost) || ckd_add(&compiler->work, compiler->work, cost))
        compiler->work = UINT64_MAX;
    return compiler->work <= compiler->step_budget * WORK_PER_STEP &&
           compiler->value_bytes <= compiler->step_budget * VALUE_BYTES_PER_STEP &&
           !graph_is_exhausted(compiler->graph);
}

bool compiler_check_budgets(Compiler *compiler) {
    return compiler_charge_work(compiler, 0, 0) || compiler_locate_error(compiler);
}

bool compiler_check_shape(Compiler *compiler, Shape shape) {
    uint64_t limit = compiler->step_budget;
    uint64_t rows = shape_count_rows(shape), columns = shape_count_columns(shape);
    if (rows <= limit && columns <= limit && rows * columns <= limit)
        return true;
    return REJECT_OVER_LIMIT(compiler,
                             "This is %s, and the limit is %" PRIu64
                             " elements. Use a smaller array or a loop, or ask the operator to "
                             "raise the limit on steps.",
                             shape_describe(shape).text, limit);
}

bool compiler_enter_level(Compiler *compiler) {
    if (compiler->depth++ < MAX_EXPANSION_DEPTH)
        return true;
    return REJECT_OVER_LIMIT(compiler,
                             "With its functions expanded, the nesting here is deeper than the "
                             "limit of %d levels. Assign the inner parts to variables.",
                             MAX_EXPANSION_DEPTH);
}

void compiler_record_loop_origins(Compiler *compiler) {
    while (compiler->loop_origins->len < graph_get_loop_count(compiler->graph))
        g_ptr_array_add(compiler->loop_origins, (void *)compiler->current_node);
}

Sampler *compiler_get_sampler(Compiler *compiler) {
    if (!compiler->sampler)
        compiler->sampler = sampler_new(compiler->graph);
    return compiler->sampler;
}
