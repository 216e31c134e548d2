// Allocates an interpreter's memory, and divides a block into passes over the instructions.
#include "backend/interpreter/executor.h"

#include <string.h>

// A program whose slots exceed these sizes runs on fewer rows at a time.
enum {
    CACHED_SLOT_BYTES = 512 << 10, // half an L2 cache; but at least MIN_EFFICIENT_LANES are kept
    MAX_SLOT_BYTES = 32 << 20,
    MIN_EFFICIENT_LANES = 128,
};

// Sizes in doubles.
typedef struct {
    size_t width, stride;
    size_t slots, registers, output_blocks, scratch, frames;
} MemoryLayout;

static size_t round_up_to_vectors(size_t count) {
    return (count + MAX_VECTOR_LANES - 1) / MAX_VECTOR_LANES * MAX_VECTOR_LANES;
}

static MemoryLayout plan_memory(const InterpreterCode *code, unsigned member_count) {
    size_t width = BLOCK_POINTS, row_bytes = sizeof(double) * member_count * code->slot_count;
    while ((width * member_count > MIN_EFFICIENT_LANES && width * row_bytes > CACHED_SLOT_BYTES) ||
           (width > MAX_VECTOR_LANES && width * row_bytes > MAX_SLOT_BYTES))
        width /= 2;
    // The padding keeps the slots from competing for the same cache sets. A slot that is longer
    // than a tile is offset by a tile as well, so that the same tile of many slots fits the L1
    // cache.
    size_t lane_count = width * member_count;
    size_t stride = lane_count + (width > MAX_VECTOR_LANES ? MAX_VECTOR_LANES : 0) +
                    (lane_count > MIN_EFFICIENT_LANES ? MIN_EFFICIENT_LANES : 0);
    return (MemoryLayout){
        .width = width,
        .stride = stride,
        .slots = stride * code->slot_count,
        .registers = round_up_to_vectors(code->registers->len),
        .output_blocks =
            width < BLOCK_POINTS ? code->output_count * member_count * BLOCK_POINTS : 0,
        .scratch = round_up_to_vectors(code->max_scratch_size),
        .frames = code->max_mask_depth * sizeof(LoopFrame) / sizeof(double),
    };
}

static size_t count_doubles(MemoryLayout layout) {
    return layout.slots + layout.registers + layout.output_blocks + layout.scratch + layout.frames;
}

size_t interpreter_get_bytes(const InterpreterCode *code, unsigned member_count) {
    return sizeof(Interpreter) + count_doubles(plan_memory(code, member_count)) * sizeof(double) +
           code->instructions->len + 2 * code->output_count * sizeof(double *);
}

static uint8_t *find_draw_mirrors(const InterpreterCode *code, const MirrorMap *mirrors) {
    uint8_t *by_instruction = g_new0(uint8_t, code->instructions->len + 1);
    for (size_t i = 0; i < code->instructions->len; i++) {
        const Instruction *instruction = &g_array_index(code->instructions, Instruction, i);
        if (instruction->kind == INSTRUCTION_DRAW || instruction->kind == INSTRUCTION_DRAW_NORMAL)
            by_instruction[i] = (uint8_t)mirror_map_find(mirrors, instruction->index);
    }
    return by_instruction;
}

static double **locate_outputs(const Interpreter *interpreter) {
    const InterpreterCode *code = interpreter->code;
    double **outputs = g_new0(double *, 2 * code->output_count);
    for (size_t k = 0; k < code->output_count; k++) {
        double *blocks =
            interpreter->output_blocks
                ? interpreter->output_blocks + k * interpreter->member_count * BLOCK_POINTS
                : interpreter_get_slot(interpreter, code->output_slots[k]);
        for (size_t member = 0; member < interpreter->member_count; member++)
            outputs[2 * k + member] = blocks + member * BLOCK_POINTS;
    }
    return outputs;
}

Executor *interpreter_new(const Executable *executable, const ExecutorOptions *options) {
    const InterpreterCode *code = (const InterpreterCode *)executable;
    unsigned member_count = options->mirrors ? 2 : 1;
    MemoryLayout layout = plan_memory(code, member_count);
    double *memory = g_aligned_alloc(count_doubles(layout), sizeof(double), BLOCK_ALIGNMENT);
    double *output_blocks = memory + layout.slots + layout.registers;
    Interpreter *interpreter = g_new(Interpreter, 1);
    *interpreter = (Interpreter){
        .code = code,
        .parameters = options->parameters,
        .mirrors = options->mirrors ? find_draw_mirrors(code, options->mirrors) : nullptr,
        .member_count = member_count,
        .width = layout.width,
        .stride = layout.stride,
        .slots = memory,
        .registers = memory + layout.slots,
        .output_blocks = layout.output_blocks > 0 ? output_blocks : nullptr,
        .scratch = output_blocks + layout.output_blocks,
        .frames = (void *)(output_blocks + layout.output_blocks + layout.scratch),
        .hooks = &(const ExecutorHooks){},
    };
    interpreter->base.outputs = locate_outputs(interpreter);
    memcpy(interpreter->registers, code->registers->data, code->registers->len * sizeof(double));
    interpreter_run(interpreter, (const void *)code->instructions->data,
                    code->setup_instruction_count, &(LaneSet){});
    interpreter->hooks = nullptr;
    return &interpreter->base;
}

void interpreter_free(Executor *executor) {
    Interpreter *interpreter = (Interpreter *)executor;
    g_aligned_free(interpreter->slots);
    g_free(interpreter->mirrors);
    g_free((void *)executor->outputs);
    g_free(interpreter);
}

// Moves the results of a pass to the output blocks, unless they are already there.
static void collect_outputs(const Interpreter *interpreter) {
    const InterpreterCode *code = interpreter->code;
    for (size_t k = 0; k < code->output_count; k++) {
        for (unsigned member = 0; member < interpreter->member_count; member++) {
            double *target =
                executor_get_output(&interpreter->base, k, member) + interpreter->first_row;
            const double *source = interpreter_get_slot(interpreter, code->output_slots[k]) +
                                   member * interpreter->member_lanes;
            if (target != source)
                memmove(target, source, interpreter->row_count * sizeof(double));
        }
    }
}

bool interpreter_evaluate(Executor *executor, size_t row_count, const ExecutorHooks *hooks) {
    Interpreter *interpreter = (Interpreter *)executor;
    const InterpreterCode *code = interpreter->code;
    size_t setup_count = code->setup_instruction_count;
    interpreter->kernels = kernels_get_active();
    interpreter->hooks = hooks;
    interpreter->pending_normal_count = 0;
    for (size_t first = 0; first < row_count; first += interpreter->width) {
        interpreter->first_row = first;
        interpreter->row_count = MIN(interpreter->width, row_count - first);
        interpreter->member_lanes = round_up_to_vectors(interpreter->row_count);
        LaneSet lanes = {.count = interpreter->member_count * interpreter->member_lanes};
        if (!interpreter_run(interpreter,
                             &g_array_index(code->instructions, Instruction, setup_count),
                             code->instructions->len - setup_count, &lanes))
            return false;
        collect_outputs(interpreter);
    }
    return true;
}
