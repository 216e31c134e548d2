// Runs the array instructions. Element i of a varying array is the slot i after its first, so an
// access at a uniform index is a copy of one slot.
#include <string.h>

#include "backend/interpreter/executor.h"

const double *interpreter_get_uniform_array(const Interpreter *interpreter, NodeId id) {
    const Node *node = graph_get_node(interpreter->code->graph, id);
    return node->kind == NODE_DATA ? node->data : interpreter->parameters + node->index;
}

static ArrayView get_array_view(const Interpreter *interpreter, Operand array, size_t length) {
    if (array.is_uniform)
        return (ArrayView){interpreter_get_uniform_array(interpreter, array.index), length, 0};
    return (ArrayView){interpreter_get_slot(interpreter, array.index), length, interpreter->stride};
}

// Returns the values of the scalar `operand`. Those of a uniform one are written to `buffer`.
static const double *get_lane_values(const Interpreter *interpreter, Operand operand,
                                     const LaneSet *lanes, double *buffer) {
    if (!operand.is_uniform)
        return interpreter_get_slot(interpreter, operand.index);
    interpreter->kernels->tiles->fill(buffer, interpreter->registers[operand.index], lanes->count);
    return buffer;
}

// Copies `source` to `target` in the lanes where `mask` is not 0, or in all if it is null.
static void copy_lanes(const Interpreter *interpreter, const double *source, const double *mask,
                       const LaneSet *lanes, double *target) {
    if (mask)
        interpreter->kernels->tiles->blend(source, mask, lanes->count, target);
    else if (source != target)
        memcpy(target, source, lanes->count * sizeof *target);
}

static void build_array(const Interpreter *interpreter, const Instruction *instruction,
                        const Operand *operands, const LaneSet *lanes) {
    const Node *node = instruction->node;
    for (uint32_t i = 0; i < node->length; i++) {
        double *target = interpreter_get_slot(interpreter, instruction->result + i);
        Operand item = operands[node->operand_count > 1 ? i : 0];
        copy_lanes(interpreter, get_lane_values(interpreter, item, lanes, target), nullptr, lanes,
                   target);
    }
}

static void copy_array(const Interpreter *interpreter, const Instruction *instruction,
                       ArrayView source, const LaneSet *lanes) {
    alignas(BLOCK_ALIGNMENT) double buffer[MAX_LANE_COUNT];
    const double *mask = instruction->kind == INSTRUCTION_MERGE_ARRAY ? lanes->active : nullptr;
    for (uint32_t i = 0; i < source.length; i++) {
        double *target = interpreter_get_slot(interpreter, instruction->result + i);
        double *filled = mask ? buffer : target;
        if (source.stride == 0)
            interpreter->kernels->tiles->fill(filled, source.elements[i], lanes->count);
        copy_lanes(interpreter, source.stride ? source.elements + i * source.stride : filled, mask,
                   lanes, target);
    }
}

static void read_array(const Interpreter *interpreter, ArrayView array, Operand index,
                       const LaneSet *lanes, double *target) {
    const TileKernels *tiles = interpreter->kernels->tiles;
    if (!index.is_uniform) {
        tiles->gather(array, interpreter_get_slot(interpreter, index.index), lanes->count, target);
        return;
    }
    double position = interpreter->registers[index.index];
    if (is_valid_index(position, array.length))
        copy_lanes(interpreter, array.elements + (size_t)position * array.stride, nullptr, lanes,
                   target);
    else
        tiles->fill(target, NAN, lanes->count);
}

// The operands of INSTRUCTION_WRITE.
enum { WRITTEN_INDEX, WRITTEN_VALUE, WRITTEN_GUARD };

static void write_array(const Interpreter *interpreter, const Instruction *instruction,
                        const Operand *operands, const LaneSet *lanes) {
    const TileKernels *tiles = interpreter->kernels->tiles;
    const double *registers = interpreter->registers;
    Operand index = operands[WRITTEN_INDEX], guard = operands[WRITTEN_GUARD];
    const double *values = interpreter_get_slot(interpreter, operands[WRITTEN_VALUE].index);
    double *elements = interpreter_get_slot(interpreter, instruction->result);
    size_t length = instruction->node->length, stride = interpreter->stride;
    if (guard.is_uniform && registers[guard.index] == 0)
        return;
    double *row = index.is_uniform && is_valid_index(registers[index.index], length)
                      ? elements + (size_t)registers[index.index] * stride
                      : nullptr;
    if (row && guard.is_uniform && !isnan(registers[guard.index])) {
        copy_lanes(interpreter, values, lanes->active, lanes, row);
        return;
    }

    alignas(BLOCK_ALIGNMENT) double mask[MAX_LANE_COUNT], buffer[MAX_LANE_COUNT];
    const double *indices = get_lane_values(interpreter, index, lanes, buffer);
    bool has_failure =
        tiles->mask_write(indices, length, get_lane_values(interpreter, guard, lanes, mask),
                          lanes->active, lanes->count, mask);
    if (has_failure)
        tiles->invalidate(elements, length, stride, mask, nullptr, lanes->count);
    if (row)
        tiles->blend(values, mask, lanes->count, row);
    else
        tiles->scatter(values, indices, mask, lanes->count, elements, stride);
}

void interpreter_run_array_instruction(Interpreter *interpreter, const Instruction *instruction,
                                       const LaneSet *lanes) {
    const TileKernels *tiles = interpreter->kernels->tiles;
    const Operand *operands = interpreter_get_operands(interpreter, instruction);
    const Node *node = instruction->node;
    double *result = interpreter_get_slot(interpreter, instruction->result);
    switch (instruction->kind) {
    case INSTRUCTION_BUILD_ARRAY:
        build_array(interpreter, instruction, operands, lanes);
        break;
    case INSTRUCTION_COPY_ARRAY:
    case INSTRUCTION_MERGE_ARRAY:
        copy_array(interpreter, instruction,
                   get_array_view(interpreter, operands[0], instruction->index), lanes);
        break;
    case INSTRUCTION_READ:
        read_array(interpreter, get_array_view(interpreter, operands[0], instruction->index),
                   operands[1], lanes, result);
        break;
    case INSTRUCTION_WRITE:
        write_array(interpreter, instruction, operands, lanes);
        break;
    case INSTRUCTION_SEARCH:
        tiles->search(get_array_view(interpreter, operands[0], instruction->index),
                      interpreter_get_slot(interpreter, operands[1].index), node->is_right_sided,
                      lanes->count, result);
        break;
    case INSTRUCTION_SEARCH_TABLE:
        tiles->search_table(
            &g_array_index(interpreter->code->search_tables, SearchTable, instruction->index),
            interpreter_get_slot(interpreter, operands[0].index), node->is_right_sided,
            lanes->count, result);
        break;
    case INSTRUCTION_SORT:
        tiles->sort(get_array_view(interpreter, operands[0], node->length), node->returns_indices,
                    lanes->count, interpreter->scratch, interpreter->hooks->stop, result);
        break;
    default:
        g_assert_not_reached();
    }
}
