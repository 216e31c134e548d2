// Compiles a program for the interpreter.
#include "backend/interpreter/emitter.h"

static InterpreterCode *allocate_code(const Program *program) {
    Arena *arena = arena_new();
    InterpreterCode *code = ARENA_NEW(arena, InterpreterCode, 1);
    *code = (InterpreterCode){
        .arena = arena,
        .graph = program_get_graph(program),
        .instructions = g_array_sized_new(false, false, sizeof(Instruction), 16),
        .operands = g_array_sized_new(false, false, sizeof(Operand), 16),
        .tile_instructions = g_array_sized_new(false, false, sizeof(TileInstruction), 32),
        .loops = g_array_new(false, false, sizeof(LoopCode)),
        .search_tables = g_array_new(false, false, sizeof(SearchTable)),
        .registers = g_array_sized_new(false, true, sizeof(double), 16),
        .output_slots = ARENA_NEW(arena, uint32_t, program_count_outputs(program)),
        .output_count = program_count_outputs(program),
    };
    g_array_set_size(code->registers, ZERO_REGISTER + 1);
    return code;
}

static NodeState *initialize_node_states(const Dependencies *dependencies) {
    const Graph *graph = dependencies->graph;
    NodeState *states = g_new0(NodeState, graph_get_node_count(graph));
    for (NodeId id = 0; id < graph_get_node_count(graph); id++) {
        states[id].remaining_reads = dependencies->nodes[id].reader_count;
        const Node *node = graph_get_node(graph, id);
        if (node->kind != NODE_RESULT || states[id].remaining_reads == 0)
            continue;
        const Node *producer = graph_get_node(graph, graph_get_operands(graph, id)[0]);
        if (producer->kind == NODE_LOOP)
            states[graph_get_carried(graph, producer->index, node->index)].final = id;
    }
    return states;
}

// An output that is uniform, or that a later output repeats, gets a copy of its own.
static void emit_outputs(Emitter *emitter, const NodeId *outputs) {
    for (size_t k = 0; k < emitter->code->output_count; k++) {
        NodeState *state = &emitter->nodes[outputs[k]];
        bool needs_copy =
            graph_get_node(emitter->graph, outputs[k])->is_uniform || --state->remaining_reads > 0;
        emitter->code->output_slots[k] = emitter_get_slot(
            emitter, needs_copy ? emitter_duplicate(emitter, outputs[k]) : state->location);
    }
    emitter_end_run(emitter);
}

static size_t get_array_bytes(GArray *array) {
    return (size_t)array->len * g_array_get_element_size(array);
}

InterpreterCode *interpreter_compile(const Program *program) {
    InterpreterCode *code = allocate_code(program);
    const NodeId *outputs = program_get_outputs(program);
    g_auto(Dependencies) dependencies = dependencies_find(code->graph, outputs, code->output_count);
    g_auto(Schedule) schedule = schedule_new(&dependencies);
    g_autofree NodeState *states = initialize_node_states(&dependencies);
    g_autoptr(GArray) temporaries = g_array_new(false, false, sizeof(BufferId));
    Emitter emitter = {.graph = code->graph,
                       .dependencies = &dependencies,
                       .schedule = &schedule,
                       .code = code,
                       .buffers = buffer_pool_init(),
                       .nodes = states,
                       .temporaries = temporaries};

    emitter_add_uniform_nodes(&emitter, NO_LOOP);
    code->setup_instruction_count = code->instructions->len;
    emitter_add_varying_nodes(&emitter, NO_LOOP);
    emit_outputs(&emitter, outputs);

    code->slot_count = emitter.buffers.slot_count;
    code->base.bytes += get_array_bytes(code->instructions) + get_array_bytes(code->operands) +
                        get_array_bytes(code->tile_instructions) + get_array_bytes(code->loops) +
                        get_array_bytes(code->registers);
    buffer_pool_clear(&emitter.buffers);
    g_clear_pointer(&emitter.search_tables, g_hash_table_unref);
    return code;
}

void interpreter_code_free(Executable *executable) {
    InterpreterCode *code = (InterpreterCode *)executable;
    g_array_unref(code->instructions);
    g_array_unref(code->operands);
    g_array_unref(code->tile_instructions);
    g_array_unref(code->loops);
    g_array_unref(code->search_tables);
    g_array_unref(code->registers);
    arena_free(code->arena);
}
