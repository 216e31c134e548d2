// Building graphs: sharing, folding, loop regions, liveness and the node limit.
#include "ir/evaluate.h"
#include "ir/passes/array_loop.h"
#include "ir/regions.h"
#include "support/check.h"

static void end_counted_loop(Graph *graph, LoopId loop) {
    graph_end_loop(graph, loop, make_constant(graph, 1), make_constant(graph, 0));
}

TEST(every_rewritten_constant_power_is_within_four_ulp) {
    static const double exponents[] = {-2,   -1.5, -1, -0.7, -0.5, 0, 0.01, 0.5, 0.99, 1,
                                       1.37, 1.5,  2,  2.5,  3,    4, 5,    6,   -3};
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (size_t k = 0; k < G_N_ELEMENTS(exponents); k++) {
        g_autoptr(Graph) graph = graph_new(100);
        NodeId power = graph_make_binary(graph, OP_POWER, graph_make_coordinate(graph, 0),
                                         make_constant(graph, exponents[k]));
        for (int trial = 0; trial < 2000; trial++) {
            double base = exp(g_rand_double_range(random, -100, 100));
            g_autoptr(Evaluation) evaluation =
                evaluation_new(graph, &power, 1, &(EvaluationInputs){.point = &base});
            long double exact = powl(base, exponents[k]);
            assert_near((double)(evaluation_get_value(evaluation, power) - exact), 0,
                        ldexp(4, ilogbl(exact) - 52));
        }
    }
}

TEST(the_node_limit_is_exact) {
    g_autoptr(Graph) graph = graph_new(10);
    NodeId x = graph_make_coordinate(graph, 0);
    for (int count = 2; count <= 10; count++)
        x = graph_make_unary(graph, OP_SIN, x);
    assert_false(graph_is_exhausted(graph));
    graph_make_unary(graph, OP_SIN, x);
    assert_true(graph_is_exhausted(graph));
}

TEST(builders_tolerate_exhaustion_at_any_node) {
    size_t exhausted_count = 0;
    for (uint64_t limit = 0; limit < 30; limit++) {
        g_autoptr(Graph) graph = graph_new(limit);
        NodeId stride = graph_defer_constant(graph);
        ArrayLoop outer =
            array_loop_begin(graph, graph_make_data(graph, (double[]){3, 1, 2}, 3), 3);
        ArrayLoop inner = array_loop_begin(graph, graph_make_sort(graph, outer.array, false), 3);
        NodeId u = graph_make_coordinate_at(graph, 0, make_product(graph, stride, inner.counter));
        graph_make_call(graph, 0, u, &u, 1, &u, 1);
        NodeId index = graph_make_search(graph, inner.array, u, true);
        NodeId next = array_loop_end(graph, inner, make_store(graph, inner.array, index, u));
        graph_resolve_constant(graph, stride, 1);
        NodeId root = graph_make_read(graph, array_loop_end(graph, outer, next), stride);
        assert_int_equal(root == NAN_NODE, graph_is_exhausted(graph));
        exhausted_count += graph_is_exhausted(graph);
    }
    assert_in_range(exhausted_count, 10, 29);
}

TEST(a_table_is_one_shared_node) {
    enum { LENGTH = 100000 };
    g_autofree double *values = g_new(double, LENGTH);
    for (size_t i = 0; i < LENGTH; i++)
        values[i] = (double)i / 2;
    g_autoptr(Graph) graph = graph_new(LENGTH / 4);
    NodeId table = graph_make_data(graph, values, LENGTH);
    assert_int_equal(graph_make_data(graph, values, LENGTH), table);
    assert_int_equal(graph_get_node_count(graph), 2);
    assert_int_equal(graph_make_read(graph, table, make_constant(graph, 7)),
                     make_constant(graph, 3.5));
    assert_int_equal(graph_make_search(graph, table, make_constant(graph, 3.5), true),
                     make_constant(graph, 8));
}

TEST(nodes_and_loops_belong_to_the_innermost_loop_on_which_they_depend) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId u = graph_make_coordinate(graph, 0);
    LoopId outer = graph_begin_loop(graph, 5), middle = graph_begin_loop(graph, 5);
    NodeId outer_value = make_sum(graph, u, graph_get_loop(graph, outer)->counter);
    for (int depends_on_outer = 0; depends_on_outer < 2; depends_on_outer++) {
        LoopId inner = graph_begin_loop(graph, 5);
        NodeId sum = graph_make_carried(graph, inner, u);
        NodeId term = make_square(graph, depends_on_outer ? outer_value : u);
        graph_set_next(graph, sum, make_sum(graph, sum, term));
        end_counted_loop(graph, inner);
        LoopId expected = depends_on_outer ? outer : NO_LOOP;
        assert_int_equal(graph_get_node(graph, term)->loop, expected);
        assert_int_equal(graph_get_node(graph, graph_make_final(graph, sum))->loop, expected);
    }
    end_counted_loop(graph, middle);
    end_counted_loop(graph, outer);
    assert_int_equal(graph_get_loop(graph, middle)->parent, NO_LOOP);
}

TEST(a_carried_value_is_live_only_if_a_live_value_depends_on_it) {
    g_autoptr(Graph) graph = graph_new(100);
    NodeId u = graph_make_coordinate(graph, 0), carried[3];
    LoopId loop = graph_begin_loop(graph, 5);
    for (size_t k = 0; k < 3; k++)
        carried[k] = graph_make_carried(graph, loop, u);
    for (size_t k = 0; k < 3; k++)
        graph_set_next(graph, carried[k], make_sum(graph, carried[k], carried[1]));
    end_counted_loop(graph, loop);
    NodeId root = graph_make_final(graph, carried[0]);
    g_autoptr(Regions) regions = regions_new(graph, &root, 1);
    assert_true(regions_is_live(regions, carried[0]) && regions_is_live(regions, carried[1]));
    assert_false(regions_is_live(regions, carried[2]));
    assert_int_equal(regions_get_nodes(regions, loop).count, 4);
}

TEST_MAIN(cmocka_unit_test(every_rewritten_constant_power_is_within_four_ulp),
          cmocka_unit_test(the_node_limit_is_exact),
          cmocka_unit_test(builders_tolerate_exhaustion_at_any_node),
          cmocka_unit_test(a_table_is_one_shared_node),
          cmocka_unit_test(nodes_and_loops_belong_to_the_innermost_loop_on_which_they_depend),
          cmocka_unit_test(a_carried_value_is_live_only_if_a_live_value_depends_on_it))
