// Random graphs of every kind of node, with invalid indices and NaN conditions among them, must
// have the bits of the reference evaluator. RANDOM_GRAPH_COUNT sets how many are tried.
#include "comparison.h"
#include "random_graph.h"

static size_t check_random_graph(uint32_t seed, ExecutorOptions options, bool uses_loops,
                                 bool uses_arrays) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Graph) graph = graph_new(100000);
    NodeId outputs[RANDOM_OUTPUT_COUNT];
    generate_program(graph, random, uses_loops, uses_arrays, outputs);
    size_t row_count = seed % 5 ? g_rand_int_range(random, 1, 200) : BLOCK_POINTS;
    return assert_matches_reference(graph, outputs, G_N_ELEMENTS(outputs), options, row_count);
}

static void check_random_graphs(bool uses_loops, bool uses_arrays) {
    g_auto(RandomInputs) inputs = random_inputs_init();
    uint64_t count = get_random_graph_count(500), finite_count = 0;
    for (uint32_t seed = 0; seed < count; seed++)
        finite_count += check_random_graph(
            seed, (ExecutorOptions){seed % 2 ? &inputs.mirrors : nullptr, inputs.parameters},
            uses_loops, uses_arrays);
    assert_true(finite_count > 20 * count); // of about 45 for each graph
}

TEST(straight_line_graphs_match_the_reference) {
    check_random_graphs(false, false);
}

TEST(graphs_with_arrays_match_the_reference) {
    check_random_graphs(false, true);
}

TEST(graphs_with_loops_match_the_reference) {
    check_random_graphs(true, false);
}

TEST(graphs_with_loops_and_arrays_match_the_reference) {
    check_random_graphs(true, true);
}

TEST_MAIN(cmocka_unit_test(straight_line_graphs_match_the_reference),
          cmocka_unit_test(graphs_with_arrays_match_the_reference),
          cmocka_unit_test(graphs_with_loops_match_the_reference),
          cmocka_unit_test(graphs_with_loops_and_arrays_match_the_reference))
