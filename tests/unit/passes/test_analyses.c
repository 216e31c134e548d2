// Bounds, symmetry, smoothness and margins, on graphs with loops and arrays.
#include "ir/passes/bounds.h"
#include "ir/passes/margins.h"
#include "ir/passes/smoothness.h"
#include "ir/passes/symmetry.h"
#include "unit/passes/random_graph.h"

enum { NODE_LIMIT = 1000000 };

static const Mirror reflections[DIMENSION] = {};

static bool prove_exact(const Graph *graph, NodeId root) {
    bool is_exact;
    graph_prove_exact(graph, &root, 1, &(MirrorMap){.by_input = reflections}, &is_exact);
    return is_exact;
}

static double evaluate_pair_sum(const Graph *graph, NodeId root, RandomInputs inputs) {
    double sum = evaluate_element(graph, root, 0, &inputs);
    for (int i = 0; i < DIMENSION; i++)
        inputs.point[i] = 1 - inputs.point[i];
    return sum + evaluate_element(graph, root, 0, &inputs);
}

TEST(proofs_hold_at_random_points) {
    int exact_count = 0, bounded_count = 0;
    for (uint32_t seed = 0; seed < 2000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
        NodeId root = draw_graph(&(RandomBuilder){graph, random, seed % 4 != 0});
        g_autoptr(Regions) regions = regions_new(graph, &root, 1);
        g_autofree Bounds *bounds = graph_compute_bounds(graph, regions);
        RandomInputs first = draw_inputs(random), second = draw_inputs(random);
        memcpy(second.parameters, first.parameters, sizeof first.parameters);

        g_autoptr(Evaluation) evaluation = evaluation_new(
            graph, &root, 1, &(EvaluationInputs){first.point, .parameters = first.parameters});
        NodeList nodes = regions_get_nodes(regions, NO_LOOP);
        for (size_t i = 0; i < nodes.count; i++) {
            NodeId id = nodes.items[i];
            if (!bounds[id].is_finite || graph_get_node(graph, id)->length > 0)
                continue;
            double value = evaluation_get_value(evaluation, id);
            bounded_count += graph_get_node(graph, id)->kind == NODE_RESULT;
            if (!(value >= bounds[id].low && value <= bounds[id].high) ||
                (bounds[id].is_integer && value != floor(value)))
                fail_msg("seed %u: node %u is %g, outside its bounds", seed, id, value);
        }
        if (prove_exact(graph, root)) {
            exact_count++;
            assert_near(evaluate_pair_sum(graph, root, first),
                        evaluate_pair_sum(graph, root, second), 1e-7);
        }
    }
    assert_in_range(exact_count, 100, 1500);
    assert_true(bounded_count > 1000);
}

// Returns the final x of: x = 0; repeat `trip_count` times { x = step(x, z) }, for a new normal z.
// The loop exits once x exceeds `threshold`, unless that is infinite.
static NodeId make_recurrence(Graph *graph, uint32_t trip_count, double threshold,
                              NodeId (*step)(Graph *, NodeId, NodeId)) {
    LoopId loop = graph_begin_loop(graph, trip_count);
    NodeId x = graph_make_carried(graph, loop, make_constant(graph, 0));
    NodeId u = graph_make_coordinate_at(graph, 0, graph_get_loop(graph, loop)->counter);
    NodeId next = step(graph, x, graph_make_unary(graph, OP_NORMAL_QUANTILE, u));
    graph_set_next(graph, x, next);
    graph_end_loop(graph, loop, make_constant(graph, 1),
                   isinf(threshold) ? make_constant(graph, 0)
                                    : make_less(graph, make_constant(graph, threshold), next));
    return graph_make_final(graph, x);
}

// The second step is z1 * exp(z0^2), which is odd and has no mean.
static NodeId make_heavy_tailed_step(Graph *graph, NodeId x, NodeId z) {
    return make_product(graph, z, graph_make_unary(graph, OP_EXP, make_square(graph, x)));
}

static NodeId make_queue_step(Graph *graph, NodeId x, NodeId z) {
    return graph_make_binary(graph, OP_MAX, make_sum(graph, x, z), make_constant(graph, 0));
}

TEST(loops_are_analyzed_without_unrolling) {
    static const struct {
        NodeId (*step)(Graph *, NodeId, NodeId);
        double threshold;
        bool is_exact;
        Smoothness smoothness;
    } cases[] = {
        {make_sum, INFINITY, true, SMOOTHNESS_SMOOTH},
        {make_sum, 1, false, SMOOTHNESS_DISCONTINUOUS},
        {make_heavy_tailed_step, INFINITY, false, SMOOTHNESS_SMOOTH},
        {make_queue_step, INFINITY, false, SMOOTHNESS_KINKED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Graph) graph = graph_new(100);
        NodeId root = make_recurrence(graph, 1000000000, cases[i].threshold, cases[i].step);
        Smoothness smoothness;
        graph_find_smoothness(graph, &root, 1, &smoothness);
        assert_int_equal(smoothness, cases[i].smoothness);
        assert_int_equal(prove_exact(graph, root), cases[i].is_exact);
    }
}

TEST(margins_are_exposed_for_each_executed_iteration) {
    g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
    NodeId walk = make_recurrence(graph, 4, 1.5, make_sum);
    NodeId root = graph_make_binary(graph, OP_MAX, walk, graph_make_parameter(graph, 0, 0));
    g_autoptr(GArray) margins = graph_expose_margins(graph, &root, 1);
    assert_int_equal(margins->len, 2);
    const BranchMargin *exit = (const BranchMargin *)margins->data, *maximum = exit + 1;
    assert_int_equal(graph_get_node(graph, exit->branch)->operation, OP_LESS);

    // The normal scores are 1, 0 and 1, after which the walk is 2 and has exited.
    double u = 0.5 * erfc(-M_SQRT1_2);
    RandomInputs inputs = {{u, 0.5, u, 0.5}, {7}};
    assert_near(evaluate_element(graph, root, 0, &inputs), 7, 0);
    assert_near(evaluate_element(graph, maximum->margin, 0, &inputs), 2 - 7, 1e-14);
    for (size_t i = 0; i < 3; i++)
        assert_near(evaluate_element(graph, exit->margin, i, &inputs), i < 2 ? 0.5 : -0.5, 1e-14);
    assert_true(isnan(evaluate_element(graph, exit->margin, 3, &inputs)));
}

TEST_MAIN(cmocka_unit_test(proofs_hold_at_random_points),
          cmocka_unit_test(loops_are_analyzed_without_unrolling),
          cmocka_unit_test(margins_are_exposed_for_each_executed_iteration))
