// Reads coordinates into slots, and mirrors them for the second member of a pair.
#include <string.h>

#include "backend/interpreter/executor.h"

// Points are generated fastest from a row that is a multiple of this.
constexpr size_t DRAW_ALIGNMENT = 64;

static Mirror get_mirror(const Interpreter *interpreter, const Instruction *instruction) {
    const Instruction *first = (const void *)interpreter->code->instructions->data;
    return interpreter->mirrors ? interpreter->mirrors[instruction - first] : MIRROR_KEEP;
}

// Writes `coordinate` of the pass's rows [first, end) to `values`, padded to whole vectors.
static void draw_rows(const Interpreter *interpreter, uint32_t coordinate, size_t first, size_t end,
                      double *values) {
    const ExecutorHooks *hooks = interpreter->hooks;
    hooks->draw(hooks->context, coordinate, interpreter->first_row + first, end - first, values);
    for (size_t i = end - first; i % MAX_VECTOR_LANES != 0; i++)
        values[i] = 0.5;
}

static void apply_mirror(const Interpreter *interpreter, Mirror mirror, const double *values,
                         double *mirrored, size_t count) {
    const MathKernels *math = interpreter->kernels->math;
    if (mirror == MIRROR_KEEP)
        memcpy(mirrored, values, count * sizeof *values);
    else
        (mirror == MIRROR_REFLECT ? math->reflect : math->half_shift)(nullptr, &values, mirrored,
                                                                      count);
}

static void defer_quantiles(Interpreter *interpreter, double *values, const LaneSet *lanes) {
    interpreter->pending_normals[interpreter->pending_normal_count++] = values;
    if (interpreter->pending_normal_count == MAX_QUANTILE_COLUMNS)
        interpreter_finish_draws(interpreter, lanes);
}

static void compute_quantiles(const Interpreter *interpreter, double *values, size_t count) {
    for (size_t first = 0; first < count; first += BLOCK_POINTS)
        interpreter->kernels->math->normal_quantiles((double *[]){values + first}, 1,
                                                     MIN(count - first, BLOCK_POINTS), 0);
}

// Draws the rows of compacted lanes. If `reflects_quantile`, member 1 gets the value of member 0.
static void draw_compacted(const Interpreter *interpreter, uint32_t coordinate, Mirror mirror,
                           bool reflects_quantile, const LaneSet *lanes, double *target) {
    alignas(BLOCK_ALIGNMENT) double values[MAX_LANE_COUNT];
    const uint16_t *origins = lanes->origins;
    size_t first = 0, end = interpreter->row_count, member_lanes = interpreter->member_lanes;
    if (interpreter->member_count == 1) {
        first = origins[0] / DRAW_ALIGNMENT * DRAW_ALIGNMENT;
        end = origins[lanes->count - 1] + 1U;
    }
    draw_rows(interpreter, coordinate, first, end, values);
    if (interpreter->member_count > 1)
        apply_mirror(interpreter, reflects_quantile ? MIRROR_KEEP : mirror, values,
                     values + member_lanes, member_lanes);
#pragma GCC unroll 4
    for (size_t lane = 0; lane < lanes->count; lane++)
        target[lane] = values[origins[lane] - first];
}

void interpreter_draw(Interpreter *interpreter, const Instruction *instruction,
                      const LaneSet *lanes) {
    double offset =
        interpreter->registers[interpreter_get_operands(interpreter, instruction)->index];
    uint32_t coordinate = instruction->index + (uint32_t)offset;
    double *target = interpreter_get_slot(interpreter, instruction->result);
    size_t member_lanes = interpreter->member_lanes;
    Mirror mirror = get_mirror(interpreter, instruction);
    bool is_normal = instruction->kind == INSTRUCTION_DRAW_NORMAL;
    bool is_paired = interpreter->member_count > 1;
    // A reflected normal is the negation of the original, which saves its quantile.
    bool can_defer = is_normal && (!is_paired || mirror == MIRROR_REFLECT);

    if (lanes->origins) {
        draw_compacted(interpreter, coordinate, mirror, can_defer, lanes, target);
    } else {
        alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
        bool is_slot_short = interpreter->width < BLOCK_POINTS;
        draw_rows(interpreter, coordinate, 0, interpreter->row_count,
                  is_slot_short ? block : target);
        if (is_slot_short)
            memcpy(target, block, member_lanes * sizeof *target);
        if (is_paired && !can_defer)
            apply_mirror(interpreter, mirror, target, target + member_lanes, member_lanes);
    }
    if (can_defer)
        defer_quantiles(interpreter, target, lanes);
    else if (is_normal)
        compute_quantiles(interpreter, target, lanes->count);
}

void interpreter_finish_draws(Interpreter *interpreter, const LaneSet *lanes) {
    size_t column_count = interpreter->pending_normal_count,
           member_lanes = interpreter->member_lanes;
    double *const *columns = interpreter->pending_normals;
    interpreter->pending_normal_count = 0;
    bool is_paired = interpreter->member_count > 1;
    if (!is_paired || !lanes->origins) {
        interpreter->kernels->math->normal_quantiles(columns, column_count,
                                                     is_paired ? member_lanes : lanes->count,
                                                     is_paired ? member_lanes : 0);
        return;
    }
    for (size_t k = 0; k < column_count; k++) {
        compute_quantiles(interpreter, columns[k], lanes->count);
        for (size_t lane = lanes->count; lane > 0 && lanes->origins[lane - 1] >= member_lanes;
             lane--)
            columns[k][lane - 1] = -columns[k][lane - 1];
    }
}
