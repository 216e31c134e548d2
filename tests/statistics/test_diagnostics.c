// Tests the diagnostics and adjusted intervals of jobs for which the t interval undercovers.
#include "problems.h"
#include "unit/engine/jobs.h"

#define NORMAL "z ~ normal(0, 1); "
#define MODEL(text) "'model': '" text "', "
#define IID(budget) "'method': 'iid', 'budget': " #budget
#define PAIRS(budget) "'method': 'antithetic', 'budget': " #budget
#define NETS(replicates, points)                                                                   \
    "'method': 'rqmc', 'replicates': " #replicates ", 'points': " #points
#define CONTROL(fields) ", 'controls': [{'output': 'value', 'control': 'c', " fields "}]"
#define DERIVED(outputs, formula) ", 'outputs': [" outputs "], 'derived': {'d': '" formula "'}"
#define WITHHELD NAN

typedef struct {
    const char *spec;
    const char *codes;        // of the last output or the whole job, in order
    const char *message_part; // a substring of one of their messages
    double true_value;        // which the last output's interval must contain, or WITHHELD
} DiagnosticCase;

static void check_case(const DiagnosticCase *expected) {
    g_autoptr(Outcome) outcome = RUN("'seed': 1, %s", expected->spec);
    const Estimate *last = get_output(outcome, outcome->result->output_count - 1);
    g_autoptr(GString) codes = g_string_new(nullptr);
    g_autoptr(GString) messages = g_string_new(nullptr);
    for (size_t i = 0; i < outcome->result->diagnostic_count; i++) {
        Diagnostic diagnostic = outcome->result->diagnostics[i];
        if (diagnostic.output && !g_str_equal(diagnostic.output, last->name))
            continue;
        g_string_append_printf(codes, "%s%s", codes->len ? " " : "", diagnostic.code);
        g_string_append(messages, diagnostic.message);
    }
    bool is_interval_correct = isnan(expected->true_value)
                                   ? isnan(last->interval.low) && isnan(last->interval.high)
                                   : interval_contains(last->interval, expected->true_value);
    if (!is_interval_correct || !g_str_equal(codes->str, expected->codes) ||
        !strstr(messages->str, expected->message_part))
        fail_msg("%s gave [%.17g, %.17g] and '%s': %s", expected->spec, last->interval.low,
                 last->interval.high, codes->str, messages->str);
}

#define CHECK_CASES(...)                                                                           \
    do {                                                                                           \
        const DiagnosticCase cases[] = {__VA_ARGS__};                                              \
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)                                           \
            check_case(&cases[i]);                                                                 \
    } while (0)

TEST(unproved_zero_variance_withholds_the_interval) {
    const char *code = "zero_variance_observed";
    CHECK_CASES(
        {MODEL(UNIFORM "u < 0.25") NETS(16, 8), code, "All 16 nets have the value 0.25", WITHHELD},
        {MODEL(NORMAL "1 / z") PAIRS(1000), code, "All 500 pairs", WITHHELD},
        {MODEL(NORMAL "z < 7") IID(1000), code, "a larger budget", WITHHELD},
        // These nets have equal counts on each side of the jump, and differ only by rounding.
        {MODEL(UNIFORM "0.1 + 0.7 * (u < 0.25001)") NETS(16, 1024), code, "", WITHHELD},
        {MODEL(UNIFORM "0.3 * (u < 0.3334)") NETS(16, 27) ", 'design': 'faure', 'base': 3", code,
         "", WITHHELD},
        // These pairs also differ only by rounding, because none passes the kink or the jump.
        {MODEL(NORMAL "0.1 + min(z, 4.5)") PAIRS(1000), code, "All 500 pairs", WITHHELD},
        {MODEL(NORMAL "z + tanh(1000 * (z - 4.5))") PAIRS(1000), code, "", WITHHELD},
        {MODEL(NORMAL "k ~ poisson(1e-6); 0.1 + z + k") PAIRS(1000), code, "", WITHHELD},
        {MODEL(NORMAL "c = z; 0.1 + min(z, 4.5)") IID(1000) CONTROL("'mean': 0, 'coefficient': 1"),
         code, "", WITHHELD},
        {MODEL(NORMAL "0.1 + 3 * z") PAIRS(1000), "", "", 0.1});
}

TEST(rare_events_report_their_count) {
    CHECK_CASES({MODEL(NORMAL "z > 5") NETS(8, 1024), "zero_variance_observed rare_event",
                 "0 of 8192 evaluations", WITHHELD},
                {MODEL(UNIFORM "u < 3/1024 + 1e-4") NETS(8, 1024), "discrete_units rare_event",
                 "importance sampling", 3. / 1024 + 1e-4},
                {MODEL(UNIFORM "max(1/1024 - u, 0)") NETS(16, 1024), "rare_event",
                 "Only 16 of 16384", 0x1p-21},
                {MODEL(UNIFORM "max(1/1024 - u, 0)") NETS(4, 1024), "few_units rare_event",
                 "no interval", WITHHELD},
                {MODEL(UNIFORM "u < 0.01") IID(1e5), "", "", 0.01});
}

TEST(unsampled_loss_widens_the_interval) {
#define LOSS(probability, size)                                                                    \
    MODEL("cost[3] ~ lognormal(0, 0.5); fails ~ bernoulli(" probability                            \
          "); sum(cost) + fails * " size)
    const double base_mean = 3 * exp(0.125);
    CHECK_CASES({LOSS("1e-7", "1e7") NETS(16, 1024), "rare_event", "near fails = 1", base_mean + 1},
                {LOSS("1e-9", "-1e9") IID(1e4), "rare_event", "about -", base_mean - 1},
                {LOSS("1e-7", "1e7") PAIRS(1e4), "rare_event", "", base_mean + 1},
                {MODEL(UNIFORM NORMAL "u^2 + 1e7 * max(z - 5, 0)") NETS(16, 1024), "rare_event", "",
                 1. / 3 + 0.5346166},
                {MODEL("u[40] ~ uniform(0, 1); sum(u) + 1e9 * (u[21] < 1e-9)") IID(1e5),
                 "rare_event", "near u[21] = ", 21},
                {MODEL("u[4] ~ uniform(0, 1); sum(u) + 1e9 * (1e-9 < u[2] < 1e-8)") IID(1e5),
                 "rare_event", "near u[2] = ", 11},
                {LOSS("1e-7", "100") IID(1e4), "", "", base_mean + 1e-5});
}

TEST(two_values_get_the_binomial_interval) {
    CHECK_CASES({MODEL(UNIFORM "u < 0.3") NETS(16, 1024), "discrete_units", "binomial", 0.3},
                {MODEL(UNIFORM "0.1 + 0.7 * (u < 0.3)") NETS(16, 1024), "discrete_units", "", 0.31},
                {MODEL(UNIFORM "(u < 0.3) * (1 + u)") NETS(16, 1024), "discrete_units", "", 0.345},
                {MODEL(UNIFORM "u < 0.3") NETS(1000, 1024), "", "", 0.3});
    // 3 of 10, from scipy.stats.binomtest.
    g_autoptr(Outcome) outcome =
        RUN(MODEL(UNIFORM "2 + (u < 0.3)")
                IID(10) ", 'draws': "
                        "[0.1, 0.1, 0.1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]");
    assert_near(get_output(outcome, 0)->interval.low, 2.0667395111777345, 1e-10);
    assert_near(get_output(outcome, 0)->interval.high, 2.6524528500599973, 1e-10);
}

TEST(unobserved_jump_widens_the_interval) {
    const char *code = "discrete_units";
    CHECK_CASES(
        {MODEL(UNIFORM "u + (u > 0.49999)") NETS(16, 1024), code, "jumps by about 1,", 1.00001},
        {MODEL(UNIFORM "u - (u > 0.49999) / 4") NETS(16, 1024), code, "about 0.25,", 0.3749975},
        {MODEL(UNIFORM "k ~ bernoulli(0.750005); u + 3 * k") NETS(16, 1024), code, "about 3,",
         2.750015},
        {MODEL(UNIFORM "c = u^2; u + c + (u > 0.49999)") NETS(16, 1024)
             CONTROL("'mean': 0.3333333333333333, 'coefficient': 1"),
         code, "about 1,", 1.00001 + 1. / 3},
        // A value substituted for a failure creates a jump that only the histogram detects.
        {MODEL(UNIFORM "u + 0 * sqrt(u - 0.49999)") NETS(16, 1024) ", 'on_failure': {'value': 2}",
         "substituted_values discrete_units", "jumps", 1.37498499995},
        // A jump at a stratum boundary adds no error, and a `where` may be continuous.
        {MODEL(UNIFORM "u + (u > 0.5)") NETS(16, 1024), "", "", 1},
        {MODEL(UNIFORM "where(u > 0.3, u - 0.3, 0)") NETS(16, 1024), "", "", 0.245});
}

// The multipliers are Student's, for 99 and 9 degrees of freedom.
TEST(skewness_widens_one_side_of_the_interval) {
    g_autoptr(Outcome) skewed = RUN(MODEL(NORMAL "-exp(z / 2)") IID(100) ", 'seed': 1");
    const Estimate *f = get_output(skewed, 0);
    assert_near((f->interval.high - f->estimate) / f->mcse, 1.984217, 1e-6);
    assert_true((f->estimate - f->interval.low) / f->mcse > 2.25);
    // A polynomial is not searched, so only its sample's skewness widens it, at any size.
    g_autoptr(Outcome) small_run = RUN(MODEL(UNIFORM "u^2") IID(
        10) ", 'draws': [0.1, 0.1, 0.2, 0.2, 0.2, 0.3, 0.3, 0.4, 0.5, 0.9]");
    f = get_output(small_run, 0);
    assert_near((f->estimate - f->interval.low) / f->mcse, 2.262157, 1e-6);
    assert_true((f->interval.high - f->estimate) / f->mcse > 4);
}

TEST(smoothness_is_classified_per_operation) {
    const struct {
        const char *model;
        Smoothness smoothness;
    } cases[] = {
        {"x ~ gamma(2, rate=1); y ~ beta(x, 2); t ~ student_t(5); x * y + sin(t)",
         SMOOTHNESS_SMOOTH},
        {NORMAL "x ~ normal(0, exp(z)); hypot(x, 1)", SMOOTHNESS_SMOOTH},
        {NORMAL "unused = z > 0; exp(z)", SMOOTHNESS_SMOOTH},
        {NORMAL "exp(clip(z, 0, 1))", SMOOTHNESS_KINKED},
        {NORMAL "abs(z % 1)", SMOOTHNESS_DISCONTINUOUS},
        {"k ~ binomial(10, 0.3); k", SMOOTHNESS_DISCONTINUOUS},
        {UNIFORM "k ~ poisson(u); k", SMOOTHNESS_DISCONTINUOUS},
        {"k ~ categorical([1, 2]); k", SMOOTHNESS_DISCONTINUOUS},
        {"x ~ empirical([0.5, 2, 7]); x", SMOOTHNESS_DISCONTINUOUS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Plan) plan = PLAN(MODEL("%s") IID(10), cases[i].model);
        if (model_get_info(plan_get_info(plan)->model)->smoothness[0] != cases[i].smoothness)
            fail_msg("%s", cases[i].model);
    }
}

TEST(rounding_floors_the_half_width) {
    CHECK_CASES(
        {MODEL(UNIFORM "1e12 + u") IID(1e6), "precision_limited", "rounding", 1e12 + 0.5},
        {MODEL(UNIFORM "x = u; y = u + 1e-9 * u^2") IID(1e4) DERIVED("'x', 'y'", "y - x"),
         "precision_limited", "cancelling", 1e-9 / 3},
        {MODEL(UNIFORM "x = u; y = u") IID(1e4) DERIVED("'x', 'y'", "y / x"), "precision_limited",
         "", 1},
        {MODEL(UNIFORM "1e9 + u") IID(1e6), "", "", 1e9 + 0.5},
        {MODEL(UNIFORM "1e-200 * u") NETS(16, 256), "", "", 0.5e-200},
        {MODEL(NORMAL "exp(z - 741)") NETS(16, 1024), "precision_limited", "", exp(-740.5)});
    g_autoptr(Outcome) subnormal = RUN(MODEL(UNIFORM "1e-318 * u") NETS(16, 65536) ", 'seed': 1");
    assert_near(get_output(subnormal, 0)->estimate / 1e-318, 0.5, 0.001);
}

TEST(heavy_tails_widen_or_withhold) {
    const char *code = "heavy_tails";
    CHECK_CASES({MODEL(UNIFORM "1 / u") IID(1e6), code, "may not exist", WITHHELD},
                {MODEL(UNIFORM "-1 / u") PAIRS(1e4), code, "may not exist", WITHHELD},
                {MODEL(UNIFORM "1e-250 / u") NETS(16, 1024), code, "may not exist", WITHHELD},
                {MODEL(NORMAL "1 / z + z^2") PAIRS(1e5), code, "may not exist", WITHHELD},
                {MODEL(NORMAL "exp(2 * z)") IID(3e4), code, "is widened", exp(2)},
                {MODEL(UNIFORM "exp(u)") NETS(16, 256) ", 'randomization': 'linear'", code,
                 "`nested`", G_E - 1},
                {MODEL(NORMAL "exp(z)") IID(1e6), "", "", exp(0.5)});
}

TEST(worse_than_iid_requires_a_significant_ratio) {
    const char *code = "worse_than_iid";
    CHECK_CASES(
        {MODEL(UNIFORM "(u - 0.5)^2") PAIRS(1000), code, "2 times", 1. / 12},
        {MODEL(UNIFORM "sin(2*pi*64*u)") NETS(16, 64) ", 'design': 'lattice'", code, "aliases", 0},
        {MODEL(UNIFORM "c = u; u^2") IID(1000) CONTROL("'mean': 0.5, 'coefficient': -1"), code,
         "coefficients", 1. / 3});
    // The members of these pairs are uncorrelated, so the estimated ratio exceeds 1 in half of the
    // runs.
    int alarm_count = 0, above_one_count = 0;
    for (int seed = 0; seed < 400; seed++) {
        g_autoptr(Outcome) outcome =
            RUN(MODEL(UNIFORM "sin(2*pi*u) + cos(4*pi*u)") PAIRS(400) ", 'seed': %d", seed);
        alarm_count += has_diagnostic(outcome, code);
        above_one_count += get_output(outcome, 0)->variance_ratio > 1;
    }
    assert_in_range(above_one_count, 160, 240);
    assert_in_range(alarm_count, 0, 8);
}

TEST(wrong_control_mean_withholds_the_interval) {
    const char *code = "control_mean_mismatch";
    CHECK_CASES(
        {MODEL(UNIFORM "c = u; u^2") IID(1e4) CONTROL("'mean': 0.52"), code, "0.52", WITHHELD},
        {MODEL(UNIFORM "c = u; u^2") PAIRS(100) CONTROL("'mean': 0.501, 'coefficient': 1"), code,
         "`c`", WITHHELD},
        {MODEL(UNIFORM "c = u^2; exp(u)") NETS(16, 1024) CONTROL("'mean': 0.3333"), code,
         "more digits", WITHHELD},
        {MODEL(UNIFORM "c = u^2; c + u / 1000") IID(1e4) CONTROL("'mean': 0.3333"),
         "precision_limited", "appears to be rounded", 1. / 3 + 0.0005},
        {MODEL(UNIFORM "c = u / 32; c + u^2 / 1e5") IID(1e4) CONTROL("'mean': 0.015625"), "", "",
         0.015625 + 1e-5 / 3},
        {MODEL(UNIFORM "c = u < 1e-7; u") IID(1e4) CONTROL("'mean': 1e-7"), "", "", 0.5},
        {MODEL(UNIFORM "c = u; u^2") PAIRS(1e4) CONTROL("'mean': 0.5"), "", "", 1. / 3});
}

TEST(a_control_that_overflows_fails_the_job) {
    g_autoptr(Outcome) outcome =
        RUN(MODEL(UNIFORM "c = 1e300 * u; u") PAIRS(100) CONTROL("'mean': 0, 'coefficient': 1e20"));
    assert_non_null(outcome->failure);
    assert_contains(outcome->failure->error.detail, "overflows");
}

TEST(a_derived_value_may_be_dominated) {
    const char *code = "dominated";
#define RATIO DERIVED("'w', 'wb'", "wb / w")
#define POSTERIOR(weight) MODEL(NORMAL "w = exp(" weight "); wb = w * z")
    CHECK_CASES(
        {MODEL(LOGISTIC_MODEL) IID(100) RATIO, code, "effective sample size", WITHHELD},
        {POSTERIOR("-1e6 * (z - 1)^2") PAIRS(1e4) RATIO, code, "`w`", WITHHELD},
        {POSTERIOR("-1e6 * (z - 1)^2") NETS(16, 1024) RATIO, code, "`w`", WITHHELD},
        {POSTERIOR("-2000 - (z - 1)^2 / 2") IID(1e4) RATIO, code, "underflowed", WITHHELD},
        {POSTERIOR("-730 - (z - 1)^2 / 2") IID(1e4) RATIO, code, "underflowed", WITHHELD},
        {POSTERIOR("-600 - (z - 1)^2 / 2") IID(1e4) RATIO, "", "", 0.5},
        {MODEL(NORMAL "w = z; wb = z^2") IID(1e4) RATIO, code, "standard errors of 0", WITHHELD},
        {MODEL(NORMAL "x = z") IID(1e4) DERIVED("'x'", "x^2"), code, "gradient", WITHHELD},
        {MODEL(UNIFORM "x = u < 0.3; y = u < 0.300001") IID(1e4) DERIVED("'x', 'y'", "y - x"), code,
         "cancel", WITHHELD},
        {MODEL(UNIFORM "x = 1 / u") IID(1e4) DERIVED("'x'", "2 * x"), code, "`x`", WITHHELD},
        {MODEL(NORMAL "x = z; y = z^2") IID(1e4) DERIVED("'x', 'y'", "sqrt(y - x^2)"), "", "", 1},
        {MODEL(NORMAL "x = z; y = z^2") PAIRS(1e4) DERIVED("'x', 'y'", "sqrt(y - x^2)"), "", "", 1},
        {MODEL(UNIFORM "x = u") PAIRS(100) DERIVED("'x'", "1 / x"), "", "", 2});
}

TEST(job_level_diagnostics_are_reported) {
    CHECK_CASES({MODEL(UNIFORM "u^2") NETS(2, 64), "few_units", "only 2 nets", 1. / 3},
                {MODEL(UNIFORM "u^2") NETS(8, 64), "", "", 1. / 3},
                {MODEL(UNIFORM "u^2") PAIRS(4) ", 'draws': [0.25, 0.5]", "caller_draws few_units",
                 "`draws`", 1. / 3},
                {MODEL(UNIFORM "sqrt(u - 0.1)") IID(1e4) ", 'on_failure': {'value': 0}",
                 "substituted_values", "The target has changed", pow(0.9, 1.5) / 1.5},
                {MODEL(UNIFORM "u") IID(100) ", 'quantiles': [0.5, 0.999]", "rare_event",
                 "0.999 quantile", 0.5});
}

TEST_MAIN(cmocka_unit_test(unproved_zero_variance_withholds_the_interval),
          cmocka_unit_test(rare_events_report_their_count),
          cmocka_unit_test(unsampled_loss_widens_the_interval),
          cmocka_unit_test(two_values_get_the_binomial_interval),
          cmocka_unit_test(unobserved_jump_widens_the_interval),
          cmocka_unit_test(skewness_widens_one_side_of_the_interval),
          cmocka_unit_test(smoothness_is_classified_per_operation),
          cmocka_unit_test(rounding_floors_the_half_width),
          cmocka_unit_test(heavy_tails_widen_or_withhold),
          cmocka_unit_test(worse_than_iid_requires_a_significant_ratio),
          cmocka_unit_test(wrong_control_mean_withholds_the_interval),
          cmocka_unit_test(a_control_that_overflows_fails_the_job),
          cmocka_unit_test(a_derived_value_may_be_dominated),
          cmocka_unit_test(job_level_diagnostics_are_reported))
