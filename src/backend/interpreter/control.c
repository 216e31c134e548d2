// The interpreter's dispatch loop, with loops, uniform values, kernels and simulator calls.
#include "backend/interpreter/executor.h"
#include "ir/scalar.h"

static double compute_uniform_operation(const Node *node, const Operand *operands,
                                        const double *registers) {
    double values[MAX_OPERANDS] = {};
    for (size_t i = 0; i < node->operand_count; i++)
        values[i] = registers[operands[i].index];
    return node_evaluate(node, values);
}

static double compute_uniform(const Interpreter *interpreter, const Node *node,
                              const Operand *operands) {
    const double *registers = interpreter->registers;
    if (node->kind == NODE_PARAMETER)
        return interpreter->parameters[node->index];
    if (node->kind == NODE_DOT) {
        double sum = -0.0;
        for (size_t i = 0; i < node->operand_count; i++)
            sum = fma(node->weights[i], registers[operands[i].index], sum);
        return sum;
    }
    if (node->kind != NODE_READ && node->kind != NODE_SEARCH)
        return compute_uniform_operation(node, operands, registers);
    const double *elements = interpreter_get_uniform_array(interpreter, operands[0].index);
    size_t length = graph_get_node(interpreter->code->graph, operands[0].index)->length;
    double argument = registers[operands[1].index];
    if (node->kind == NODE_SEARCH)
        return search_elements(elements, length, 1, argument, node->is_right_sided);
    return is_valid_index(argument, length) ? elements[(size_t)argument] : NAN;
}

static void run_kernel(const Interpreter *interpreter, const Instruction *instruction,
                       const LaneSet *lanes) {
    const Node *node = instruction->node;
    const Operand *operands = interpreter_get_operands(interpreter, instruction);
    bool is_function = node->kind == NODE_FUNCTION;
    ArrayKernel *kernel = is_function ? node->function->kernel
                                      : interpreter->kernels->math->operation[node->operation];
    for (size_t first = 0; first < lanes->count; first += BLOCK_POINTS) {
        const double *inputs[MAX_OPERANDS] = {};
        for (size_t i = 0; i < node->operand_count; i++)
            inputs[i] = interpreter_get_slot(interpreter, operands[i].index) + first;
        kernel(is_function ? node->function->state : nullptr, inputs,
               interpreter_get_slot(interpreter, instruction->result) + first,
               MIN(lanes->count - first, BLOCK_POINTS));
    }
}

static void run_call(const Interpreter *interpreter, const Instruction *instruction,
                     const LaneSet *lanes) {
    const Node *node = instruction->node;
    const Operand *operands = interpreter_get_operands(interpreter, instruction);
    double *values = interpreter->scratch; // the guard, the inputs, the results
    size_t first_result = node->operand_count, total = first_result + node->call.result_count;
    for (size_t lane = 0; lane < lanes->count; lane++) {
        size_t origin = lanes->origins ? lanes->origins[lane] : lane;
        size_t row = origin % interpreter->member_lanes;
        bool should_call = lanes->active ? lanes->active[lane] != 0 : row < interpreter->row_count;
        for (size_t i = 0; i < total; i++) {
            values[i] =
                i < first_result ? interpreter_get_slot(interpreter, operands[i].index)[lane] : NAN;
            should_call &= i >= first_result || isfinite(values[i]);
        }
        ExecutorCall call = {
            .row = interpreter->first_row + row,
            .member = (unsigned)(origin / interpreter->member_lanes),
            .call = (uint32_t)(lanes->first_call + instruction->index),
            .simulator = node->call.simulator,
            .inputs = values + 1,
            .input_count = first_result - 1,
            .results = values + first_result,
            .result_count = node->call.result_count,
        };
        if (should_call && values[0] != 0)
            interpreter->hooks->call(interpreter->hooks->context, &call);
        for (size_t i = first_result; i < total; i++) {
            if (operands[i].index != NO_SLOT)
                interpreter_get_slot(interpreter, operands[i].index)[lane] = values[i];
        }
    }
}

static bool run_loop(Interpreter *interpreter, const LoopCode *loop, const Instruction *body,
                     const LaneSet *outer) {
    LoopLanes state = loop->is_masked ? loop_lanes_enter(interpreter, loop, outer)
                                      : (LoopLanes){.lanes = *outer, .active_count = outer->count};
    state.lanes.first_call += loop->first_call;
    for (uint32_t counter = 0; counter < loop->trip_count && state.active_count > 0; counter++) {
        interpreter->registers[loop->counter_register] = counter;
        if (!interpreter_run(interpreter, body, loop->instruction_count, &state.lanes))
            return false;
        state.lanes.first_call += loop->calls_per_iteration;
        if (loop->is_masked)
            loop_lanes_exit(interpreter, loop, &state, counter + 1 == loop->trip_count);
    }
    return true;
}

static bool is_stopped(const Interpreter *interpreter) {
    const atomic_bool *stop = interpreter->hooks->stop;
    return stop && atomic_load_explicit(stop, memory_order_relaxed);
}

bool interpreter_run(Interpreter *interpreter, const Instruction *first, size_t count,
                     const LaneSet *lanes) {
    const InterpreterCode *code = interpreter->code;
    for (const Instruction *instruction = first; instruction < first + count; instruction++) {
        if (is_stopped(interpreter))
            return false;
        if (instruction->kind == INSTRUCTION_DRAW || instruction->kind == INSTRUCTION_DRAW_NORMAL) {
            interpreter_draw(interpreter, instruction, lanes);
            continue;
        }
        if (interpreter->pending_normal_count > 0)
            interpreter_finish_draws(interpreter, lanes);
        switch (instruction->kind) {
        case INSTRUCTION_UNIFORM:
            interpreter->registers[instruction->result] = compute_uniform(
                interpreter, instruction->node, interpreter_get_operands(interpreter, instruction));
            break;
        case INSTRUCTION_TILES:
            interpreter->kernels->tiles->run(
                &g_array_index(code->tile_instructions, TileInstruction, instruction->index),
                interpreter->slots, interpreter->stride, interpreter->registers, lanes->count);
            break;
        case INSTRUCTION_KERNEL:
            run_kernel(interpreter, instruction, lanes);
            break;
        case INSTRUCTION_CALL:
            run_call(interpreter, instruction, lanes);
            break;
        case INSTRUCTION_LOOP: {
            const LoopCode *loop = &g_array_index(code->loops, LoopCode, instruction->index);
            if (!run_loop(interpreter, loop, instruction + 1, lanes))
                return false;
            instruction += loop->instruction_count;
            break;
        }
        default:
            interpreter_run_array_instruction(interpreter, instruction, lanes);
        }
    }
    if (interpreter->pending_normal_count > 0)
        interpreter_finish_draws(interpreter, lanes);
    return !is_stopped(interpreter); // a sort may have been interrupted
}
