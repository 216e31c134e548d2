// Tracks which lanes are inside a masked loop. A lane's scalars are saved when it leaves, so the
// body needs no masking except for arrays and calls. When few lanes remain they are packed
// together, so the cost of the loop follows the mean number of iterations rather than the greatest.
#include <string.h>

#include "backend/interpreter/executor.h"

enum {
    // Lanes are compacted when at most this many eighths of them would remain.
    MAX_REMAINING_EIGHTHS = 5,
};

// Sets the carried arrays to NaN in the active lanes whose `condition` is NaN.
static void invalidate_arrays(const Interpreter *interpreter, const LoopCode *loop,
                              const LaneSet *lanes, const double *condition) {
    for (size_t k = 0; k < loop->value_count; k++) {
        const LoopValue *value = &loop->values[k];
        interpreter->kernels->tiles->invalidate(interpreter_get_slot(interpreter, value->slot),
                                                value->length, interpreter->stride, condition,
                                                lanes->active, lanes->count);
    }
}

// Saves the final values of the `count` `leaving` lanes, and deactivates them. If `nan_source` is
// not null, the values are NaN where it is.
static void retire_lanes(const Interpreter *interpreter, const LoopCode *loop, LoopLanes *state,
                         const uint16_t *leaving, size_t count, const double *nan_source) {
    const uint16_t *outer_lanes = state->frame->outer_lanes;
    bool is_compacted = state->is_compacted;
    for (size_t k = 0; k < loop->value_count; k++) {
        if (loop->values[k].final_slot == NO_SLOT)
            continue;
        const double *values = interpreter_get_slot(interpreter, loop->values[k].slot);
        double *finals = interpreter_get_slot(interpreter, loop->values[k].final_slot);
        for (size_t i = 0; i < count; i++)
            finals[is_compacted ? outer_lanes[leaving[i]] : leaving[i]] = values[leaving[i]];
        for (size_t i = 0; nan_source && i < count; i++) {
            if (isnan(nan_source[leaving[i]]))
                finals[is_compacted ? outer_lanes[leaving[i]] : leaving[i]] = NAN;
        }
    }
    if (nan_source)
        invalidate_arrays(interpreter, loop, &state->lanes, nan_source);
    double *active = state->frame->active;
    for (size_t i = 0; i < count; i++)
        active[leaving[i]] = 0;
    state->active_count -= count;
}

// Sets target[i] to source[kept[i]], or to kept[i] if `source` is null. `target` may be `source`.
static void compact_lane_map(const uint16_t *source, const uint16_t *kept, size_t count,
                             uint16_t *target) {
    if (!source)
        memcpy(target, kept, count * sizeof *kept);
    for (size_t i = 0; source && i < count; i++)
        target[i] = source[kept[i]];
}

// Packs the active lanes at the start, in order, if that saves enough. The lanes that pad them are
// inactive copies of the last, so that they hold values on which the kernels are fast.
static void compact_if_sparse(const Interpreter *interpreter, const LoopCode *loop,
                              LoopLanes *state) {
    size_t active_count = state->active_count;
    size_t granularity = active_count > MAX_VECTOR_LANES ? SMALL_TILE_LANES : MAX_VECTOR_LANES;
    size_t count = (active_count + granularity - 1) & -granularity;
    if (!loop->can_compact || active_count == 0 ||
        8 * count > MAX_REMAINING_EIGHTHS * state->lanes.count)
        return;
    const TileKernels *tiles = interpreter->kernels->tiles;
    LoopFrame *frame = state->frame;
    for (size_t k = 0; k < loop->value_count; k++) {
        double *values = interpreter_get_slot(interpreter, loop->values[k].slot);
        tiles->compress(values, frame->active, state->lanes.count);
        for (size_t lane = active_count; lane < count; lane++)
            values[lane] = values[active_count - 1];
    }
    uint16_t kept[MAX_LANE_COUNT + MAX_VECTOR_LANES];
    tiles->list_lanes(frame->active, frame->active, state->lanes.count, kept);
    compact_lane_map(state->lanes.origins, kept, active_count, frame->origins);
    compact_lane_map(state->is_compacted ? frame->outer_lanes : nullptr, kept, active_count,
                     frame->outer_lanes);
    tiles->fill(frame->active, 1, count);
    for (size_t lane = active_count; lane < count; lane++) {
        frame->origins[lane] = frame->origins[active_count - 1];
        frame->active[lane] = 0;
    }
    state->is_compacted = true;
    state->lanes.origins = frame->origins;
    state->lanes.count = count;
}

// Writes the mask of the `count` top-level lanes, in which only the padding is inactive.
static void mark_rows_active(const Interpreter *interpreter, size_t count, double *active) {
    interpreter->kernels->tiles->fill(active, 1, count);
    for (size_t row = interpreter->row_count; row < interpreter->member_lanes; row++)
        active[row] = active[count - interpreter->member_lanes + row] = 0;
}

LoopLanes loop_lanes_enter(Interpreter *interpreter, const LoopCode *loop, const LaneSet *outer) {
    const TileKernels *tiles = interpreter->kernels->tiles;
    LoopFrame *frame = &interpreter->frames[outer->mask_depth];
    LoopLanes state = {.lanes = *outer, .frame = frame};
    state.lanes.active = frame->active;
    state.lanes.mask_depth++;
    if (!outer->active)
        mark_rows_active(interpreter, outer->count, frame->active);
    const double *guard = interpreter_get_slot(interpreter, loop->guard_slot);
    LaneSelection entering = tiles->restrict_mask(outer->active ? outer->active : frame->active,
                                                  guard, outer->count, frame->active);
    state.active_count = entering.count;
    if (entering.has_nan) {
        uint16_t invalid[MAX_LANE_COUNT];
        size_t invalid_count = 0;
        for (size_t lane = 0; lane < outer->count; lane++) {
            if (frame->active[lane] != 0 && isnan(guard[lane]))
                invalid[invalid_count++] = (uint16_t)lane;
        }
        retire_lanes(interpreter, loop, &state, invalid, invalid_count, guard);
    }
    compact_if_sparse(interpreter, loop, &state);
    return state;
}

void loop_lanes_exit(Interpreter *interpreter, const LoopCode *loop, LoopLanes *lanes,
                     bool is_last_iteration) {
    const double *exit =
        loop->exit_slot == NO_SLOT ? nullptr : interpreter_get_slot(interpreter, loop->exit_slot);
    if (!exit && !is_last_iteration)
        return;
    const double *active = lanes->frame->active;
    uint16_t leaving[MAX_LANE_COUNT + MAX_VECTOR_LANES];
    LaneSelection list = interpreter->kernels->tiles->list_lanes(
        active, is_last_iteration ? active : exit, lanes->lanes.count, leaving);
    if (list.count == 0)
        return;
    retire_lanes(interpreter, loop, lanes, leaving, list.count,
                 list.has_nan || is_last_iteration ? exit : nullptr);
    compact_if_sparse(interpreter, loop, lanes);
}
