// The stages between a lowered graph and a backend: fusion, unrolling and the cost.
#include "ir/evaluate.h"
#include "ir/passes/array_loop.h"
#include "ir/program.h"
#include "support/check.h"

static double evaluate_first_output(const Program *program, const double *point) {
    const NodeId *outputs = program_get_outputs(program);
    g_autoptr(Evaluation) evaluation =
        evaluation_new(program_get_graph(program), outputs, 1, &(EvaluationInputs){.point = point});
    return evaluation_get_value(evaluation, outputs[0]);
}

// The output is a * b + c * d + a. The variant makes both products first, in the other order, and
// has them as outputs too.
TEST(other_outputs_do_not_change_the_bits_of_an_output) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int has_more_outputs = 0; has_more_outputs < 2; has_more_outputs++) {
        g_autoptr(Graph) graph = graph_new(100);
        NodeId x[4], outputs[3];
        for (uint32_t i = 0; i < 4; i++)
            x[i] = graph_make_coordinate(graph, i);
        if (has_more_outputs)
            make_product(graph, x[3], x[2]);
        outputs[1] = make_product(graph, x[0], x[1]);
        outputs[2] = make_product(graph, x[2], x[3]);
        outputs[0] = make_sum(graph, make_sum(graph, outputs[1], outputs[2]), x[0]);
        g_autoptr(Program) program = program_new(graph, outputs, has_more_outputs ? 3 : 1);
        for (int trial = 0; trial < 200; trial++) {
            double u[4];
            for (size_t i = 0; i < 4; i++)
                u[i] = g_rand_double(random);
            assert_near(evaluate_first_output(program, u), fma(u[2], u[3], u[0] * u[1]) + u[0], 0);
        }
    }
}

TEST(a_product_minus_an_equal_value_is_zero) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId u = graph_make_coordinate(graph, 0), product = make_square(graph, u);
    NodeId equal_values[] = {
        make_square(graph, graph_make_unary(graph, OP_ABS, u)),
        graph_make_binary(graph, OP_MIN, product, make_constant(graph, 5)),
        make_sum(graph, product, graph_make_unary(graph, OP_FLOOR, u)),
    };
    for (size_t k = 0; k < 2 * G_N_ELEMENTS(equal_values); k++) {
        NodeId other = equal_values[k / 2];
        NodeId root = k % 2 ? make_difference(graph, product, other)
                            : make_sum(graph, product, make_negation(graph, other));
        g_autoptr(Program) program = program_new(graph, &root, 1);
        for (int trial = 1; trial < 100; trial++)
            assert_near(evaluate_first_output(program, (double[]){trial / 101.0}), 0, 0);
    }
}

// Returns x after `trip_count` steps of x = x * u + 1 / (1 + i), which exit once x > `threshold`.
static NodeId make_recurrence(Graph *graph, uint32_t trip_count, double threshold) {
    LoopId loop = graph_begin_loop(graph, trip_count);
    NodeId x = graph_make_carried(graph, loop, make_constant(graph, 0));
    NodeId term =
        make_reciprocal(graph, make_shifted(graph, 1, graph_get_loop(graph, loop)->counter));
    NodeId next = make_sum(graph, make_product(graph, x, graph_make_coordinate(graph, 0)), term);
    graph_set_next(graph, x, next);
    graph_end_loop(graph, loop, make_constant(graph, 1),
                   isinf(threshold) ? make_constant(graph, 0)
                                    : make_less(graph, make_constant(graph, threshold), next));
    return graph_make_final(graph, x);
}

TEST(unrolling_keeps_the_bits_at_every_trip_count) {
    double expected = 0, u = 0.987654321;
    for (uint32_t trip_count = 1; trip_count < 300; trip_count++) {
        expected = fma(expected, u, 1.0 / trip_count);
        g_autoptr(Graph) graph = graph_new(100);
        NodeId root = make_recurrence(graph, trip_count, INFINITY);
        g_autoptr(Program) program = program_new(graph, &root, 1);
        assert_near(evaluate_first_output(program, &u), expected, 0);
        size_t loop_count = graph_get_loop_count(program_get_graph(program)) - 1;
        if (trip_count < 50 || trip_count > 200)
            assert_int_equal(loop_count, trip_count > 200);
    }
}

static double estimate_nanoseconds(uint32_t trip_count, double threshold) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId root = make_recurrence(graph, trip_count, threshold);
    g_autoptr(Program) program = program_new(graph, &root, 1);
    return program_get_nanoseconds(program);
}

TEST(the_cost_follows_the_iterations_that_a_loop_runs) {
    double full_cost = estimate_nanoseconds(1000000, INFINITY);
    assert_near(full_cost / estimate_nanoseconds(1000, INFINITY), 1000, 1);
    assert_true(estimate_nanoseconds(1000000, 1e9) > full_cost); // it never exits
    assert_true(estimate_nanoseconds(1000000, 0.5) < full_cost / 10000);
}

TEST_MAIN(cmocka_unit_test(other_outputs_do_not_change_the_bits_of_an_output),
          cmocka_unit_test(a_product_minus_an_equal_value_is_zero),
          cmocka_unit_test(unrolling_keeps_the_bits_at_every_trip_count),
          cmocka_unit_test(the_cost_follows_the_iterations_that_a_loop_runs))
