// The interpreter on particular graphs: wide ones, long loops, early exits, tables and calls.
#include "backend/interpreter/code.h"
#include "comparison.h"
#include "ir/passes/differentiate.h"

// A compiled graph with one output.
typedef struct {
    Program *program;
    Executable *executable;
    Executor *executor;
} CompiledOutput;

static CompiledOutput compile_output(const Graph *graph, NodeId output, ExecutorOptions options) {
    CompiledOutput compiled = {.program = program_new(graph, &output, 1)};
    compiled.executable = backend_compile(compiled.program);
    compiled.executor = executor_new(compiled.executable, &options);
    return compiled;
}

static void clear_compiled_output(CompiledOutput *compiled) {
    executor_free(compiled->executor);
    executable_free(compiled->executable);
    program_free(compiled->program);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompiledOutput, clear_compiled_output)

static const InterpreterCode *get_code(const CompiledOutput *compiled) {
    return (const InterpreterCode *)compiled->executable;
}

static size_t count_instructions(const CompiledOutput *compiled, InstructionKind kind) {
    const GArray *instructions = get_code(compiled)->instructions;
    size_t count = 0;
    for (size_t i = 0; i < instructions->len; i++)
        count += g_array_index(instructions, Instruction, i).kind == kind;
    return count;
}

// Returns the sum of one coordinate per iteration, which stops once it exceeds `threshold`.
static NodeId make_stopped_sum(Graph *graph, uint32_t trip_count, double threshold) {
    LoopId loop = graph_begin_loop(graph, trip_count);
    NodeId sum = graph_make_carried(graph, loop, make_constant(graph, 0));
    NodeId next = make_sum(
        graph, sum, graph_make_coordinate_at(graph, 0, graph_get_loop(graph, loop)->counter));
    graph_set_next(graph, sum, next);
    graph_end_loop(graph, loop, make_constant(graph, 1),
                   isinf(threshold) ? make_constant(graph, 0)
                                    : make_less(graph, make_constant(graph, threshold), next));
    return graph_make_final(graph, sum);
}

TEST(a_graph_too_wide_for_a_block_runs_in_several_passes) {
    enum { DIMENSION = 9000 };
    g_autoptr(Graph) graph = graph_new(100000);
    g_autofree Mirror *mirrors = g_new0(Mirror, DIMENSION);
    NodeId sum = make_constant(graph, 0), ratios = sum;
    for (uint32_t j = 0; j < DIMENSION; j++)
        sum = make_sum(graph, sum, graph_make_coordinate(graph, j));
    for (uint32_t j = 0; j < DIMENSION; j++)
        ratios =
            make_sum(graph, ratios, make_quotient(graph, sum, graph_make_coordinate(graph, j)));
    NodeId outputs[] = {ratios, sum, make_stopped_sum(graph, 100, 10)};
    assert_matches_reference(graph, outputs, G_N_ELEMENTS(outputs),
                             (ExecutorOptions){.mirrors = &(MirrorMap){.by_input = mirrors}}, 300);
}

// The rows grow in length, as in a Cholesky factor. In a recurrence, each is a term of the next.
TEST(matrix_rows_that_share_terms_match_the_reference) {
    enum { DIMENSION = 9, ROW_COUNT = 20, MAX_TERM_COUNT = DIMENSION + ROW_COUNT };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int trial = 0; trial < 60; trial++) {
        g_autoptr(Graph) graph = graph_new(10000);
        NodeId terms[MAX_TERM_COUNT], weights[MAX_TERM_COUNT], rows[ROW_COUNT];
        size_t count = DIMENSION;
        for (uint32_t j = 0; j < DIMENSION; j++)
            terms[j] = graph_make_coordinate(graph, j);
        for (int row = 0; row < ROW_COUNT; row++) {
            for (size_t i = 0; i < count; i++)
                weights[i] = make_constant(graph, g_rand_double(random) - 0.5);
            rows[row] = graph_make_dot(graph, weights, terms, count);
            if (g_rand_int_range(random, 0, 3) < trial % 3)
                terms[count++] =
                    trial % 2 ? rows[row] : graph_make_coordinate(graph, DIMENSION + row);
        }
        size_t skipped = trial % 7;
        assert_matches_reference(graph, rows + skipped, ROW_COUNT - skipped, (ExecutorOptions){},
                                 BLOCK_POINTS - trial);
    }
}

TEST(a_running_sum_over_a_path_needs_few_slots) {
    g_autoptr(Graph) graph = graph_new(10000);
    NodeId path[200], total = make_constant(graph, 0);
    for (uint32_t j = 0; j < 200; j++)
        path[j] = make_sum(graph, j ? path[j - 1] : total, graph_make_coordinate(graph, j));
    for (size_t j = 0; j < 200; j++)
        total = make_sum(graph, total, graph_make_unary(graph, OP_EXP, path[j]));
    g_auto(CompiledOutput) compiled = compile_output(graph, total, (ExecutorOptions){});
    assert_in_range(get_code(&compiled)->slot_count, 1, 12);
}

TEST(code_and_memory_do_not_grow_with_a_trip_count) {
    g_autoptr(Graph) graph = graph_new(100);
    g_auto(CompiledOutput) compiled =
        compile_output(graph, make_stopped_sum(graph, 3000000, INFINITY), (ExecutorOptions){});
    assert_int_equal(program_count_draws(compiled.program), 3000000);
    assert_in_range(compiled.executable->bytes + program_get_bytes(compiled.program), 1, 20000);
    assert_in_range(compiled.executable->executor_bytes[0], 1, 100000);
}

TEST(a_loop_ends_when_its_last_lane_exits) {
    g_autoptr(Graph) graph = graph_new(100);
    g_auto(CompiledOutput) compiled =
        compile_output(graph, make_stopped_sum(graph, 1000000000, 20), (ExecutorOptions){});
    size_t draw_count = 0, max_iteration_count = 0;
    executor_evaluate(compiled.executor, 500,
                      &(ExecutorHooks){.draw = draw_hashed, .context = &draw_count});
    for (size_t row = 0; row < 500; row++) {
        double expected = 0;
        uint32_t count = 0;
        while (expected <= 20)
            expected += hash_coordinate(row, count++);
        max_iteration_count = MAX(max_iteration_count, count);
        assert_near(executor_get_output(compiled.executor, 0, 0)[row], expected, 0);
    }
    assert_int_equal(draw_count, max_iteration_count);
}

static void draw_and_stop(void *stop, uint32_t coordinate, size_t first, size_t count,
                          double *out) {
    draw_hashed(nullptr, coordinate, first, count, out);
    assert_in_range(coordinate, 0, 1020);
    if (coordinate == 1000)
        *(atomic_bool *)stop = true;
}

TEST(the_stop_flag_interrupts_a_loop) {
    g_autoptr(Graph) graph = graph_new(100);
    g_auto(CompiledOutput) compiled =
        compile_output(graph, make_stopped_sum(graph, 1000000000, INFINITY), (ExecutorOptions){});
    atomic_bool stop = false;
    assert_false(executor_evaluate(
        compiled.executor, BLOCK_POINTS,
        &(ExecutorHooks){.draw = draw_and_stop, .context = &stop, .stop = &stop}));
}

TEST(one_executable_serves_any_parameters) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId u = graph_make_coordinate(graph, 0);
    NodeId element = graph_make_read(graph, graph_make_parameter(graph, 1, 2),
                                     make_less(graph, u, graph_make_parameter(graph, 0, 0)));
    g_autoptr(Program) program = program_new(graph, &element, 1);
    g_autoptr(Executable) executable = backend_compile(program);
    for (int trial = 1; trial <= 3; trial++) {
        double parameters[] = {trial / 4.0, trial, -trial};
        g_autoptr(Executor) executor =
            executor_new(executable, &(ExecutorOptions){.parameters = parameters});
        executor_evaluate(executor, 50, &(ExecutorHooks){.draw = draw_hashed});
        for (size_t row = 0; row < 50; row++)
            assert_near(executor_get_output(executor, 0, 0)[row],
                        hash_coordinate(row, 0) < trial / 4.0 ? -trial : trial, 0);
    }
}

// A histogram is filled in two nested loops, the inner of which exits early. Its gradient adds
// per-iteration storage and scatter-adds.
TEST(arrays_are_updated_in_place_through_nested_loops) {
    g_autoptr(Graph) graph = graph_new(10000);
    ArrayLoop outer = array_loop_begin(graph, make_zeros(graph, 100), 40);
    LoopId inner = graph_begin_loop(graph, 50);
    NodeId bins = graph_make_carried(graph, inner, outer.array);
    NodeId u = graph_make_coordinate_at(graph, 0,
                                        make_sum(graph, make_scaled(graph, 50, outer.counter),
                                                 graph_get_loop(graph, inner)->counter));
    NodeId bin = graph_make_unary(graph, OP_FLOOR, make_scaled(graph, 100, u));
    NodeId term = make_product(graph, u, graph_make_parameter(graph, 0, 0));
    NodeId updated =
        graph_make_unary(graph, OP_SIN, make_sum(graph, graph_make_read(graph, bins, bin), term));
    graph_set_next(graph, bins, make_store(graph, bins, bin, updated));
    graph_end_loop(graph, inner, make_constant(graph, 1),
                   make_less(graph, u, make_constant(graph, 0.05)));
    NodeId histogram = array_loop_end(graph, outer, graph_make_final(graph, bins));
    NodeId outputs[2] = {graph_make_read(graph, histogram, make_constant(graph, 50))}, gradient;
    Error error;
    assert_true(graph_differentiate_reverse(graph, outputs, &(DerivativeVariables){1, 0}, &gradient,
                                            &error));
    outputs[1] = graph_make_read(graph, gradient, make_constant(graph, 0));

    ExecutorOptions options = {.parameters = (double[]){0.7}};
    assert_matches_reference(graph, outputs, 2, options, 40);
    for (size_t k = 0; k < 2; k++) {
        g_auto(CompiledOutput) compiled = compile_output(graph, outputs[k], options);
        const InterpreterCode *code = get_code(&compiled);
        const Instruction *instructions = (const void *)code->instructions->data;
        for (size_t i = 0, loop_end = 0; i < code->instructions->len; i++) {
            if (instructions[i].kind == INSTRUCTION_LOOP)
                loop_end =
                    MAX(loop_end, i + g_array_index(code->loops, LoopCode, instructions[i].index)
                                          .instruction_count);
            assert_false(i <= loop_end && instructions[i].kind == INSTRUCTION_COPY_ARRAY);
        }
        assert_int_equal(count_instructions(&compiled, INSTRUCTION_MERGE_ARRAY), 0);
    }
}

TEST(a_table_search_counts_the_preceding_elements) {
    enum { LENGTH = 3000 };
    g_autofree double *elements = g_new(double, LENGTH);
    for (int spacing = 0; spacing < 4; spacing++) {
        for (size_t i = 0; i < LENGTH; i++) // with ties, and then unevenly, and with infinite ends
            elements[i] = spacing == 0   ? floor((double)i / 3)
                          : spacing == 1 ? 1
                                         : floor(exp((double)i / 430));
        if (spacing == 3) {
            elements[0] = -INFINITY;
            elements[LENGTH - 1] = INFINITY;
        }
        for (int is_right_sided = 0; is_right_sided < 2; is_right_sided++) {
            g_autoptr(Graph) graph = graph_new(1000);
            NodeId x = graph_make_unary(graph, OP_FLOOR,
                                        make_scaled(graph, 1200, graph_make_coordinate(graph, 0)));
            NodeId position = graph_make_search(graph, graph_make_data(graph, elements, LENGTH),
                                                make_shifted(graph, -20, x), is_right_sided);
            g_auto(CompiledOutput) compiled = compile_output(graph, position, (ExecutorOptions){});
            assert_int_equal(count_instructions(&compiled, INSTRUCTION_SEARCH_TABLE), 1);
            executor_evaluate(compiled.executor, BLOCK_POINTS,
                              &(ExecutorHooks){.draw = draw_hashed});
            for (size_t row = 0; row < BLOCK_POINTS; row++) {
                double value = floor(1200 * hash_coordinate(row, 0)) - 20, expected = 0;
                for (size_t i = 0; i < LENGTH; i++)
                    expected += is_right_sided ? elements[i] <= value : elements[i] < value;
                assert_near(executor_get_output(compiled.executor, 0, 0)[row], expected, 0);
            }
        }
    }
}

TEST(long_arrays_are_sorted_stably) {
    static const uint32_t lengths[] = {31, 32, 33, 100, 257, 1000};
    for (size_t trial = 0; trial < 2 * G_N_ELEMENTS(lengths); trial++) {
        uint32_t length = lengths[trial / 2];
        g_autoptr(Graph) graph = graph_new(10000);
        ArrayLoop loop = array_loop_begin(graph, graph_make_scratch_array(graph, length), length);
        NodeId key = graph_make_unary(
            graph, OP_FLOOR,
            make_scaled(graph, length, graph_make_coordinate_at(graph, 0, loop.counter)));
        NodeId sorted = graph_make_sort(
            graph, array_loop_end(graph, loop, make_store(graph, loop.array, loop.counter, key)),
            trial % 2);
        g_autofree NodeId *outputs = g_new(NodeId, length);
        for (uint32_t i = 0; i < length; i++)
            outputs[i] = graph_make_read(graph, sorted, make_constant(graph, i));
        assert_matches_reference(graph, outputs, length, (ExecutorOptions){}, 20);
    }
}

static void draw_given_values(void *values, [[maybe_unused]] uint32_t coordinate, size_t first,
                              size_t count, double *out) {
    memcpy(out, (const double *)values + first, count * sizeof *out);
}

// Returns a double with an exponent of magnitude at most `max_exponent`. Its significand often has
// long runs of ones or zeros, which are the hard cases of rounding.
static double generate_double(GRand *random, int max_exponent) {
    uint64_t bits = ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> 12;
    bits >>= g_rand_boolean(random) ? 0 : g_rand_int_range(random, 0, 53);
    double significand = g_rand_boolean(random) ? 0x1p52 + (double)bits : 0x1p53 - 1 - (double)bits;
    return ldexp(g_rand_int_range(random, 0, 8) ? significand : -significand,
                 g_rand_int_range(random, -max_exponent, max_exponent + 1) - 52);
}

TEST(division_by_a_uniform_value_is_correctly_rounded) {
    static const double special_values[] = {0.0, -0.0, NAN, INFINITY, 0x1p-1074, 0x1p1023};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autoptr(Graph) graph = graph_new(100);
    NodeId quotient =
        make_quotient(graph, graph_make_coordinate(graph, 0), graph_make_parameter(graph, 0, 0));
    for (size_t trial = 0; trial < 2000; trial++) {
        int max_exponent = trial % 4 ? 290 : 1070;
        double divisor = generate_double(random, max_exponent), dividends[BLOCK_POINTS];
        for (size_t row = 0; row < BLOCK_POINTS; row++)
            dividends[row] = generate_double(random, row < BLOCK_POINTS / 2 ? 290 : max_exponent);
        dividends[trial % BLOCK_POINTS] = special_values[trial % G_N_ELEMENTS(special_values)];
        g_auto(CompiledOutput) compiled =
            compile_output(graph, quotient, (ExecutorOptions){.parameters = &divisor});
        executor_evaluate(compiled.executor, BLOCK_POINTS,
                          &(ExecutorHooks){.draw = draw_given_values, .context = dividends});
        for (size_t row = 0; row < BLOCK_POINTS; row++)
            assert_true(have_same_bits(executor_get_output(compiled.executor, 0, 0)[row],
                                       dividends[row] / divisor));
    }
}

enum { CALL_ROW_COUNT = 100, CALL_TRIP_COUNT = 5, CALL_COUNT = 2 * CALL_TRIP_COUNT };
typedef unsigned CallCounts[CALL_ROW_COUNT][CALL_COUNT];

static void draw_without_counting([[maybe_unused]] void *context, uint32_t coordinate, size_t first,
                                  size_t count, double *out) {
    draw_hashed(nullptr, coordinate, first, count, out);
}

static void answer_call(void *context, const ExecutorCall *call) {
    CallCounts *counts = context;
    (*counts)[call->row][call->call]++;
    call->results[1] = 2 * call->inputs[0] + call->inputs[1];
}

// Each iteration makes two equal calls, which have loop-invariant inputs.
TEST(calls_are_made_once_in_each_iteration_that_a_lane_runs) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId inputs[] = {graph_make_coordinate(graph, 0), make_constant(graph, 7)};
    NodeId guard = make_less(graph, inputs[0], make_constant(graph, 0.8)), first[2], second[2];
    LoopId loop = graph_begin_loop(graph, CALL_TRIP_COUNT);
    NodeId total = graph_make_carried(graph, loop, make_constant(graph, 0));
    graph_make_call(graph, 0, guard, inputs, 2, first, 2);
    graph_make_call(graph, 0, guard, inputs, 2, second, 2);
    NodeId term = make_where(graph, guard, make_sum(graph, first[1], second[1]), inputs[1]);
    graph_set_next(graph, total, make_sum(graph, total, term));
    NodeId u = graph_make_coordinate_at(graph, 1, graph_get_loop(graph, loop)->counter);
    graph_end_loop(graph, loop, make_constant(graph, 1),
                   make_less(graph, u, make_constant(graph, 0.5)));
    g_auto(CompiledOutput) compiled =
        compile_output(graph, graph_make_final(graph, total), (ExecutorOptions){});
    assert_int_equal(program_count_calls(compiled.program), CALL_COUNT);
    assert_int_equal(program_count_call_inputs(compiled.program), 2 * CALL_COUNT);

    CallCounts counts = {};
    executor_evaluate(
        compiled.executor, CALL_ROW_COUNT,
        &(ExecutorHooks){.draw = draw_without_counting, .call = answer_call, .context = counts});
    for (size_t row = 0; row < CALL_ROW_COUNT; row++) {
        double x = hash_coordinate(row, 0), expected = 0;
        bool is_running = true;
        for (size_t i = 0; i < CALL_TRIP_COUNT; i++) {
            assert_int_equal(counts[row][2 * i], is_running && x < 0.8);
            assert_int_equal(counts[row][2 * i + 1], is_running && x < 0.8);
            expected += !is_running ? 0 : x < 0.8 ? 2 * (2 * x + 7) : 7;
            is_running &= hash_coordinate(row, 1 + i) >= 0.5;
        }
        assert_near(executor_get_output(compiled.executor, 0, 0)[row], expected, 0);
    }
}

TEST_MAIN(cmocka_unit_test(a_graph_too_wide_for_a_block_runs_in_several_passes),
          cmocka_unit_test(matrix_rows_that_share_terms_match_the_reference),
          cmocka_unit_test(a_running_sum_over_a_path_needs_few_slots),
          cmocka_unit_test(code_and_memory_do_not_grow_with_a_trip_count),
          cmocka_unit_test(a_loop_ends_when_its_last_lane_exits),
          cmocka_unit_test(the_stop_flag_interrupts_a_loop),
          cmocka_unit_test(one_executable_serves_any_parameters),
          cmocka_unit_test(arrays_are_updated_in_place_through_nested_loops),
          cmocka_unit_test(a_table_search_counts_the_preceding_elements),
          cmocka_unit_test(division_by_a_uniform_value_is_correctly_rounded),
          cmocka_unit_test(long_arrays_are_sorted_stably),
          cmocka_unit_test(calls_are_made_once_in_each_iteration_that_a_lane_runs))
