// The interpreter at run time. Private to backend/interpreter.
#pragma once

#include "backend/interpreter/code.h"
#include "kernels/kernels.h"

enum { MAX_LANE_COUNT = 2 * BLOCK_POINTS };

// The lanes on which instructions run. At the top level they are the rows of member 0, padded to
// whole vectors, and then those of member 1. A masked loop runs on a subset of the lanes around it.
typedef struct {
    size_t count;         // a multiple of MAX_VECTOR_LANES
    const double *active; // per lane, 1 or 0; null if all are active but the padding
    // If a loop has compacted the lanes, the top-level lane of each, in ascending order; else null.
    const uint16_t *origins;
    size_t mask_depth;   // the number of masked loops around
    uint64_t first_call; // the number of the region's first call in this iteration
} LaneSet;

// The storage of a masked loop while it runs.
typedef struct {
    alignas(BLOCK_ALIGNMENT) double active[MAX_LANE_COUNT];
    uint16_t origins[MAX_LANE_COUNT];
    uint16_t outer_lanes[MAX_LANE_COUNT]; // in the LaneSet around the loop
} LoopFrame;

typedef struct {
    Executor base;
    const InterpreterCode *code;
    const double *parameters;
    uint8_t *mirrors; // per instruction: the Mirror of a draw; null unless there are two members
    unsigned member_count;
    size_t width;  // the greatest number of rows that are evaluated together
    size_t stride; // from one slot to the next, in doubles
    double *slots; // the start of one allocation, which also holds the next four
    double *registers;
    double *output_blocks; // null unless `width` is less than a block
    double *scratch;       // for a call or a sort
    LoopFrame *frames;     // by mask depth

    // The present pass over the instructions.
    const Kernels *kernels;
    const ExecutorHooks *hooks;
    size_t first_row, row_count;
    size_t member_lanes; // `row_count`, padded to whole vectors
    // Draws that still need their normal quantiles, which are cheaper for several at once.
    double *pending_normals[MAX_QUANTILE_COLUMNS];
    size_t pending_normal_count;
} Interpreter;

// Returns the values of `slot`.
static inline double *interpreter_get_slot(const Interpreter *interpreter, uint32_t slot) {
    return interpreter->slots + slot * interpreter->stride;
}

// Returns the operands of `instruction`.
static inline const Operand *interpreter_get_operands(const Interpreter *interpreter,
                                                      const Instruction *instruction) {
    return &g_array_index(interpreter->code->operands, Operand, instruction->first_operand);
}

// executor.c: the members of the Backend descriptor.

// Returns the memory of an executor for `code`.
size_t interpreter_get_bytes(const InterpreterCode *code, unsigned member_count);

// As executor_new.
Executor *interpreter_new(const Executable *executable, const ExecutorOptions *options);

// As executor_free, for an executor that is not null.
void interpreter_free(Executor *executor);

// As executor_evaluate.
bool interpreter_evaluate(Executor *executor, size_t row_count, const ExecutorHooks *hooks);

// control.c

// Runs `count` instructions from `first` on `lanes`. Returns false if it was stopped.
bool interpreter_run(Interpreter *interpreter, const Instruction *first, size_t count,
                     const LaneSet *lanes);

// lane_masks.c

// The lanes of a masked loop.
typedef struct {
    LaneSet lanes;
    size_t active_count;
    LoopFrame *frame;
    bool is_compacted;
} LoopLanes;

// Returns the lanes of `outer` whose guard lets them enter `loop`.
LoopLanes loop_lanes_enter(Interpreter *interpreter, const LoopCode *loop, const LaneSet *outer);

// Deactivates the lanes whose exit condition is not 0 or, if `is_last_iteration`, all of them, and
// saves their final values.
void loop_lanes_exit(Interpreter *interpreter, const LoopCode *loop, LoopLanes *lanes,
                     bool is_last_iteration);

// draws.c

// Runs an INSTRUCTION_DRAW or INSTRUCTION_DRAW_NORMAL. interpreter_finish_draws must follow before
// any other kind of instruction.
void interpreter_draw(Interpreter *interpreter, const Instruction *instruction,
                      const LaneSet *lanes);

// Computes the normal quantiles of the pending draws, of which there is at least one.
void interpreter_finish_draws(Interpreter *interpreter, const LaneSet *lanes);

// arrays.c

// Returns the elements of the uniform array `id`.
const double *interpreter_get_uniform_array(const Interpreter *interpreter, NodeId id);

// Runs an instruction that builds, copies, reads, writes, searches or sorts an array.
void interpreter_run_array_instruction(Interpreter *interpreter, const Instruction *instruction,
                                       const LaneSet *lanes);
