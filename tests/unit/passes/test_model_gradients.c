// Gradients of whole models on the backend, through every continuous distribution and the
// language's loops, tables and order statistics, against central differences.
#include "support/gradient_program.h"
#include "unit/language/models.h"

enum { MAX_VARIABLES = 400 };

static double evaluate_value(const Model *model, const double *variables) {
    g_autofree double *values = evaluate_with_hooks(model, variables + 2, variables, nullptr);
    return *values;
}

static void check_gradient(const char *text) {
    g_autoptr(Model) model = compile_with_runtime_params(text);
    const ModelInfo *info = model_get_info(model);
    size_t count = 2 + info->dimension;
    assert_in_range(count, 2, MAX_VARIABLES);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double variables[MAX_VARIABLES] = {info->parameters[0], info->parameters[1]};
    for (size_t i = 2; i < count; i++)
        variables[i] = g_rand_double_range(random, 0.05, 0.95);

    g_autoptr(Program) program = compile_gradient(info);
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(Executor) executor =
        executor_new(executable, &(ExecutorOptions){.parameters = variables});
    assert_true(executor_evaluate(
        executor, 1, &(ExecutorHooks){.draw = draw_test_point, .context = variables + 2}));
    assert_near(executor_get_output(executor, 0, 0)[0], evaluate_value(model, variables), 0);

    const double step = 1e-5;
    for (size_t i = 0; i < count; i += i < 8 ? 1 : 17) {
        double center = variables[i];
        variables[i] = center + step;
        double difference = evaluate_value(model, variables);
        variables[i] = center - step;
        difference -= evaluate_value(model, variables);
        variables[i] = center;
        double actual = executor_get_output(executor, 1 + i, 0)[0];
        if (!is_close(actual, difference / (2 * step), 1e-5))
            fail_msg("%s: the derivative by variable %zu is %.10g; expected %.10g", text, i, actual,
                     difference / (2 * step));
    }
}

TEST(gradients_pass_through_quantile_functions) {
    static const char *const distributions[] = {
        "uniform(b, a)",
        "normal(a, b)",
        "lognormal(a, b)",
        "loguniform(b, a)",
        "truncnormal(a, b, 0, 2)",
        "triangular(0, b, a)",
        "exponential(rate=a)",
        "gamma(2.5, rate=a)",
        "gamma(a, scale=b)",
        "weibull(a, b)",
        "gumbel(a, b)",
        "beta(2, 5)",
        "beta(a, b)",
        "student_t(4)",
        "student_t(3 * a)",
        "pareto(a, b)",
        "gev(0, a, b)",
        "chi_squared(3 * a)",
        "chi_squared(3 * a, noncentrality=b)",
        "histogram([0, b, a], [a, b])",
        "gamma(a, rate=1, lower=b, upper=3 * a)",
        "normal(0, a, lower=20 * b)",
        "poisson(4)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(distributions); i++) {
        g_autofree char *text = g_strdup_printf("x ~ %s; x^2 + a * b", distributions[i]);
        check_gradient(text);
    }
}

TEST(gradients_pass_through_the_language) {
    static const char *const texts[] = {
        "W[128] ~ brownian(1); max(mean(a * exp(b * W)) - 0.5, 0)",
        "x[3] ~ mvnormal([0, a, 0], [[1, b, 0], [b, 1, b], [0, b, a]]); prod(x)",
        "p[3] ~ dirichlet([a, b, 2]); p[0] * p[2]",
        "x[300] ~ normal(b, a); logsumexp(cumsum(x) / 20) + sum(cummax(x)) / 300",
        "x[41] ~ normal(b, a); median(x) * sort(x)[3]",
        "x = 0; for i in range(300) { z ~ normal(b, 1); x += a * z; if x > 20 { break } }; x",
        "x = 1; for i in range(200) { z ~ normal(0, 1); if x > 0 { x = a * log(1 + x) / 2 + z } "
        "else { x = "
        "b * x + 1 } }; x",
        "u[2] ~ uniform(0, 1); interp(u[0], [0, b, 1], [a, 2, b]) * interp2(u[0], u[1], [0, 1], "
        "[0, "
        "1], [[a, 1], [2, b]])",
        "k[2] ~ uniform(1, 2); sum(solve([[k[0], b], [a, 3 * k[1]]], [1, a]))",
        "u ~ uniform(0, 1); gamma_cdf(u, a) + beta_cdf(u, a, b) + student_t_cdf(u, 3 * a)",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        check_gradient(texts[i]);
}

TEST_MAIN(cmocka_unit_test(gradients_pass_through_quantile_functions),
          cmocka_unit_test(gradients_pass_through_the_language))
