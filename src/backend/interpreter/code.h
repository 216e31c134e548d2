// The interpreter's code. A varying scalar is stored in a slot, which has one double per lane, and
// a varying array in consecutive slots. A uniform scalar is stored once, in a register.
#pragma once

#include "backend/backend.h"
#include "kernels/tiles/tiles.h"

// The operands of each kind are in parentheses. "Masked" means that inactive lanes are unchanged.
typedef enum {
    INSTRUCTION_UNIFORM,      // (operands of `node`) computes the register `result`
    INSTRUCTION_DRAW,         // (offset) the coordinate `index` + offset
    INSTRUCTION_DRAW_NORMAL,  // (offset) its normal quantile
    INSTRUCTION_TILES,        // () the run of tile instructions that starts at `index`
    INSTRUCTION_KERNEL,       // (slots) the array kernel of the operation or function `node`
    INSTRUCTION_BUILD_ARRAY,  // (operands of `node`)
    INSTRUCTION_COPY_ARRAY,   // (array) of `index` elements
    INSTRUCTION_MERGE_ARRAY,  // (array) the same, masked
    INSTRUCTION_READ,         // (array, index) of an array of `index` elements
    INSTRUCTION_WRITE,        // (index, value slot, guard) in place in `result`; masked
    INSTRUCTION_SEARCH,       // (array, value slot) of an array of `index` elements
    INSTRUCTION_SEARCH_TABLE, // (value slot) in the search table `index`
    INSTRUCTION_SORT,         // (array in slots)
    INSTRUCTION_CALL,         // (guard, inputs and results in slots) call `index` of its region
    INSTRUCTION_LOOP,         // () the loop `index`, whose body is the instructions that follow
} InstructionKind;

// The slot of a value that has none, such as the unused result of a call.
constexpr uint32_t NO_SLOT = UINT32_MAX;

typedef struct {
    // A slot, the first slot of an array, the register of a uniform scalar or the NodeId of a
    // uniform array.
    uint32_t index;
    bool is_uniform;
} Operand;

typedef struct {
    InstructionKind kind;
    uint32_t index;
    uint32_t result;        // a slot, unless the kind says otherwise
    uint32_t first_operand; // in InterpreterCode.operands
    const Node *node;
} Instruction;

// A value that the body of a masked loop reads from the same slots in every iteration.
typedef struct {
    uint32_t slot;
    uint32_t length; // of an array; 0 for a scalar
    // For a carried scalar, where a lane's value is saved when the lane leaves; or NO_SLOT. A
    // carried array needs none, since writes to it are masked.
    uint32_t final_slot;
} LoopValue;

typedef struct {
    uint32_t trip_count;
    uint32_t instruction_count; // of the body
    uint32_t counter_register;
    uint64_t first_call, calls_per_iteration; // `first_call` is relative to the enclosing region

    // The rest is for a masked loop, which is one with a guard or an exit.
    bool is_masked;
    // Whether `values` are all the varying values that the body reads from outside an iteration,
    // and are scalars of its own. The active lanes can then be packed together.
    bool can_compact;
    uint32_t guard_slot, exit_slot; // `exit_slot` is NO_SLOT if there is no exit
    const LoopValue *values;
    size_t value_count;
} LoopCode;

// The register that holds 0.
enum { ZERO_REGISTER = 0 };

typedef struct {
    Executable base;
    Arena *arena;
    const Graph *graph;
    GArray *instructions;      // of Instruction
    GArray *operands;          // of Operand
    GArray *tile_instructions; // of TileInstruction
    GArray *loops;             // of LoopCode
    GArray *search_tables;     // of SearchTable
    GArray *registers;         // of double: the initial values, which include the constants
    // The first instructions compute the top-level uniform values, and run once per executor.
    size_t setup_instruction_count;
    uint64_t slot_count;
    uint32_t *output_slots; // all different
    size_t output_count;
    size_t max_mask_depth;   // of nested masked loops
    size_t max_scratch_size; // the doubles that a call or a sort needs
} InterpreterCode;

// Compiles `program`, which must outlive the result.
InterpreterCode *interpreter_compile(const Program *program);

// Frees an InterpreterCode.
void interpreter_code_free(Executable *executable);
