// Derived values: their derivatives, their singularities, and the expressions that are rejected.
#include "language/formula.h"
#include "unit/language/models.h"

static const ModelSource source = {"a ~ uniform(0, 1); b = a^2; v = [a, b, 1]",
                                   (const NamedArray[]){{"scale", {.values = (const double[]){3}}}},
                                   1, OUTPUTS("a", "b", "v")};

static Formula *try_compile_formula(const char *text, Error *error) {
    g_autoptr(Model) model = compile_source(source);
    return formula_compile(text, model, &source, &DEFAULT_LIMITS, error);
}

static Formula *compile_formula(const char *text) {
    Error error;
    Formula *formula = try_compile_formula(text, &error);
    if (!formula)
        fail_msg("%s: %s", text, error.detail);
    return formula;
}

TEST(ratio_derivatives_match_closed_forms) {
    g_autoptr(Formula) formula = compile_formula("scale * v[2] / b");
    const size_t *outputs;
    assert_int_equal(formula_get_outputs(formula, &outputs), 2);
    assert_memory_equal(outputs, ((size_t[]){1, 4}), 2 * sizeof *outputs);
    double means[] = {2, 5}, gradient[2], hessian[4];
    assert_near(formula_evaluate(formula, means, gradient, hessian), 7.5, 0);
    assert_memory_equal(gradient, ((double[]){-3.75, 1.5}), sizeof gradient);
    for (size_t i = 0; i < 4; i++)
        assert_near(hessian[i], ((double[]){3.75, -0.75, -0.75, 0})[i], 0);
}

static void compare_with_differences(const char *text) {
    g_autoptr(Formula) formula = compile_formula(text);
    const size_t *outputs;
    size_t count = formula_get_outputs(formula, &outputs);
    const double step = 1e-5;
    double means[] = {0.3, 0.7, 0.2, 0.9, 1.4}, gradient[5], hessian[25], above[5], below[5];
    formula_evaluate(formula, means, gradient, hessian);
    for (size_t i = 0; i < count; i++) {
        means[i] += step;
        double difference = formula_evaluate(formula, means, above, nullptr);
        means[i] -= 2 * step;
        difference -= formula_evaluate(formula, means, below, nullptr);
        means[i] += step;
        bool agrees = is_close(gradient[i], difference / (2 * step), 1e-6);
        for (size_t j = 0; j < count; j++)
            agrees &= is_close(hessian[i * count + j], (above[j] - below[j]) / (2 * step), 1e-6);
        if (!agrees || !isfinite(gradient[i]) || !isfinite(hessian[i * count + i]))
            fail_msg("%s, by output %zu", text, i);
    }
}

TEST(derivatives_match_central_differences) {
    g_auto(GStrv) functions =
        g_strsplit("- abs sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh "
                   "cosh tanh erf "
                   "erfc lgamma softplus normal_pdf normal_cdf normal_quantile",
                   " ", -1);
    for (char **name = functions; *name; name++) {
        g_autofree char *text = g_strdup_printf("b * %s(a * b + 0.1)", *name);
        compare_with_differences(text);
    }
    static const char *const texts[] = {
        "b - a^2",
        "a^b",
        "2^a * b^2.5",
        "(a - 1)^7 * (a - b)^-2",
        "(a - 0.3)^6 + b",
        "atan2(a, b)",
        "hypot(a, b)",
        "min(a, b) * max(a, b^2)",
        "abs(a - b) * a",
        "v @ v / sum(v) + a * b",
        "logsumexp(v * a) / b",
        "norm(v) * prod(v)",
        "prod([arange(8), ones(8)] @ [a, b, a, b, a, b, a, a * b])"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        compare_with_differences(texts[i]);
}

TEST(singularities_are_listed_once) {
    static const struct {
        const char *text;
        size_t count;
        double value, by_a, by_b; // of the first, at a = 2 and b = 5
    } cases[] = {
        {"a / b + log(b)", 1, 5, 0, 1},    {"sqrt(b - a^2)", 1, 1, -4, 1},
        {"a^1.7 * cbrt(b)", 2, 2, 1, 0},   {"log1p(a * b)", 1, 11, 5, 2},
        {"max(a, b)", 1, -3, 1, -1},       {"a^7 * b / scale", .count = 0},
        {"logsumexp([a, b])", .count = 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Formula) formula = compile_formula(cases[i].text);
        assert_int_equal(formula_count_singularities(formula), cases[i].count);
        double gradient[2];
        if (cases[i].count == 0)
            continue;
        assert_near(formula_evaluate_singularity(formula, 0, (double[]){2, 5}, gradient),
                    cases[i].value, 0);
        assert_near(gradient[0], cases[i].by_a, 0);
        assert_near(gradient[1], cases[i].by_b, 0);
    }
}

TEST(discontinuous_and_nonscalar_expressions_are_rejected) {
    static const char *const cases[][2] = {{"a > 0", "comparison"},
                                           {"floor(a)", "floor is discontinuous"},
                                           {"a % 2", "'%'"},
                                           {"v[a]", "index"},
                                           {"where(a, 1, 2)", "where"},
                                           {"v", "one number"},
                                           {"c = a; c", "one expression"},
                                           {"", "one expression"},
                                           {"a / scael", "Did you mean 'scale'"},
                                           {"a +", "Expected a value"},
                                           {"sum(sin(a * arange(1e4)))", "limit"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Error error;
        assert_null(try_compile_formula(cases[i][0], &error));
        assert_contains(error.detail, cases[i][1]);
        assert_string_equal(error.field, "derived");
    }
    formula_free(compile_formula("where(scale > 0, a, floor(b)) * floor(scale)"));
}

TEST_MAIN(cmocka_unit_test(ratio_derivatives_match_closed_forms),
          cmocka_unit_test(derivatives_match_central_differences),
          cmocka_unit_test(singularities_are_listed_once),
          cmocka_unit_test(discontinuous_and_nonscalar_expressions_are_rejected))
