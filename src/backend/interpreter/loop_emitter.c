// Emits regions and loops. Each carried value has one buffer for the whole loop. Its next value is
// computed in that buffer where the schedule allows, and is otherwise moved there at the end of the
// iteration.
#include "backend/interpreter/emitter.h"

enum { MAX_COMPACTED_VALUES = 256 }; // packing more values costs more than it saves

// A value that a loop keeps in one buffer through all its iterations.
typedef struct {
    NodeId node;     // a carried value, or a captured one of which the loop has a copy
    BufferId buffer; // the loop holds a reference
    // For a carried scalar of a masked loop, the buffer of its final value. For a captured value,
    // its buffer outside the loop. Otherwise NO_BUFFER.
    BufferId outer_buffer;
} ResidentValue;

typedef struct {
    LoopId loop;
    ResidentValue *values; // the live carried values, and then the copies
    size_t carried_count, value_count;
} LoopLayout;

static uint32_t get_length(const Emitter *emitter, NodeId id) {
    return graph_get_node(emitter->graph, id)->length;
}

static bool can_compact_lanes(const Emitter *emitter, LoopId loop) {
    const GArray *captures = emitter->dependencies->captures[loop];
    size_t value_count = captures->len;
    bool has_array = false;
    for (size_t i = 0; i < captures->len; i++)
        has_array |= get_length(emitter, g_array_index(captures, NodeId, i)) > 0;
    for (uint32_t k = 0; k < graph_get_loop(emitter->graph, loop)->carried_count; k++) {
        NodeId carried = graph_get_carried(emitter->graph, loop, k);
        if (regions_is_live(emitter->dependencies->regions, carried)) {
            has_array |= get_length(emitter, carried) > 0;
            value_count++;
        }
    }
    return !has_array && value_count <= MAX_COMPACTED_VALUES;
}

// Emits the initial values and, if the loop can compact, the copies of the values that it captures.
static LoopLayout emit_initial_values(Emitter *emitter, LoopId id, const LoopCode *code) {
    const Graph *graph = emitter->graph;
    const Loop *loop = graph_get_loop(graph, id);
    const GArray *captures = emitter->dependencies->captures[id];
    LoopLayout layout = {id, g_new(ResidentValue, loop->carried_count + captures->len), 0, 0};
    for (uint32_t k = 0; k < loop->carried_count; k++) {
        NodeId carried = graph_get_carried(graph, id, k);
        if (!regions_is_live(emitter->dependencies->regions, carried))
            continue;
        NodeId initial = graph_get_operands(graph, carried)[0];
        ResidentValue value = {carried, emitter_acquire_writable(emitter, initial, loop->parent),
                               NO_BUFFER};
        if (code->is_masked && get_length(emitter, carried) == 0 &&
            emitter->nodes[carried].final != NAN_NODE)
            value.outer_buffer = emitter_duplicate(emitter, initial);
        layout.values[layout.value_count++] = value;
    }
    layout.carried_count = layout.value_count;
    for (size_t i = 0; code->can_compact && i < captures->len; i++) {
        NodeId captured = g_array_index(captures, NodeId, i);
        BufferId copy = emitter_duplicate(emitter, captured);
        layout.values[layout.value_count++] =
            (ResidentValue){captured, copy, emitter->nodes[captured].location};
    }
    return layout;
}

// Makes the body find the resident values in their buffers.
static void bind_resident_values(Emitter *emitter, const LoopLayout *layout) {
    for (size_t k = 0; k < layout->carried_count; k++) {
        const ResidentValue *value = &layout->values[k];
        if (emitter->nodes[value->node].remaining_reads > 0)
            emitter->nodes[value->node].location =
                buffer_pool_retain(&emitter->buffers, value->buffer);
        NodeId next_id = graph_get_next(emitter->graph, value->node);
        const Node *next = graph_get_node(emitter->graph, next_id);
        if (next->loop == layout->loop && next->length == 0 && next->kind != NODE_CARRIED)
            emitter->nodes[next_id].preferred_buffer = value->buffer;
    }
    for (size_t k = layout->carried_count; k < layout->value_count; k++)
        emitter->nodes[layout->values[k].node].location = layout->values[k].buffer;
}

// Returns the buffer of `id`, or NO_BUFFER if it is uniform.
static BufferId get_buffer(const Emitter *emitter, NodeId id) {
    return graph_get_node(emitter->graph, id)->is_uniform ? NO_BUFFER : emitter->nodes[id].location;
}

// Returns a temporary copy of `id` if a pending move would overwrite it, and otherwise NO_BUFFER.
static BufferId protect_from_moves(Emitter *emitter, NodeId id) {
    if (!buffer_pool_get(&emitter->buffers, get_buffer(emitter, id))->is_pending_target)
        return NO_BUFFER;
    BufferId copy = emitter_duplicate(emitter, id);
    g_array_append_val(emitter->temporaries, copy);
    return copy;
}

// Moves `next`, or its protected `copy` if it has one, to `target`.
static void emit_move(Emitter *emitter, NodeId next, BufferId copy, BufferId target) {
    if (get_length(emitter, next) > 0)
        emitter_copy_array(emitter, INSTRUCTION_MERGE_ARRAY,
                           copy != NO_BUFFER ? (Operand){emitter_get_slot(emitter, copy), false}
                                             : emitter_get_operand(emitter, next),
                           target);
    else if (copy != NO_BUFFER)
        emitter_copy_buffer(emitter, copy, target);
    else
        emitter_copy_value(emitter, next, target);
}

// Emits the simultaneous assignment of the next values. Returns the slot of `exit`, as it was
// before that, or NO_SLOT if `exit` is the constant 0.
static uint32_t emit_next_values(Emitter *emitter, const LoopLayout *layout, NodeId exit) {
    const Graph *graph = emitter->graph;
    const ResidentValue *values = layout->values;
    for (size_t k = 0; k < layout->carried_count; k++)
        buffer_pool_get(&emitter->buffers, values[k].buffer)->is_pending_target =
            get_buffer(emitter, graph_get_next(graph, values[k].node)) != values[k].buffer;

    double constant;
    BufferId exit_buffer = protect_from_moves(emitter, exit);
    if (exit_buffer == NO_BUFFER && !(graph_is_constant(graph, exit, &constant) && constant == 0))
        exit_buffer = emitter_materialize(emitter, exit);
    g_autofree BufferId *copies = g_new(BufferId, layout->carried_count);
    for (size_t k = 0; k < layout->carried_count; k++)
        copies[k] = protect_from_moves(emitter, graph_get_next(graph, values[k].node));

    for (size_t k = 0; k < layout->carried_count; k++) {
        SlotBuffer *target = buffer_pool_get(&emitter->buffers, values[k].buffer);
        if (!target->is_pending_target)
            continue;
        target->is_pending_target = false;
        emit_move(emitter, graph_get_next(graph, values[k].node), copies[k], values[k].buffer);
    }
    emitter_end_run(emitter);
    const GArray *roots = emitter->dependencies->roots[layout->loop];
    for (size_t i = 0; i < roots->len; i++)
        emitter_count_read(emitter, g_array_index(roots, NodeId, i));
    return exit_buffer == NO_BUFFER ? NO_SLOT : emitter_get_slot(emitter, exit_buffer);
}

// Describes the resident values in `code`, binds the final values, and releases the buffers.
static void leave_loop(Emitter *emitter, const LoopLayout *layout, LoopCode *code) {
    LoopValue *descriptions = ARENA_NEW(emitter->code->arena, LoopValue, layout->value_count);
    code->values = descriptions;
    code->value_count = layout->value_count;
    for (size_t k = 0; k < layout->value_count; k++) {
        const ResidentValue *value = &layout->values[k];
        NodeState *state = &emitter->nodes[value->node];
        descriptions[k] = (LoopValue){emitter_get_slot(emitter, value->buffer),
                                      get_length(emitter, value->node), NO_SLOT};
        if (k >= layout->carried_count) {
            state->location = value->outer_buffer;
        } else if (value->outer_buffer != NO_BUFFER) {
            descriptions[k].final_slot = emitter_get_slot(emitter, value->outer_buffer);
            emitter->nodes[state->final].location = value->outer_buffer;
        } else if (state->final != NAN_NODE) {
            emitter->nodes[state->final].location =
                buffer_pool_retain(&emitter->buffers, value->buffer);
        }
        buffer_pool_release(&emitter->buffers, value->buffer);
    }
}

static void emit_loop(Emitter *emitter, NodeId id) {
    const Graph *graph = emitter->graph;
    InterpreterCode *code = emitter->code;
    LoopId loop_id = graph_get_node(graph, id)->index;
    const Loop *loop = graph_get_loop(graph, loop_id);
    const NodeId *operands = graph_get_operands(graph, id);
    LoopCode loop_code = {.trip_count = loop->trip_count,
                          .counter_register = code->registers->len,
                          .first_call = emitter->call_count,
                          .is_masked = graph_is_loop_masked(graph, loop_id)};
    g_array_append_val(code->registers, (double){0});
    emitter->nodes[loop->counter].location = loop_code.counter_register;
    loop_code.can_compact = loop_code.is_masked && can_compact_lanes(emitter, loop_id);

    emitter_save_accumulator(emitter);
    LoopLayout layout = emit_initial_values(emitter, loop_id, &loop_code);
    if (loop_code.is_masked) // the guard is read before the body runs, so it may be a temporary
        loop_code.guard_slot =
            emitter_get_slot(emitter, emitter_materialize(emitter, operands[LOOP_GUARD]));
    emitter_end_run(emitter);
    size_t header = code->instructions->len;
    g_array_append_val(code->instructions, ((Instruction){.kind = INSTRUCTION_LOOP}));

    emitter->call_count = 0;
    emitter->mask_depth += loop_code.is_masked;
    code->max_mask_depth = MAX(code->max_mask_depth, emitter->mask_depth);
    bind_resident_values(emitter, &layout);
    emitter_add_uniform_nodes(emitter, loop_id);
    emitter_add_varying_nodes(emitter, loop_id);
    loop_code.exit_slot = emit_next_values(emitter, &layout, operands[LOOP_EXIT]);
    emitter->mask_depth -= loop_code.is_masked;
    loop_code.calls_per_iteration = emitter->call_count;
    emitter->call_count = loop_code.first_call + loop->trip_count * emitter->call_count;

    leave_loop(emitter, &layout, &loop_code);
    g_free(layout.values);
    emitter_release_inputs(emitter, id);
    loop_code.instruction_count = (uint32_t)(code->instructions->len - header - 1);
    g_array_index(code->instructions, Instruction, header).index = code->loops->len;
    g_array_append_val(code->loops, loop_code);
}

void emitter_add_varying_nodes(Emitter *emitter, LoopId loop) {
    NodeList order = schedule_get_order(emitter->schedule, loop);
    const NodePlacement *placements = emitter->schedule->placements;
    for (size_t k = 0, first_row = 0; k < order.count; k++) {
        NodeId id = order.items[k];
        if (k + 1 < order.count && placements[order.items[k + 1]].joins_dots)
            continue;
        NodeKind kind = graph_get_node(emitter->graph, id)->kind;
        if (kind == NODE_DOT)
            emitter_add_dots(emitter, order.items + first_row, k + 1 - first_row);
        else if (kind == NODE_LOOP)
            emit_loop(emitter, id);
        else
            emitter_add_node(emitter, id);
        if (placements[id].ends_run)
            emitter_end_run(emitter);
        first_row = k + 1;
    }
    emitter_save_accumulator(emitter);
}
