// The reference evaluator, against values worked out by hand, and its tracing of failures.
#include "ir/evaluate.h"
#include "ir/passes/array_loop.h"
#include "support/check.h"

static double evaluate_at(const Graph *graph, NodeId root, double u) {
    g_autoptr(Evaluation) evaluation =
        evaluation_new(graph, &root, 1, &(EvaluationInputs){.point = &u});
    return evaluation_get_value(evaluation, root);
}

static void assert_elements(const Graph *graph, NodeId array, double u, const double *expected) {
    g_autoptr(Evaluation) evaluation =
        evaluation_new(graph, &array, 1, &(EvaluationInputs){.point = &u});
    for (size_t i = 0; i < graph_get_node(graph, array)->length; i++) {
        if (isnan(expected[i]))
            assert_true(isnan(evaluation_get_element(evaluation, array, i)));
        else
            assert_near(evaluation_get_element(evaluation, array, i), expected[i], 0);
    }
}

static void assert_origin(const Graph *graph, NodeId root, double u, uint32_t line,
                          const char *reason) {
    FailureOrigin origin = graph_find_failure_origin(graph, root, &(EvaluationInputs){.point = &u});
    assert_string_equal(origin.reason, reason);
    assert_int_equal(origin.line, line);
}

// The loop computes Fibonacci numbers if u is not 0, until one exceeds u.
TEST(a_loop_assigns_simultaneously_and_obeys_its_guard_and_exit) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId u = graph_make_coordinate(graph, 0);
    LoopId loop = graph_begin_loop(graph, 20);
    NodeId a = graph_make_carried(graph, loop, make_constant(graph, 0));
    NodeId b = graph_make_carried(graph, loop, make_constant(graph, 1));
    graph_set_next(graph, a, b);
    graph_set_next(graph, b, make_sum(graph, a, b));
    graph_end_loop(graph, loop, u, make_less(graph, graph_make_unary(graph, OP_SQRT, u), b));
    NodeId root = graph_make_final(graph, a);
    assert_near(evaluate_at(graph, root, 0), 0, 0);
    assert_near(evaluate_at(graph, root, 100 * 100), 144, 0);
    assert_near(evaluate_at(graph, root, 1e20), 6765, 0);
    assert_true(isnan(evaluate_at(graph, root, NAN)));
    assert_origin(graph, root, -4, 0, "sqrt(-4) is not a number");
}

TEST(a_write_leaves_the_old_array_unchanged) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId u = graph_make_coordinate(graph, 0), one = make_constant(graph, 1);
    NodeId original = graph_make_data(graph, (double[]){5, 6, 7}, 3);
    NodeId written =
        graph_make_write(graph, original, u, one, make_less(graph, u, make_constant(graph, 9)));
    NodeId combined = make_store(graph, written, one, graph_make_read(graph, original, u));
    assert_elements(graph, combined, 2, (double[]){5, 7, 1});
    assert_elements(graph, written, 10, (double[]){5, 6, 7});
    assert_elements(graph, written, 0.5, (double[]){NAN, NAN, NAN});
    assert_origin(graph, graph_make_read(graph, written, one), 3, 0,
                  "index 3 is out of range, or not a whole number");
}

TEST(sorting_is_stable_and_propagates_nan) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId two = make_constant(graph, 2);
    NodeId array = graph_make_array(
        graph, (NodeId[]){two, graph_make_coordinate(graph, 0), make_constant(graph, -1), two}, 4);
    NodeId sorted = graph_make_sort(graph, array, false);
    assert_elements(graph, sorted, 3, (double[]){-1, 2, 2, 3});
    assert_elements(graph, graph_make_sort(graph, array, true), 2, (double[]){2, 0, 1, 3});
    assert_elements(graph, sorted, NAN, (double[]){NAN, NAN, NAN, NAN});
    assert_near(evaluate_at(graph, graph_make_search(graph, sorted, two, false), 3), 1, 0);
    assert_near(evaluate_at(graph, graph_make_search(graph, sorted, two, true), 3), 3, 0);
}

TEST(a_failure_is_traced_through_the_branch_that_was_taken) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId negative = make_negation(graph, graph_make_coordinate(graph, 0));
    graph_set_line(graph, 2);
    NodeId discarded = graph_make_unary(graph, OP_LOG, negative);
    graph_set_line(graph, 3);
    NodeId taken = graph_make_unary(graph, OP_SQRT, negative);
    graph_set_line(graph, 4);
    NodeId condition = make_less(graph, make_constant(graph, 0), negative);
    assert_origin(graph, make_where(graph, condition, discarded, taken), 0.25, 3,
                  "sqrt(-0.25) is not a number");
}

// Element i is log(u - i). Of the many that fail, the one that is read is reported.
TEST(a_failure_is_traced_to_its_iteration_through_an_array) {
    g_autoptr(Graph) graph = graph_new(100);
    ArrayLoop loop = array_loop_begin(graph, make_zeros(graph, 100000), 100000);
    graph_set_line(graph, 7);
    NodeId term = graph_make_unary(
        graph, OP_LOG, make_difference(graph, graph_make_coordinate(graph, 0), loop.counter));
    graph_set_line(graph, 8);
    NodeId array = array_loop_end(graph, loop, make_store(graph, loop.array, loop.counter, term));
    NodeId root = make_square(graph, graph_make_read(graph, array, make_constant(graph, 500)));
    assert_origin(graph, root, 10, 7, "log(-490) is not a number");
    assert_origin(graph, root, 500, 7, "log(0) is infinite");
}

TEST_MAIN(cmocka_unit_test(a_loop_assigns_simultaneously_and_obeys_its_guard_and_exit),
          cmocka_unit_test(a_write_leaves_the_old_array_unchanged),
          cmocka_unit_test(sorting_is_stable_and_propagates_nan),
          cmocka_unit_test(a_failure_is_traced_through_the_branch_that_was_taken),
          cmocka_unit_test(a_failure_is_traced_to_its_iteration_through_an_array))
