// Emits the instruction of each kind of node, except loops and the operations of the tile kernel.
#include "backend/interpreter/emitter.h"
#include "backend/interpreter/search_table.h"
#include "kernels/kernels.h"

static const Node *get_node(const Emitter *emitter, NodeId id) {
    return graph_get_node(emitter->graph, id);
}

static Operand get_buffer_operand(const Emitter *emitter, BufferId buffer) {
    return (Operand){emitter_get_slot(emitter, buffer), false};
}

Operand emitter_get_operand(const Emitter *emitter, NodeId id) {
    const Node *node = get_node(emitter, id);
    if (!node->is_uniform)
        return get_buffer_operand(emitter, emitter->nodes[id].location);
    return (Operand){node->length > 0 ? id : emitter->nodes[id].location, true};
}

static void append_operand(Emitter *emitter, Operand operand) {
    g_array_append_val(emitter->code->operands, operand);
}

static void append_slot_operand(Emitter *emitter, NodeId id) {
    append_operand(emitter, get_buffer_operand(emitter, emitter_materialize(emitter, id)));
}

// Returns an instruction for node `id`, whose operands are those that are appended next.
static Instruction begin_instruction(Emitter *emitter, InstructionKind kind, NodeId id) {
    emitter_save_accumulator(emitter);
    return (Instruction){kind, .first_operand = emitter->code->operands->len,
                         .node = get_node(emitter, id)};
}

static void append_instruction(Emitter *emitter, Instruction instruction) {
    emitter_end_run(emitter);
    g_array_append_val(emitter->code->instructions, instruction);
}

// Completes the instruction for the scalar `id`, whose result may reuse the slot of an input.
static void finish_scalar_instruction(Emitter *emitter, Instruction instruction, NodeId id) {
    emitter_release_inputs(emitter, id);
    instruction.result = emitter_get_slot(emitter, emitter_allocate_result(emitter, id));
    append_instruction(emitter, instruction);
}

void emitter_copy_array(Emitter *emitter, InstructionKind kind, Operand source,
                        BufferId destination) {
    const SlotBuffer buffer = *buffer_pool_get(&emitter->buffers, destination);
    append_instruction(emitter, (Instruction){kind, buffer.length, buffer.first_slot,
                                              emitter->code->operands->len, nullptr});
    append_operand(emitter, source);
}

// Emits the elements of the NODE_ARRAY `id` into `buffer`.
static void build_array(Emitter *emitter, NodeId id, BufferId buffer) {
    Instruction instruction = begin_instruction(emitter, INSTRUCTION_BUILD_ARRAY, id);
    if (instruction.node->is_scratch)
        return;
    const NodeId *items = graph_get_operands(emitter->graph, id);
    for (size_t i = 0; i < instruction.node->operand_count; i++)
        append_operand(emitter, emitter_get_operand(emitter, items[i]));
    instruction.result = emitter_get_slot(emitter, buffer);
    append_instruction(emitter, instruction);
}

// Returns whether `id` is an array of copies of a uniform value, which is cheaper to fill than to
// copy.
static bool is_uniform_fill(const Emitter *emitter, NodeId id) {
    const Node *node = get_node(emitter, id);
    return node->kind == NODE_ARRAY && node->operand_count == 1 &&
           get_node(emitter, graph_get_operands(emitter->graph, id)[0])->is_uniform;
}

BufferId emitter_duplicate(Emitter *emitter, NodeId id) {
    emitter_save_accumulator(emitter);
    uint32_t length = get_node(emitter, id)->length;
    BufferId buffer = buffer_pool_allocate(&emitter->buffers, length, false);
    if (is_uniform_fill(emitter, id))
        build_array(emitter, id, buffer);
    else if (length > 0)
        emitter_copy_array(emitter, INSTRUCTION_COPY_ARRAY, emitter_get_operand(emitter, id),
                           buffer);
    else
        emitter_copy_value(emitter, id, buffer);
    return buffer;
}

BufferId emitter_acquire_writable(Emitter *emitter, NodeId id, LoopId loop) {
    const Node *node = get_node(emitter, id);
    if (node->length == 0 || node->is_uniform || node->loop != loop ||
        emitter->nodes[id].remaining_reads > 1)
        return emitter_duplicate(emitter, id);
    return buffer_pool_retain(&emitter->buffers, emitter->nodes[id].location);
}

void emitter_add_uniform_nodes(Emitter *emitter, LoopId loop) {
    NodeList nodes = regions_get_nodes(emitter->dependencies->regions, loop);
    GArray *registers = emitter->code->registers;
    for (size_t k = 0; k < nodes.count; k++) {
        NodeId id = nodes.items[k];
        const Node *node = get_node(emitter, id);
        if (!node->is_uniform || node->length > 0 || node->kind == NODE_COUNTER)
            continue;
        double initial_value = node->kind == NODE_CONSTANT ? node->constant : 0;
        emitter->nodes[id].location = registers->len;
        g_array_append_val(registers, initial_value);
        if (node->kind == NODE_CONSTANT)
            continue;
        Instruction instruction = begin_instruction(emitter, INSTRUCTION_UNIFORM, id);
        instruction.result = emitter->nodes[id].location;
        for (size_t i = 0; i < node->operand_count; i++)
            append_operand(emitter,
                           emitter_get_operand(emitter, graph_get_operands(emitter->graph, id)[i]));
        append_instruction(emitter, instruction);
    }
}

static void emit_draw(Emitter *emitter, NodeId id, NodeId coordinate) {
    Instruction instruction = begin_instruction(
        emitter, id == coordinate ? INSTRUCTION_DRAW : INSTRUCTION_DRAW_NORMAL, id);
    instruction.index = get_node(emitter, coordinate)->coordinate;
    append_operand(emitter, get_node(emitter, coordinate)->operand_count > 0
                                ? emitter_get_operand(
                                      emitter, graph_get_operands(emitter->graph, coordinate)[0])
                                : (Operand){ZERO_REGISTER, true});
    finish_scalar_instruction(emitter, instruction, id);
}

static void emit_kernel(Emitter *emitter, NodeId id) {
    Instruction instruction = begin_instruction(emitter, INSTRUCTION_KERNEL, id);
    for (size_t i = 0; i < instruction.node->operand_count; i++)
        append_slot_operand(emitter, graph_get_operands(emitter->graph, id)[i]);
    finish_scalar_instruction(emitter, instruction, id);
}

static void emit_array(Emitter *emitter, NodeId id) {
    emitter_save_accumulator(emitter);
    build_array(emitter, id, emitter_allocate_result(emitter, id));
    emitter_release_inputs(emitter, id);
}

static void emit_read(Emitter *emitter, NodeId id, const NodeId *operands) {
    Instruction instruction = begin_instruction(emitter, INSTRUCTION_READ, id);
    instruction.index = get_node(emitter, operands[0])->length;
    append_operand(emitter, emitter_get_operand(emitter, operands[0]));
    append_operand(emitter, emitter_get_operand(emitter, operands[1]));
    finish_scalar_instruction(emitter, instruction, id);
}

static void emit_write(Emitter *emitter, NodeId id, const NodeId *operands) {
    BufferId array =
        emitter_acquire_writable(emitter, operands[WRITE_ARRAY], get_node(emitter, id)->loop);
    Instruction instruction = begin_instruction(emitter, INSTRUCTION_WRITE, id);
    instruction.result = emitter_get_slot(emitter, emitter->nodes[id].location = array);
    append_operand(emitter, emitter_get_operand(emitter, operands[WRITE_INDEX]));
    append_slot_operand(emitter, operands[WRITE_VALUE]);
    append_operand(emitter, emitter_get_operand(emitter, operands[WRITE_GUARD]));
    append_instruction(emitter, instruction);
    emitter_release_inputs(emitter, id);
}

// Returns the index of the search table of `array` plus 1, or 0 if it cannot have one.
static uint32_t find_search_table(Emitter *emitter, const Node *array) {
    if (array->kind != NODE_DATA)
        return 0;
    if (!emitter->search_tables)
        emitter->search_tables = g_hash_table_new(nullptr, nullptr);
    void *number;
    if (g_hash_table_lookup_extended(emitter->search_tables, array->data, nullptr, &number))
        return GPOINTER_TO_UINT(number);
    InterpreterCode *code = emitter->code;
    SearchTable table;
    number = nullptr;
    if (search_table_init(&table, array->data, array->length, code->arena)) {
        g_array_append_val(code->search_tables, table);
        code->base.bytes += table.bucket_count * sizeof *table.first_candidates;
        number = GUINT_TO_POINTER(code->search_tables->len);
    }
    g_hash_table_insert(emitter->search_tables, (void *)array->data, number);
    return GPOINTER_TO_UINT(number);
}

static void emit_search(Emitter *emitter, NodeId id, const NodeId *operands) {
    const Node *array = get_node(emitter, operands[0]);
    uint32_t table_number = find_search_table(emitter, array);
    Instruction instruction = begin_instruction(
        emitter, table_number ? INSTRUCTION_SEARCH_TABLE : INSTRUCTION_SEARCH, id);
    instruction.index = table_number ? table_number - 1 : array->length;
    if (!table_number)
        append_operand(emitter, emitter_get_operand(emitter, operands[0]));
    append_slot_operand(emitter, operands[1]);
    finish_scalar_instruction(emitter, instruction, id);
}

// A sort is not masked, so it never takes over the buffer of its operand.
static void emit_sort(Emitter *emitter, NodeId id, NodeId array) {
    emitter_save_accumulator(emitter);
    BufferId result = emitter_allocate_result(emitter, id);
    Operand source = emitter_get_operand(emitter, array);
    if (source.is_uniform) {
        emitter_copy_array(emitter, INSTRUCTION_COPY_ARRAY, source, result);
        source = get_buffer_operand(emitter, result);
    }
    Instruction instruction = begin_instruction(emitter, INSTRUCTION_SORT, id);
    instruction.result = emitter_get_slot(emitter, result);
    append_operand(emitter, source);
    append_instruction(emitter, instruction);
    emitter_release_inputs(emitter, id);
    size_t vector_count = instruction.node->length * (instruction.node->returns_indices ? 2UL : 1);
    emitter->code->max_scratch_size =
        MAX(emitter->code->max_scratch_size, vector_count * MAX_VECTOR_LANES);
}

// The results of a call are the nodes that directly follow it.
static void emit_call(Emitter *emitter, NodeId id) {
    Instruction instruction = begin_instruction(emitter, INSTRUCTION_CALL, id);
    const Node *node = instruction.node;
    instruction.index = (uint32_t)emitter->call_count++;
    for (size_t i = 0; i < node->operand_count; i++)
        append_slot_operand(emitter, graph_get_operands(emitter->graph, id)[i]);
    for (NodeId result = id + 1; result <= id + node->call.result_count; result++) {
        append_operand(emitter,
                       emitter->nodes[result].remaining_reads > 0
                           ? get_buffer_operand(emitter, emitter_allocate_result(emitter, result))
                           : (Operand){NO_SLOT, false});
    }
    append_instruction(emitter, instruction);
    emitter_release_inputs(emitter, id);
    emitter->code->max_scratch_size =
        MAX(emitter->code->max_scratch_size, (size_t)node->operand_count + node->call.result_count);
}

void emitter_add_node(Emitter *emitter, NodeId id) {
    const Node *node = get_node(emitter, id);
    const NodeId *operands = graph_get_operands(emitter->graph, id);
    NodeId coordinate = find_drawn_coordinate(emitter->graph, id);
    if (coordinate != NAN_NODE)
        emit_draw(emitter, id, coordinate);
    else if (is_computed_in_tiles(node))
        emitter_add_operation(emitter, id);
    else if (node->kind == NODE_ARRAY)
        emit_array(emitter, id);
    else if (node->kind == NODE_READ)
        emit_read(emitter, id, operands);
    else if (node->kind == NODE_WRITE)
        emit_write(emitter, id, operands);
    else if (node->kind == NODE_SEARCH)
        emit_search(emitter, id, operands);
    else if (node->kind == NODE_SORT)
        emit_sort(emitter, id, operands[0]);
    else if (node->kind == NODE_CALL)
        emit_call(emitter, id);
    else if (node->kind != NODE_RESULT) // whose loop or call has stored it
        emit_kernel(emitter, id);
}
