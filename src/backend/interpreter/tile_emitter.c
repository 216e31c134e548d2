// Emits tile instructions, and tracks the accumulator so that a value is stored only if it must be.
#include "backend/interpreter/emitter.h"

static const uint8_t tile_opcodes[OPERATION_COUNT][LOCATION_COUNT][LOCATION_COUNT][LOCATION_COUNT] =
    {
#define TILE_FORM(operation, a, b, c)                                                              \
    [operation][IN_##a][IN_##b][IN_##c] = TILE_OPCODE(operation, a, b, c),
        TILE_FORMS
#undef TILE_FORM
};

static bool is_uniform(const Emitter *emitter, NodeId id) {
    return graph_get_node(emitter->graph, id)->is_uniform;
}

static TileOperand get_buffer_operand(const Emitter *emitter, BufferId id) {
    const SlotBuffer *buffer = buffer_pool_get(&emitter->buffers, id);
    return (TileOperand){.slot = {buffer->first_slot, buffer->is_local_to_run ? 0 : UINT32_MAX}};
}

static TileOperand get_node_operand(const Emitter *emitter, NodeId id) {
    uint32_t location = emitter->nodes[id].location;
    return is_uniform(emitter, id) ? (TileOperand){.register_index = location}
                                   : get_buffer_operand(emitter, location);
}

BufferId emitter_allocate_result(Emitter *emitter, NodeId id) {
    NodeState *state = &emitter->nodes[id];
    // A carried value's buffer is vacant when only its loop refers to it.
    if (state->preferred_buffer != NO_BUFFER &&
        buffer_pool_get(&emitter->buffers, state->preferred_buffer)->reference_count == 1)
        return state->location = buffer_pool_retain(&emitter->buffers, state->preferred_buffer);
    return state->location =
               buffer_pool_allocate(&emitter->buffers, graph_get_node(emitter->graph, id)->length,
                                    emitter->schedule->placements[id].is_local_to_run);
}

void emitter_count_read(Emitter *emitter, NodeId id) {
    NodeState *state = &emitter->nodes[id];
    if (--state->remaining_reads > 0)
        return;
    buffer_pool_release(&emitter->buffers, state->location);
    state->location = NO_BUFFER;
}

void emitter_release_inputs(Emitter *emitter, NodeId id) {
    NodeList inputs = dependencies_get_inputs(emitter->dependencies, id);
    for (size_t i = 0; i < inputs.count; i++)
        emitter_count_read(emitter, inputs.items[i]);
    for (size_t i = 0; i < emitter->temporaries->len; i++)
        buffer_pool_release(&emitter->buffers, g_array_index(emitter->temporaries, BufferId, i));
    if (emitter->temporaries->len > 0)
        g_array_set_size(emitter->temporaries, 0);
}

static void append_instruction(Emitter *emitter, TileInstruction instruction) {
    InterpreterCode *code = emitter->code;
    if (!emitter->is_in_run) {
        Instruction run = {INSTRUCTION_TILES, .index = code->tile_instructions->len};
        g_array_append_val(code->instructions, run);
    }
    emitter->is_in_run = true;
    g_array_append_val(code->tile_instructions, instruction);
}

static void store_accumulator(Emitter *emitter, BufferId destination) {
    append_instruction(emitter,
                       (TileInstruction){TILE_STORE, {get_buffer_operand(emitter, destination)}});
}

// Stores the accumulator if it has more reads than the `imminent_reads` of the next instruction.
static void save_for_later_reads(Emitter *emitter, uint32_t imminent_reads) {
    NodeId held = emitter->accumulator;
    if (held != NAN_NODE && emitter->nodes[held].location == NO_BUFFER &&
        emitter->nodes[held].remaining_reads > imminent_reads)
        store_accumulator(emitter, emitter_allocate_result(emitter, held));
}

void emitter_save_accumulator(Emitter *emitter) {
    save_for_later_reads(emitter, 0);
}

static void load_accumulator(Emitter *emitter, NodeId id) {
    emitter_save_accumulator(emitter);
    if (id == emitter->accumulator && id != NAN_NODE)
        return;
    TileOpcode opcode = is_uniform(emitter, id) ? TILE_LOAD_REGISTER : TILE_LOAD;
    append_instruction(emitter, (TileInstruction){opcode, {get_node_operand(emitter, id)}});
    emitter->accumulator = opcode == TILE_LOAD ? id : NAN_NODE;
}

void emitter_copy_value(Emitter *emitter, NodeId id, BufferId destination) {
    load_accumulator(emitter, id);
    store_accumulator(emitter, destination);
}

void emitter_copy_buffer(Emitter *emitter, BufferId source, BufferId destination) {
    emitter_save_accumulator(emitter);
    append_instruction(emitter,
                       (TileInstruction){TILE_LOAD, {get_buffer_operand(emitter, source)}});
    emitter->accumulator = NAN_NODE;
    store_accumulator(emitter, destination);
}

BufferId emitter_materialize(Emitter *emitter, NodeId id) {
    emitter_save_accumulator(emitter);
    if (!is_uniform(emitter, id))
        return emitter->nodes[id].location;
    BufferId buffer = buffer_pool_allocate(&emitter->buffers, 0, false);
    g_array_append_val(emitter->temporaries, buffer);
    emitter_copy_value(emitter, id, buffer);
    return buffer;
}

void emitter_end_run(Emitter *emitter) {
    emitter_save_accumulator(emitter);
    if (emitter->is_in_run)
        append_instruction(emitter, (TileInstruction){.opcode = TILE_END});
    emitter->is_in_run = false;
    emitter->accumulator = NAN_NODE;
}

typedef struct {
    TileOpcode opcode; // TILE_END if there is no such instruction
    NodeId operands[MAX_OPERANDS];
    OperandLocation locations[MAX_OPERANDS];
} TileForm;

// Returns a form of node `id` that reads `held` from the accumulator, as often as possible.
static TileForm find_form(const Emitter *emitter, NodeId id, NodeId held) {
    const Node *node = graph_get_node(emitter->graph, id);
    const NodeId *operands = graph_get_operands(emitter->graph, id);
    Operation operation = node->operation;
    bool can_swap = operation_is_commutative(operation) || operation == OP_FMA ||
                    operation == OP_FMS || operation == OP_FNMA;
    for (unsigned accumulator_mask = (1U << node->operand_count) - 1; accumulator_mask > 0;
         accumulator_mask--) {
        for (unsigned swap = 0; swap < (can_swap ? 2 : 1); swap++) {
            TileForm form = {};
            bool matches = true;
            for (unsigned i = 0; i < node->operand_count && matches; i++) {
                NodeId operand = form.operands[i] = operands[i < 2 ? i ^ swap : i];
                form.locations[i] = accumulator_mask >> i & 1      ? IN_ACCUMULATOR
                                    : is_uniform(emitter, operand) ? IN_REGISTER
                                                                   : IN_SLOT;
                matches = form.locations[i] != IN_ACCUMULATOR || operand == held;
            }
            form.opcode =
                tile_opcodes[operation][form.locations[0]][form.locations[1]][form.locations[2]];
            if (matches && form.opcode != TILE_END)
                return form;
        }
    }
    return (TileForm){.opcode = TILE_END};
}

// Returns a form of node `id`, after loading an operand if the accumulator suits none. Every
// operation has a form that takes one of its varying operands or, failing that, a uniform one.
static TileForm prepare_form(Emitter *emitter, NodeId id) {
    TileForm form = {.opcode = TILE_END};
    if (emitter->accumulator != NAN_NODE)
        form = find_form(emitter, id, emitter->accumulator);
    size_t count = graph_get_node(emitter->graph, id)->operand_count;
    for (size_t attempt = 0; form.opcode == TILE_END; attempt++) {
        g_assert(attempt < 2 * count);
        NodeId candidate = graph_get_operands(emitter->graph, id)[attempt % count];
        if (attempt < count && is_uniform(emitter, candidate))
            continue;
        form = find_form(emitter, id, candidate);
        if (form.opcode != TILE_END)
            load_accumulator(emitter, candidate);
    }
    return form;
}

void emitter_add_operation(Emitter *emitter, NodeId id) {
    TileForm form = prepare_form(emitter, id);
    uint32_t accumulator_reads = 0;
    for (size_t i = 0; i < MAX_OPERANDS; i++)
        accumulator_reads += form.locations[i] == IN_ACCUMULATOR;
    save_for_later_reads(emitter, accumulator_reads);

    TileInstruction instruction = {.opcode = form.opcode};
    TileOperand *operand = instruction.operands;
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        if (form.locations[i] == IN_SLOT || form.locations[i] == IN_REGISTER)
            *operand++ = get_node_operand(emitter, form.operands[i]);
    }
    append_instruction(emitter, instruction);
    emitter_release_inputs(emitter, id);
    emitter->accumulator = id;
}

void emitter_add_dots(Emitter *emitter, const NodeId *rows, size_t count) {
    const Graph *graph = emitter->graph;
    NodeId longest = rows[count - 1];
    size_t term_count = graph_get_node(graph, longest)->operand_count;
    TileSlot *terms = ARENA_NEW(emitter->code->arena, TileSlot, term_count);
    for (size_t i = 0; i < term_count; i++) {
        BufferId buffer = emitter_materialize(emitter, graph_get_operands(graph, longest)[i]);
        terms[i] = get_buffer_operand(emitter, buffer).slot;
    }
    TileDots *dots = ARENA_NEW(emitter->code->arena, TileDots, 1);
    dots->terms = terms;
    emitter->code->base.bytes += sizeof *dots + term_count * sizeof *terms;
    for (size_t k = 0, row = MAX_DOT_ROWS - count; k < count; k++, row++) {
        BufferId result = emitter_allocate_result(emitter, rows[k]);
        dots->results[row] = get_buffer_operand(emitter, result).slot;
        dots->weights[row] = graph_get_node(graph, rows[k])->weights;
        dots->lengths[row] = graph_get_node(graph, rows[k])->operand_count;
    }
    append_instruction(emitter, (TileInstruction){TILE_DOTS, {{.dots = dots}}});
    for (size_t k = 0; k < count; k++)
        emitter_release_inputs(emitter, rows[k]);
    emitter->accumulator = NAN_NODE;
}
