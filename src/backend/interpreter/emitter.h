// The state of one compilation for the interpreter: where each value is stored, and the
// instructions so far. Private to compile.c and the *_emitter.c files.
#pragma once

#include "backend/interpreter/buffers.h"
#include "backend/interpreter/code.h"
#include "backend/interpreter/schedule.h"

typedef struct {
    // For a varying node, its BufferId, or NO_BUFFER while it is not in memory. For a uniform
    // scalar, its register.
    uint32_t location;
    uint32_t remaining_reads; // in its own region
    union {
        // For the next value of a carried scalar: the buffer of that, which it takes if vacant.
        BufferId preferred_buffer;
        NodeId final; // for a NODE_CARRIED: its live NODE_RESULT, or NAN_NODE
    };
} NodeState;

typedef struct {
    const Graph *graph;
    const Dependencies *dependencies;
    const Schedule *schedule;
    InterpreterCode *code;
    BufferPool buffers;
    NodeState *nodes;          // per node
    GArray *temporaries;       // of BufferId: released when the present instruction is complete
    GHashTable *search_tables; // from a data pointer to its index plus 1; null if there is none
    NodeId accumulator;        // the varying node that the tile kernel holds, or NAN_NODE
    bool is_in_run;
    size_t mask_depth;
    uint64_t call_count; // so far, in one iteration of the present region
} Emitter;

// Returns the first slot of `buffer`.
static inline uint32_t emitter_get_slot(const Emitter *emitter, BufferId buffer) {
    return buffer_pool_get(&emitter->buffers, buffer)->first_slot;
}

// tile_emitter.c

// Gives the varying node `id` a buffer, and returns it.
BufferId emitter_allocate_result(Emitter *emitter, NodeId id);

// Counts one read of the varying node `id`, and releases its buffer after the last.
void emitter_count_read(Emitter *emitter, NodeId id);

// Counts the reads that node `id` makes, and releases the temporaries.
void emitter_release_inputs(Emitter *emitter, NodeId id);

// Returns a buffer that holds the scalar `id`. That of a uniform value is a temporary.
BufferId emitter_materialize(Emitter *emitter, NodeId id);

// Emits a copy of the scalar `id` to `destination`.
void emitter_copy_value(Emitter *emitter, NodeId id, BufferId destination);

// Emits a copy of the scalar in `source` to `destination`.
void emitter_copy_buffer(Emitter *emitter, BufferId source, BufferId destination);

// Stores the accumulator, if its value is still needed and is not in memory.
void emitter_save_accumulator(Emitter *emitter);

// Saves the accumulator, and ends the run of tile instructions if one is open.
void emitter_end_run(Emitter *emitter);

// Emits the tile instruction for the operation `id`.
void emitter_add_operation(Emitter *emitter, NodeId id);

// Emits the tile instruction for `count` linked NODE_DOT `rows`, at most MAX_DOT_ROWS.
void emitter_add_dots(Emitter *emitter, const NodeId *rows, size_t count);

// node_emitter.c

// Returns the operand for node `id`, which is uniform or in memory.
Operand emitter_get_operand(const Emitter *emitter, NodeId id);

// Emits an INSTRUCTION_COPY_ARRAY or an INSTRUCTION_MERGE_ARRAY from `source` to `destination`.
void emitter_copy_array(Emitter *emitter, InstructionKind kind, Operand source,
                        BufferId destination);

// Returns a new buffer with a copy of the scalar or array `id`.
BufferId emitter_duplicate(Emitter *emitter, NodeId id);

// Returns a reference to a buffer that holds `id` and that a node of region `loop` may overwrite:
// an array's own if this is its last read, and otherwise a copy.
BufferId emitter_acquire_writable(Emitter *emitter, NodeId id, LoopId loop);

// Assigns registers to the uniform scalars of region `loop`, and emits their instructions.
void emitter_add_uniform_nodes(Emitter *emitter, LoopId loop);

// Emits the varying node `id`, which is neither a NODE_LOOP nor a NODE_DOT.
void emitter_add_node(Emitter *emitter, NodeId id);

// loop_emitter.c

// Emits the varying nodes of region `loop`, with its inner loops, in the order of the schedule.
void emitter_add_varying_nodes(Emitter *emitter, LoopId loop);
