// The proof of zero variance finds the cases that it should, and claims no other.
#include "ir/passes/symmetry.h"
#include "unit/language/models.h"

enum { DIMENSION = 8 };

static const char inputs[] = "u ~ uniform(0, 1); z ~ normal(0, 1); w ~ uniform(-1, 1)\n"
                             "kept ~ normal(0, 1); turned ~ uniform(0, 1); cauchy ~ student_t(1)\n";
static const Mirror mirrors[DIMENSION] = {[3] = MIRROR_KEEP, [4] = MIRROR_HALF_SHIFT};

static Model *compile_with_inputs(const char *expression) {
    g_autofree char *text = g_strconcat(inputs, expression, nullptr);
    return compile_text(text);
}

static bool is_exact(const Model *model, const Mirror *under) {
    bool exact;
    const ModelInfo *info = model_get_info(model);
    graph_prove_exact(info->graph, info->output_nodes, 1,
                      under ? &(MirrorMap){.by_input = under} : nullptr, &exact);
    return exact;
}

// Whether the pairs at random points all have one finite mean, to rounding.
static bool pairs_are_equal(const Model *model, GRand *random) {
    double first = 0, scale = 1;
    for (int pair = 0; pair < 6; pair++) {
        double point[DIMENSION], mirrored[DIMENSION];
        for (size_t k = 0; k < DIMENSION; k++) {
            double u = point[k] = (g_rand_int(random) + 0.5) / 0x1p32;
            mirrored[k] = mirrors[k] == MIRROR_REFLECT ? 1 - u
                          : mirrors[k] == MIRROR_KEEP  ? u
                                                       : fmod(u + 0.5, 1);
        }
        g_autofree double *a = evaluate_outputs(model, point),
                          *b = evaluate_outputs(model, mirrored);
        first = pair == 0 ? *a + *b : first;
        scale = fmax(scale, fabs(*a));
        if (!(fabs(*a + *b - first) <= 1e-9 * scale))
            return false;
    }
    return true;
}

TEST(odd_parts_with_a_mean_are_exact) {
    static const char *const texts[] = {"u",
                                        "3 - 2 * u / 7 + z",
                                        "z^3 + z^7",
                                        "(u - 0.5)^3",
                                        "sin(z) * cos(w) + 4",
                                        "z * exp(-z^2)",
                                        "z / (1 + z^2)",
                                        "sinh(z)",
                                        "tan(w)",
                                        "asin(w / 2)",
                                        "z * exp(kept)",
                                        "sign(z) * sqrt(abs(z))",
                                        "normal_cdf(z)",
                                        "u < 0.5",
                                        "z > 0",
                                        "atan(cauchy)",
                                        "where(kept > 0, z, w)",
                                        "sin(2 * pi * turned)",
                                        "cos(2 * pi * turned + kept) + u",
                                        "t ~ student_t(3); t",
                                        "t ~ student_t(4); t^3",
                                        "W[2] ~ brownian(1); mean(W)",
                                        "x ~ normal(1, exp(kept)); x",
                                        "x ~ uniform(0.1, 0.7); x",
                                        "sum([arange(8), ones(8)] @ [u, z, w, u, z, w, u, z])"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Model) model = compile_with_inputs(texts[i]);
        if (!is_exact(model, mirrors) || is_exact(model, nullptr) ||
            !pairs_are_equal(model, random))
            fail_msg("%s", texts[i]);
    }
}

TEST(nothing_else_is) {
    static const char *const texts[] = {
        // Odd, but with no mean.
        "1 / z", "1 / w", "z^-3", "tan(z)", "tan(2 * w)", "tan(pi * (u - 0.5))", "cauchy",
        "0.1 * cauchy + z", "z / kept", "z * exp(z^2)", "sinh(z^3)", "sinh(sinh(z))",
        "z * exp(exp(kept))", "w / (1 - w^2)", "z * cauchy^2", "t ~ student_t(3); t^3",
        "t ~ student_t(49); (2 * t)^49", "t ~ student_t(9); sinh(t)",
        "t ~ student_t(2); t * abs(t)", "z * cosh(kept * z)", "z / sin(z)^2", "z / normal_pdf(z)",
        // Odd where it is defined.
        "asin(z)", "z * sqrt(kept)", "z * log(kept)", "x ~ normal(0, kept); x", "0 * sqrt(z)",
        // Not odd.
        "u^2", "z^2", "exp(z)", "kept", "z + kept", "turned", "sin(u)", "u * z", "u < 0.25",
        "floor(z)", "max(z, 0)", "round(w) > 0", "where(z > 0, z, w)", "sin(4 * pi * turned)",
        "sin(6.28 * turned)", "where(kept > 0, u, z)", "sign(z + 1e-30 + 1 - 1)"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Model) model = compile_with_inputs(texts[i]);
        if (is_exact(model, mirrors))
            fail_msg("%s", texts[i]);
    }
}

TEST(constants_are_exact_under_any_method) {
    static const char *const texts[] = {"2^3", "exp(0 * z)", "z - z", "x ~ normal(3, 0); x"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Model) model = compile_with_inputs(texts[i]);
        assert_true(is_exact(model, nullptr) && is_exact(model, mirrors));
    }
    g_autoptr(Model) infinite = compile_text("1 / 0");
    assert_false(is_exact(infinite, nullptr));
}

static void write_expression(GString *text, GRand *random, int depth) {
    static const char *const leaves[] = {
        "u", "z", "z", "w", "w", "kept", "turned", "0.5", "2", "0", "(2*pi*turned)"};
    static const char *const forms[] = {
        "(_ + _)",   "(_ - _)",        "(_ * _)",       "(_ * _)",
        "(_ / _)",   "(_ / 4)",        "(_ < _)",       "(_ == _)",
        "(-_)",      "(_^2)",          "(_^3)",         "(_^6)",
        "sin(_)",    "cos(_)",         "tan(_)",        "abs(_)",
        "sign(_)",   "round(_)",       "floor(_)",      "exp(_)",
        "sqrt(_)",   "atan(_)",        "asin(_)",       "tanh(_)",
        "cosh(_)",   "erfc(_)",        "normal_cdf(_)", "normal_quantile(_)",
        "max(_, _)", "where(_, _, _)", "log1p(_)"};
    const char *form = depth == 0 || g_rand_int_range(random, 0, 5) == 0
                           ? leaves[g_rand_int_range(random, 0, G_N_ELEMENTS(leaves))]
                           : forms[g_rand_int_range(random, 0, G_N_ELEMENTS(forms))];
    for (const char *at = form; *at; at++) {
        if (*at == '_' && !g_ascii_isalpha(at[1]))
            write_expression(text, random, depth - 1);
        else
            g_string_append_c(text, *at);
    }
}

TEST(every_claim_on_random_expressions_holds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int claims = 0;
    for (int trial = 0; trial < 10000; trial++) {
        g_autoptr(GString) text =
            g_string_new("u ~ uniform(0, 1); z ~ normal(0, 1); w ~ uniform(-1, 1)\n"
                         "kept ~ normal(0, 1); turned ~ uniform(0, 1)\n");
        write_expression(text, random, 3);
        g_autoptr(Model) model = compile_text(text->str);
        if (!is_exact(model, mirrors))
            continue;
        claims += !is_exact(model, nullptr);
        if (!pairs_are_equal(model, random))
            fail_msg("%s", text->str);
    }
    assert_true(claims > 1000);
}

TEST_MAIN(cmocka_unit_test(odd_parts_with_a_mean_are_exact), cmocka_unit_test(nothing_else_is),
          cmocka_unit_test(constants_are_exact_under_any_method),
          cmocka_unit_test(every_claim_on_random_expressions_holds))
