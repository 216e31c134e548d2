// Checks the distribution functions against Rmath, and the derivatives of quantile and distribution
// functions against finite differences and closed forms.
#include "sampled_input.h"

#include "distributions/cdf.h"
#include "ir/passes/differentiate.h"

#define MATHLIB_STANDALONE
#include <Rmath.h>

typedef enum { CDF_GAMMA, CDF_BETA, CDF_STUDENT, CDF_KIND_COUNT } CdfKind;

// Returns an input whose value is the distribution function of coordinate 0. If
// `has_random_arguments`, coordinates 1 and 2 are the parameters.
static SampledInput *build_cdf(CdfKind kind, double a, double b, bool has_random_arguments) {
    SampledInput *input = g_new0(SampledInput, 1);
    Graph *graph = input->graph = graph_new(100000);
    input->dimension = 3;
    input->point[1] = a;
    input->point[2] = b;
    NodeId x[3];
    for (uint32_t i = 0; i < 3; i++)
        x[i] = i == 0 || has_random_arguments ? graph_make_coordinate(graph, i)
                                              : make_constant(graph, input->point[i]);
    Sampler *sampler = sampler_new(graph);
    input->values[0] = kind == CDF_GAMMA  ? sampler_make_gamma_cdf(sampler, x[0], x[1])
                       : kind == CDF_BETA ? sampler_make_beta_cdf(sampler, x[0], x[1], x[2])
                                          : sampler_make_student_t_cdf(sampler, x[0], x[1]);
    return input;
}

static double compute_reference_cdf(CdfKind kind, double x, double a, double b) {
    return kind == CDF_GAMMA  ? pgamma(x, a, 1, true, false)
           : kind == CDF_BETA ? pbeta(x, a, b, true, false)
                              : pt(x, a, true, false);
}

// Returns an x within about 7 standard deviations of the mean, or far out in a tail.
static double draw_cdf_argument(GRand *random, CdfKind kind, double a, double b) {
    double z = g_rand_double_range(random, -7, 7);
    if (kind == CDF_STUDENT)
        return g_rand_boolean(random) ? z : sinh(z);
    if (kind == CDF_GAMMA)
        return a * exp(z * sqrt(1 / a + 1 / (a * a)));
    return 1 / (1 + b / a * exp(z * sqrt(1 / a + 1 / b + 1 / (a * a))));
}

TEST(distribution_functions_match_rmath) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 40 * CDF_KIND_COUNT; round++) {
        CdfKind kind = (CdfKind)(round % CDF_KIND_COUNT);
        double a = 0.03 * pow(3e5, g_rand_double(random)),
               b = 0.03 * pow(3e5, g_rand_double(random));
        g_autoptr(SampledInput) input = build_cdf(kind, a, b, round % 4 == 0);
        double x[BLOCK_POINTS], actual[BLOCK_POINTS];
        for (size_t i = 0; i < BLOCK_POINTS; i++)
            x[i] = draw_cdf_argument(random, kind, a, b);
        input->columns[0] = x;
        input_evaluate_rows(input, BLOCK_POINTS, actual);
        for (size_t i = 0; i < BLOCK_POINTS; i++) {
            double expected = compute_reference_cdf(kind, x[i], a, b);
            if (!(fabs(actual[i] - expected) <=
                  5e-12 * fmin(expected, 1 - expected) + 3e-16 * expected + 1e-300))
                fail_msg("cdf %d (%.17g, %.17g) at %.17g is %.17g; expected %.17g", kind, a, b,
                         x[i], actual[i], expected);
        }
    }
}

TEST(distribution_functions_have_exact_limits_and_reject_invalid_shapes) {
    for (int variant = 0; variant < 2 * CDF_KIND_COUNT; variant++) {
        CdfKind kind = (CdfKind)(variant / 2);
        g_autoptr(SampledInput) input = build_cdf(kind, 2.5, 4, variant % 2);
        assert_near(input_evaluate_at(input, -INFINITY), 0, 0);
        assert_near(input_evaluate_at(input, 0), kind == CDF_STUDENT ? 0.5 : 0, 0);
        assert_near(input_evaluate_at(input, kind == CDF_BETA ? 1 : 1e300), 1, 0);
        assert_near(input_evaluate_at(input, INFINITY), 1, 0);
        assert_true(isnan(input_evaluate_at(input, NAN)));
        g_autoptr(SampledInput) invalid = build_cdf(kind, -1, 4, variant % 2);
        assert_true(isnan(input_evaluate_at(invalid, 0.5)));
    }
}

// Returns the derivative of the first value by `coordinate`, at `input->point`.
static double differentiate_input(SampledInput *input, size_t coordinate) {
    double direction[MAX_TEST_VALUES] = {};
    direction[coordinate] = 1;
    NodeId root = input->values[0], derivative;
    Error error;
    assert_true(graph_differentiate_forward(
        input->graph, &root, 1, &(DerivativeVariables){.dimension = (uint32_t)input->dimension},
        graph_make_data(input->graph, direction, input->dimension), &derivative, &error));
    g_autoptr(Evaluation) evaluation =
        evaluation_new(input->graph, &derivative, 1, &(EvaluationInputs){.point = input->point});
    return evaluation_get_value(evaluation, derivative);
}

// Compares each derivative with a fourth-order central difference.
static void assert_derivatives_match(const char *name, SampledInput *input) {
    for (size_t k = 0; k < input->dimension; k++) {
        double center = input->point[k], step = 1e-4 * fabs(center), values[5];
        for (int i = 0; i < 5; i++) {
            input->point[k] = center + (i - 2) * step;
            input_evaluate_elements(input, 1, &values[i]);
        }
        input->point[k] = center;
        double expected = (8 * (values[3] - values[1]) - (values[4] - values[0])) / (12 * step);
        double actual = differentiate_input(input, k);
        if (!(fabs(actual - expected) <= 1e-6 * fabs(expected) + 1e-8 * fabs(values[2] / center)))
            fail_msg("%s: derivative %zu at %g is %.12g; expected %.12g", name, k, input->point[0],
                     actual, expected);
    }
}

TEST(quantile_derivatives_match_finite_differences) {
    static const char *const cases[] = {
        "gamma 2.5 rate=3",
        "gamma 0.2 scale=3",
        "gamma 5000 scale=3",
        "beta 2 0.7",
        "student_t 3.5",
        "chi_squared 3 noncentrality=7",
        "pareto 2 3",
        "gev 1 2 0.2",
        "weibull 2 3",
        "triangular 1 2 5",
        "loguniform 1 9",
        "lognormal mean=2 sd=1 lower=1",
        "truncnormal 1 2 0.5 3",
        "truncnormal 1 2 51 51.1",
        "normal 1 2 upper=-60",
        "gamma 2.5 rate=3 lower=0.5 upper=2",
        "exponential rate=3 lower=-1 upper=2",
        "student_t 3.5 lower=1",
        "histogram 1,2,4 1,3",
        "poisson 3.3",
    };
    for (size_t c = 0; c < 6 * G_N_ELEMENTS(cases); c++) {
        InputOptions options = {.has_random_arguments = c % 2, .source = c / 2 % 3};
        g_autoptr(SampledInput) input = input_new(cases[c / 6], options);
        for (int i = 0; i < 2; i++) {
            input->point[0] = i ? 0.83 : 0.17;
            assert_derivatives_match(cases[c / 6], input);
        }
    }
}

TEST(cdf_derivatives_match_finite_differences_and_the_density) {
    for (int variant = 0; variant < 2 * CDF_KIND_COUNT; variant++) {
        CdfKind kind = (CdfKind)(variant / 2);
        g_autoptr(SampledInput) input = build_cdf(kind, 2.5, 4, variant % 2);
        input->point[0] = 0.4;
        assert_derivatives_match("cdf", input);
        double density = kind == CDF_GAMMA  ? dgamma(0.4, 2.5, 1, false)
                         : kind == CDF_BETA ? dbeta(0.4, 2.5, 4, false)
                                            : dt(0.4, 2.5, false);
        assert_near(differentiate_input(input, 0), density, 1e-12);
    }
}

// A beta(a, 1) has the quantile u^(1 / a).
TEST(a_shape_derivative_matches_its_closed_form) {
    g_autoptr(SampledInput) input =
        input_new("beta 3 1", (InputOptions){.has_random_arguments = true});
    input->point[0] = 0.3;
    assert_near(differentiate_input(input, 1), -cbrt(0.3) * log(0.3) / 9, 1e-8);
}

TEST_MAIN(cmocka_unit_test(distribution_functions_match_rmath),
          cmocka_unit_test(distribution_functions_have_exact_limits_and_reject_invalid_shapes),
          cmocka_unit_test(quantile_derivatives_match_finite_differences),
          cmocka_unit_test(cdf_derivatives_match_finite_differences_and_the_density),
          cmocka_unit_test(a_shape_derivative_matches_its_closed_form))
