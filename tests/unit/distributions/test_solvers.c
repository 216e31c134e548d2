// Checks the tables and the vector solvers at random parameters against Rmath's distribution
// functions. ESTIMAND_TEST_ROUNDS lengthens the run.
#include "sampled_input.h"

#include <float.h>
#include <stdio.h>
#include <unistd.h>

#include "kernels/tables/tables.h"

#define MATHLIB_STANDALONE
#include <Rmath.h>

typedef struct {
    const char *name;
    size_t parameter_count;
    double min_value, max_value; // of the first parameter, and of a beta's second
    double (*tail)(double x, double a, double b, int lower);
    bool is_discrete;
} TestFamily;

static double compute_gamma_tail(double x, double a, [[maybe_unused]] double b, int lower) {
    return pgamma(x, a, 1, lower, false);
}

static double compute_beta_tail(double x, double a, double b, int lower) {
    return pbeta(x, a, b, lower, false);
}

static double compute_student_tail(double x, double a, [[maybe_unused]] double b, int lower) {
    return pt(x, a, lower, false);
}

static double compute_poisson_tail(double x, double a, [[maybe_unused]] double b, int lower) {
    return ppois(x, a, lower, false);
}

static double compute_binomial_tail(double x, double a, double b, int lower) {
    return pbinom(x, a, b, lower, false);
}

static double compute_negative_binomial_tail(double x, double a, double b, int lower) {
    return pnbinom_mu(x, b, a, lower, false);
}

// Rmath's noncentral function is inaccurate in the tails, so this sums the Poisson mixture.
static double compute_chi_squared_tail(double x, double a, double b, int lower) {
    double tail = 0;
    for (int k = 0; k < b / 2 + 15 * sqrt(b / 2) + 60; k++)
        tail += dpois(k, b / 2, false) * pgamma(x / 2, a / 2 + k, 1, lower, false);
    return tail;
}

static const TestFamily FAMILIES[] = {
    {"gamma rate=1", 1, 0.01, 1e5, compute_gamma_tail, false},
    {"beta", 2, 0.01, 1e5, compute_beta_tail, false},
    {"student_t", 1, 0.1, 1e5, compute_student_tail, false},
    {"poisson", 1, 0.01, 1e7, compute_poisson_tail, true},
    {"poisson", 1, 10, 100, compute_poisson_tail, true}, // where the method changes
    {"binomial", 2, 1, 1e8, compute_binomial_tail, true},
    {"binomial", 2, 50, 1000, compute_binomial_tail, true},
    {"negative_binomial", 2, 0.3, 300, compute_negative_binomial_tail, true},
    {"gamma rate=1", 1, 0.5, 20, compute_gamma_tail, false}, // the most common shapes
    {"beta", 2, 0.5, 20, compute_beta_tail, false},
    {"student_t", 1, 1, 50, compute_student_tail, false},
    {"chi_squared", 2, 0.02, 300, compute_chi_squared_tail, false},
};

static int get_round_count(const TestFamily *family) {
    const char *text = g_getenv("ESTIMAND_TEST_ROUNDS");
    int count = text ? (int)g_ascii_strtoll(text, nullptr, 10) : 40;
    return family->tail == compute_chi_squared_tail ? count / 10 : count; // its reference is slow
}

static double draw_log_uniform(GRand *random, double min_value, double max_value) {
    return min_value * pow(max_value / min_value, g_rand_double(random));
}

// A third are uniform, a third in the near tails, and a third anywhere in the tails.
static double draw_probability(GRand *random) {
    static const double min_value[] = {0, 1e-6, 0x1p-53};
    int kind = g_rand_int_range(random, 0, 3);
    double p = kind ? draw_log_uniform(random, min_value[kind], 0.5) : g_rand_double(random);
    return g_rand_boolean(random) ? p : 1 - p;
}

static void draw_parameters(const TestFamily *family, GRand *random, double *a, double *b) {
    *a = draw_log_uniform(random, family->min_value, family->max_value);
    *b = draw_log_uniform(random, family->min_value, family->max_value);
    if (family->tail == compute_binomial_tail) {
        *a = floor(*a);
        *b = draw_probability(random);
    }
}

static SampledInput *build_input(const TestFamily *family, double a, double b,
                                 bool has_random_arguments) {
    bool has_names = family->tail == compute_negative_binomial_tail;
    const char *second_name = family->tail == compute_chi_squared_tail ? "noncentrality="
                              : has_names                              ? "size="
                                                                       : "";
    g_autofree char *text = family->parameter_count == 1
                                ? g_strdup_printf("%s %.17g", family->name, a)
                                : g_strdup_printf("%s %s%.17g %s%.17g", family->name,
                                                  has_names ? "mean=" : "", a, second_name, b);
    return input_new(text, (InputOptions){.has_random_arguments = has_random_arguments});
}

// Runs with a[i] and b[i] as the parameters of row i.
static double evaluate_with_random_parameters(const TestFamily *family, const double *u,
                                              const double *a, const double *b, double *x) {
    g_autoptr(SampledInput) input = build_input(family, 1, 1, true);
    input->columns[0] = u;
    input->columns[input->dimension - family->parameter_count] = a;
    input->columns[input->dimension - family->parameter_count + 1] = b;
    return input_evaluate_rows(input, BLOCK_POINTS, x);
}

// u must lie between the distribution function's values just below and just above x.
static void assert_inverts(const TestFamily *family, double u, double a, double b, double x,
                           double error) {
    double x_tolerance = error * fabs(x) + 1e-300, lower = u < 0.5, side = lower ? 1 : -1;
    double tail_below = family->tail(family->is_discrete ? x - 1 : x - x_tolerance, a, b, lower);
    double tail_above = family->tail(family->is_discrete ? x : x + x_tolerance, a, b, lower);
    double target = lower ? u : 1 - u,
           tail_tolerance = target * (family->is_discrete ? 1e-10 : 2e-14);
    if (!(side * (target - tail_below) >= -tail_tolerance &&
          side * (tail_above - target) >= -tail_tolerance))
        fail_msg("%s(%.17g, %.17g) at %.17g is not %.17g", family->name, a, b, u, x);
}

// A Function that takes no parameters as operands has them in a table.
static bool has_table(const Graph *graph) {
    for (NodeId id = 0; id < graph_get_node_count(graph); id++)
        if (graph_get_node(graph, id)->kind == NODE_FUNCTION)
            return graph_get_node(graph, id)->operand_count == 1;
    return false;
}

TEST(tables_keep_their_stated_error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (const TestFamily *family = FAMILIES; family < FAMILIES + G_N_ELEMENTS(FAMILIES); family++)
        for (int round = 0; round < get_round_count(family); round++) {
            double a, b, u[BLOCK_POINTS], x[BLOCK_POINTS];
            draw_parameters(family, random, &a, &b);
            for (size_t i = 0; i < BLOCK_POINTS; i++)
                u[i] = i % 2 ? draw_probability(random) : g_rand_double(random);
            g_autoptr(SampledInput) input = build_input(family, a, b, false);
            assert_true(has_table(input->graph));
            input->columns[0] = u;
            double error = input_evaluate_rows(input, BLOCK_POINTS, x);
            for (size_t i = 0; i < BLOCK_POINTS; i++)
                assert_inverts(family, u[i], a, b, x[i], error);
        }
}

TEST(random_parameters_keep_their_stated_error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (const TestFamily *family = FAMILIES; family < FAMILIES + G_N_ELEMENTS(FAMILIES); family++)
        for (int round = 0; round < get_round_count(family); round++) {
            double a[BLOCK_POINTS], b[BLOCK_POINTS], u[BLOCK_POINTS], x[BLOCK_POINTS];
            for (size_t i = 0; i < BLOCK_POINTS; i++) {
                draw_parameters(family, random, &a[i], &b[i]);
                u[i] = draw_probability(random);
            }
            double error = evaluate_with_random_parameters(family, u, a, b, x);
            for (size_t i = 0; i < BLOCK_POINTS; i++)
                assert_inverts(family, u[i], a[i], b[i], x[i], error);
        }
}

// The expansion for a wide distribution is most likely to be wrong next to a discontinuity.
TEST(counts_are_exact_on_both_sides_of_a_discontinuity) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (const TestFamily *family = FAMILIES; family < FAMILIES + G_N_ELEMENTS(FAMILIES); family++)
        for (int round = 0; family->is_discrete && round < get_round_count(family); round++) {
            double a[BLOCK_POINTS], b[BLOCK_POINTS], u[BLOCK_POINTS], x[BLOCK_POINTS];
            for (size_t i = 0; i < BLOCK_POINTS; i++) {
                draw_parameters(family, random, &a[i], &b[i]);
                u[i] = pnorm(g_rand_double_range(random, -4.6, 4.6), 0, 1, true, false);
            }
            evaluate_with_random_parameters(family, u, a, b, x);
            for (size_t i = 0; i < BLOCK_POINTS; i++) {
                double discontinuity = family->tail(x[i], a[i], b[i], true);
                double gap =
                    1e-7 * fmin(discontinuity, 1 - discontinuity) + 3 * COUNT_TIE_TOLERANCE;
                u[i] =
                    CLAMP(i % 2 ? discontinuity + gap : discontinuity - gap, 0x1p-53, 1 - 0x1p-53);
            }
            evaluate_with_random_parameters(family, u, a, b, x);
            for (size_t i = 0; i < BLOCK_POINTS; i++)
                assert_inverts(family, u[i], a[i], b[i], x[i], 0);
        }
}

static double draw_extreme_number(GRand *random) {
    static const double special[] = {0,        1,       -1,           0.5,  NAN,
                                     INFINITY, DBL_MAX, DBL_TRUE_MIN, 1e12, 1e15};
    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        return special[g_rand_int_range(random, 0, G_N_ELEMENTS(special))];
    case 1:
        return draw_log_uniform(random, 1e-300, 1e7);
    case 2:
        return floor(draw_log_uniform(random, 1, 1e16));
    default:
        return draw_log_uniform(random, 1e-16, 1e13);
    }
}

static bool are_parameters_valid(const TestFamily *family, double a, double b) {
    if (family->tail == compute_binomial_tail)
        return a >= 0 && a <= 1e15 && a == floor(a) && b >= 0 && b <= 1;
    if (family->is_discrete)
        return a >= 0 && a <= 1e15 && (family->parameter_count == 1 || b >= 0);
    if (family->tail == compute_student_tail)
        return a > 0;
    if (family->tail == compute_chi_squared_tail)
        return a >= 0 && a <= 1e12 && b >= 0 && b <= 1e8;
    return a >= 0 && a <= 1e12 &&
           (family->parameter_count == 1 || (b >= 0 && b <= 1e12 && a + b > 0));
}

static void report_extreme_failures(const TestFamily *family, GRand *random, GString *report) {
    double a[BLOCK_POINTS], b[BLOCK_POINTS], u[BLOCK_POINTS], x[BLOCK_POINTS];
    for (size_t i = 0; i < BLOCK_POINTS; i++) {
        a[i] = draw_extreme_number(random);
        b[i] = draw_extreme_number(random);
        u[i] = i % 16 ? draw_probability(random) : draw_log_uniform(random, 1e-307, 1e-16);
    }
    evaluate_with_random_parameters(family, u, a, b, x);
    size_t failure_count = 0;
    for (size_t i = 0; i < BLOCK_POINTS; i++) {
        bool is_valid = are_parameters_valid(family, a[i], b[i]),
             is_correct = is_valid ? isfinite(x[i]) : isnan(x[i]);
        if (is_valid && i < 4) {
            g_autoptr(SampledInput) input = build_input(family, a[i], b[i], false);
            is_correct &= isfinite(input_evaluate_at(input, u[i]));
        }
        if (!is_correct && failure_count++ == 0)
            g_string_append_printf(report, "%s(%g, %g) at %g is %g\n", family->name, a[i], b[i],
                                   u[i], x[i]);
    }
}

TEST(any_parameters_give_a_finite_value_or_fail_and_nothing_prints) {
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GString) report = g_string_new(nullptr);
    FILE *captured_stdout = tmpfile();
    fflush(stdout);
    int saved_stdout = dup(STDOUT_FILENO);
    dup2(fileno(captured_stdout), STDOUT_FILENO);
    for (const TestFamily *family = FAMILIES; family < FAMILIES + G_N_ELEMENTS(FAMILIES); family++)
        for (int round = 0; round < get_round_count(family) / 4; round++)
            report_extreme_failures(family, random, report);
    fflush(stdout);
    dup2(saved_stdout, STDOUT_FILENO);
    close(saved_stdout);

    char line[200] = "";
    rewind(captured_stdout);
    if (fgets(line, sizeof line, captured_stdout))
        g_string_append(report, line);
    fclose(captured_stdout);
    assert_string_equal(report->str, "");
}

TEST_MAIN(cmocka_unit_test(tables_keep_their_stated_error),
          cmocka_unit_test(random_parameters_keep_their_stated_error),
          cmocka_unit_test(counts_are_exact_on_both_sides_of_a_discontinuity),
          cmocka_unit_test(any_parameters_give_a_finite_value_or_fail_and_nothing_prints))
