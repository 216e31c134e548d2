// Forward and reverse derivatives against closed forms and central differences.
#include "ir/passes/derivative_rules.h"
#include "ir/passes/differentiate.h"
#include "unit/passes/random_graph.h"

#define MATHLIB_STANDALONE
#include <Rmath.h>

enum { NODE_LIMIT = 1000000 };

static double compute_central_difference(const Graph *graph, NodeId root,
                                         const RandomInputs *inputs, const RandomInputs *direction,
                                         double step) {
    RandomInputs above, below;
    for (int i = 0; i < DIMENSION; i++) {
        above.point[i] = inputs->point[i] + step * direction->point[i];
        below.point[i] = inputs->point[i] - step * direction->point[i];
    }
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        above.parameters[i] = inputs->parameters[i] + step * direction->parameters[i];
        below.parameters[i] = inputs->parameters[i] - step * direction->parameters[i];
    }
    return (evaluate_element(graph, root, 0, &above) - evaluate_element(graph, root, 0, &below)) /
           (2 * step);
}

// Returns the derivative along `direction` in forward mode, and checks the replaced root.
static double differentiate_forward(Graph *graph, NodeId root, const DerivativeVariables *variables,
                                    const RandomInputs *inputs, const RandomInputs *direction) {
    double values[PARAMETER_COUNT + DIMENSION];
    memcpy(values, direction->parameters, sizeof direction->parameters);
    memcpy(values + PARAMETER_COUNT, direction->point, sizeof direction->point);
    NodeId data = graph_make_data(graph, values, G_N_ELEMENTS(values));
    NodeId copy = root, derivative;
    Error error;
    assert_true(graph_differentiate_forward(graph, &copy, 1, variables, data, &derivative, &error));
    assert_near(evaluate_element(graph, copy, 0, inputs), evaluate_element(graph, root, 0, inputs),
                0);
    return evaluate_element(graph, derivative, 0, inputs);
}

// The same in reverse mode, as the product of the gradient and `direction`.
static double differentiate_reverse(Graph *graph, NodeId root, const DerivativeVariables *variables,
                                    const RandomInputs *inputs, const RandomInputs *direction) {
    NodeId copy = root, gradient;
    Error error;
    assert_true(graph_differentiate_reverse(graph, &copy, variables, &gradient, &error));
    assert_near(evaluate_element(graph, copy, 0, inputs), evaluate_element(graph, root, 0, inputs),
                0);
    g_autoptr(Evaluation) evaluation = evaluation_new(
        graph, &gradient, 1, &(EvaluationInputs){inputs->point, .parameters = inputs->parameters});
    double sum = 0;
    for (int i = 0; i < PARAMETER_COUNT; i++)
        sum += direction->parameters[i] * evaluation_get_element(evaluation, gradient, i);
    for (int i = 0; i < DIMENSION; i++)
        sum +=
            direction->point[i] * evaluation_get_element(evaluation, gradient, PARAMETER_COUNT + i);
    return sum;
}

TEST(both_modes_match_central_differences_on_random_graphs) {
    int chaotic_count = 0;
    for (uint32_t seed = 0; seed < 1000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
        NodeId root = draw_graph(&(RandomBuilder){graph, random, false});
        DerivativeVariables variables = {PARAMETER_COUNT, DIMENSION};
        RandomInputs inputs = draw_inputs(random), direction = draw_inputs(random);
        double expected = compute_central_difference(graph, root, &inputs, &direction, 1e-8);
        double forward = differentiate_forward(graph, root, &variables, &inputs, &direction);
        double reverse = differentiate_reverse(graph, root, &variables, &inputs, &direction);
        double scale = 1 + fabs(expected) + fabs(evaluate_element(graph, root, 0, &inputs));
        // A difference quotient this large comes from a chaotic recurrence, and is inaccurate.
        bool is_chaotic = fabs(expected) > 1e4;
        chaotic_count += is_chaotic;
        if (!(is_chaotic || fabs(forward - expected) < 1e-5 * scale) ||
            !(fabs(reverse - forward) < 1e-11 * scale))
            fail_msg("seed %u: forward %.15g, reverse %.15g; expected %.15g", seed, forward,
                     reverse, expected);
    }
    assert_in_range(chaotic_count, 0, 20);
}

TEST(every_operation_matches_central_differences) {
    static const RandomInputs inputs = {.parameters = {0.37, 0.81, -0.55}};
    for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
        g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
        NodeId x[3], gradient;
        for (uint32_t i = 0; i < 3; i++)
            x[i] = graph_make_parameter(graph, i, 0);
        unsigned arity = operations[operation].arity;
        NodeId root = arity == 1   ? graph_make_unary(graph, operation, x[0])
                      : arity == 2 ? graph_make_binary(graph, operation, x[1], x[0])
                                   : graph_make_ternary(graph, operation, x[0], x[1], x[2]);
        Error error;
        assert_true(graph_differentiate_reverse(graph, &root, &(DerivativeVariables){3, 0},
                                                &gradient, &error));
        for (int i = 0; i < 3; i++) {
            RandomInputs direction = {};
            direction.parameters[i] = 1;
            double expected = compute_central_difference(graph, root, &inputs, &direction, 1e-6);
            double actual = evaluate_element(graph, gradient, i, &inputs);
            if (!(fabs(actual - expected) < 1e-8))
                fail_msg("%s by variable %d is %.15g; expected %.15g", operations[operation].name,
                         i, actual, expected);
        }
    }
}

// x^n by a loop has the derivatives n x^(n-1) and n (n-1) x^(n-2).
TEST(long_loop_has_first_and_second_derivatives_in_a_small_graph) {
    enum { TRIP_COUNT = 20000 };
    g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
    NodeId x = graph_make_parameter(graph, 0, 0), one = make_constant(graph, 1);
    ArrayLoop loop = array_loop_begin(graph, one, TRIP_COUNT);
    NodeId root = array_loop_end(graph, loop, make_product(graph, loop.array, x)), first, second;
    DerivativeVariables variables = {1, 0};
    Error error;
    assert_true(graph_differentiate_reverse(graph, &root, &variables, &first, &error));
    assert_true(graph_differentiate_forward(
        graph, &first, 1, &variables, graph_make_filled_array(graph, one, 1), &second, &error));
    assert_in_range(graph_get_node_count(graph), 1, 200);
    RandomInputs inputs = {.parameters = {1.0001}};
    double expected = TRIP_COUNT * pow(1.0001, TRIP_COUNT - 1);
    assert_near(evaluate_element(graph, first, 0, &inputs), expected, 1e-10 * expected);
    expected *= (TRIP_COUNT - 1) / 1.0001;
    assert_near(evaluate_element(graph, second, 0, &inputs), expected, 1e-10 * expected);
}

TEST(digamma_matches_rmath) {
    g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
    NodeId root = make_digamma(graph, graph_make_parameter(graph, 0, 0));
    for (int exponent = -40; exponent < 200; exponent++) {
        double x = pow(1.37, exponent);
        assert_near(evaluate_element(graph, root, 0, &(RandomInputs){.parameters = {x}}),
                    digamma(x), 1e-14 * fmax(1, fabs(digamma(x))));
    }
    assert_near(evaluate_element(graph, root, 0, &(RandomInputs){.parameters = {-2.3}}),
                digamma(-2.3), 1e-13);
}

TEST(simulator_is_rejected_only_if_its_input_is_active) {
    g_autoptr(Graph) graph = graph_new(NODE_LIMIT);
    NodeId x = graph_make_parameter(graph, 0, 0), u = graph_make_coordinate(graph, 0), result;
    graph_set_line(graph, 7);
    graph_make_call(graph, 0, make_constant(graph, 1), &u, 1, &result, 1);
    NodeId root = make_product(graph, x, result), gradient;
    Error error;
    assert_false(
        graph_differentiate_reverse(graph, &root, &(DerivativeVariables){1, 1}, &gradient, &error));
    assert_int_equal(error.line, 7);
    assert_true(
        graph_differentiate_reverse(graph, &root, &(DerivativeVariables){1, 0}, &gradient, &error));
}

TEST_MAIN(cmocka_unit_test(both_modes_match_central_differences_on_random_graphs),
          cmocka_unit_test(every_operation_matches_central_differences),
          cmocka_unit_test(long_loop_has_first_and_second_derivatives_in_a_small_graph),
          cmocka_unit_test(digamma_matches_rmath),
          cmocka_unit_test(simulator_is_rejected_only_if_its_input_is_active))
