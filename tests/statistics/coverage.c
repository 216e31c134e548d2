// Measures the bias, coverage and false alarm rate of every kind of interval, and prints the tables
// of docs/coverage.md. Fails if any value is out of bounds.
//
// Usage: measure_coverage [SEEDS [TABLE]]
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "experiment.h"
#include "kernels/kernels.h"
#include "problems.h"

enum { DEFAULT_SEEDS = 200, FULL_SEEDS = 2000 };

#define MIN_COVERAGE 0.93
#define MAX_FALSE_ALARMS 0.02
#define MIN_TARGETS_MET 0.90
#define MAX_SMALL_BIAS 0.1 // of estimates that are not unbiased, in standard deviations

#define UNIFORM "u ~ uniform(0, 1); "
#define NORMAL "z ~ normal(0, 1); "
#define POSTERIOR "'outputs': ['w', 'wb'], 'derived': {'b': 'wb / w'}"

#define IID "'method': 'iid', 'budget': 15000"
#define PAIRS "'method': 'antithetic', 'budget': 15000"
#define NETS "'method': 'rqmc', 'points': 1024"
#define LATTICE NETS ", 'design': 'lattice'"

static const char *const METHODS[] = {IID, PAIRS, NETS, LATTICE};
#define METHOD_HEADERS "iid | pairs | Sobol' | lattice |\n|---|---|---|---|---|\n"

static int seed_count = DEFAULT_SEEDS, failure_count;
static uint64_t next_seed;

static CoverageScore run_with_next_seeds(CoverageExperiment experiment) {
    next_seed += 1000000;
    return run_experiment(&experiment, next_seed, seed_count);
}

// With fewer than FULL_SEEDS, a fraction may miss its bound by sampling error.
static double get_sampling_tolerance(double fraction) {
    return seed_count < FULL_SEEDS ? 3 * sqrt(fraction * (1 - fraction) / seed_count) : 0;
}

static void print_percentage(double fraction, bool in_bounds) {
    printf(in_bounds ? "%.1f" : "**%.1f**", 100 * fraction);
    failure_count += !in_bounds;
}

static void print_at_least(double fraction, double minimum) {
    print_percentage(fraction, fraction >= minimum - get_sampling_tolerance(minimum));
}

static void print_score(CoverageScore score, double allowed_bias) {
    bool unbiased = fabs(score.bias) <= allowed_bias + 4 / sqrt(seed_count);
    printf(" ");
    print_at_least(score.covered, MIN_COVERAGE);
    printf(" / ");
    print_percentage(score.flagged,
                     score.flagged <= MAX_FALSE_ALARMS + get_sampling_tolerance(MAX_FALSE_ALARMS));
    printf(unbiased ? " / %+.2f |" : " / **%+.2f** |", score.bias);
    failure_count += !unbiased;
}

static void print_method_row(const char *name, CoverageExperiment experiment, double allowed_bias) {
    printf("| %s |", name);
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        experiment.method = METHODS[i];
        bool is_index = experiment.quantity == QUANTITY_FIRST_INDEX ||
                        experiment.quantity == QUANTITY_TOTAL_INDEX;
        if (is_index && strcmp(experiment.method, PAIRS) == 0)
            printf(" |");
        else
            print_score(run_with_next_seeds(experiment), allowed_bias);
    }
    printf("\n");
}

static void print_means_table() {
    printf("| integrand | " METHOD_HEADERS);
    const TestProblem *problems;
    for (size_t i = 0, count = list_test_problems(&problems); i < count; i++)
        print_method_row(problems[i].name,
                         (CoverageExperiment){problems[i].model, .true_value = problems[i].mean},
                         0);
}

static void print_control_rows() {
    const char *smooth = "u[2] ~ uniform(0, 1); s = sum(u); q = s^2; exp(s)";
    const double mean = (G_E - 1) * (G_E - 1);
    print_method_row("control, stated",
                     (CoverageExperiment){smooth, .true_value = mean,
                                          .extra_members =
                                              "'controls': [{'output': 'value', 'control': 'q', "
                                              "'mean': 1.1666666666666667, 'coefficient': 1.4}]"},
                     0);
    print_method_row("two controls, fitted",
                     (CoverageExperiment){
                         smooth, .true_value = mean,
                         .extra_members =
                             "'controls': [{'output': 'value', 'control': 's', 'mean': 1}, "
                             "{'output': 'value', 'control': 'q', 'mean': 1.1666666666666667}]"},
                     0);
}

static void print_derived_rows() {
    print_method_row(
        "ratio",
        (CoverageExperiment){"u[3] ~ uniform(0, 1); w = exp(sum(u)); x = w * u[0]",
                             .extra_members = "'outputs': ['x', 'w'], 'derived': {'r': 'x / w'}",
                             .true_value = 1 / (G_E - 1)},
        MAX_SMALL_BIAS);
    print_method_row("variance",
                     (CoverageExperiment){
                         "u[3] ~ uniform(0, 1); x = prod(u); xx = x^2",
                         .extra_members = "'outputs': ['x', 'xx'], 'derived': {'v': 'xx - x^2'}",
                         .true_value = 1. / 27 - 1. / 64},
                     MAX_SMALL_BIAS);
    print_method_row("posterior mean",
                     (CoverageExperiment){LOGISTIC_MODEL, .extra_members = POSTERIOR,
                                          .true_value = logistic_posterior_mean()},
                     MAX_SMALL_BIAS);
}

static void print_quantile_rows() {
    const char *largest = "u[4] ~ uniform(0, 1); max(u)";
    print_method_row("median of a maximum",
                     (CoverageExperiment){largest, nullptr, "'quantiles': [0.5]", pow(0.5, 0.25),
                                          QUANTITY_QUANTILE},
                     MAX_SMALL_BIAS);
    print_method_row("99% quantile of a sum",
                     (CoverageExperiment){"z[4] ~ normal(0, 1); exp(sum(z) / 8)", nullptr,
                                          "'quantiles': [0.99]", exp(2.3263478740408408 / 4),
                                          QUANTITY_QUANTILE},
                     MAX_SMALL_BIAS);
    print_method_row(
        "30% quantile of u^2",
        (CoverageExperiment){UNIFORM "u^2", nullptr, "'quantiles': [0.3]", 0.09, QUANTITY_QUANTILE},
        1);
}

static void print_index_rows() {
    const char *ishigami = "x[3] ~ uniform(-pi, pi); sin(x[0]) * (1 + 0.1*x[2]^4) + 7*sin(x[1])^2";
    const double first = pow(1 + 0.02 * pow(G_PI, 4), 2) / 2, joint = 0.08 * pow(G_PI, 8) / 225;
    const double variance = first + 49. / 8 + joint;
    const char *g = "u[4] ~ uniform(0, 1); a = [0, 1, 4, 9]; prod((abs(4*u - 2) + a) / (1 + a))";
    const double product = (1 + 1. / 3) * (1 + 1. / 12) * (1 + 1. / 75) * (1 + 1. / 300);
    const char *extra_members = "'sensitivity': true";
    print_method_row("Ishigami, first of x[0]",
                     (CoverageExperiment){ishigami, nullptr, extra_members, first / variance,
                                          QUANTITY_FIRST_INDEX, 0},
                     MAX_SMALL_BIAS);
    print_method_row("Ishigami, total of x[2]",
                     (CoverageExperiment){ishigami, nullptr, extra_members, joint / variance,
                                          QUANTITY_TOTAL_INDEX, 2},
                     MAX_SMALL_BIAS);
    print_method_row("g-function, first of u[3]",
                     (CoverageExperiment){g, nullptr, extra_members, 1. / 300 / (product - 1),
                                          QUANTITY_FIRST_INDEX, 3},
                     MAX_SMALL_BIAS);
    print_method_row("g-function, total of u[0]",
                     (CoverageExperiment){g, nullptr, extra_members, product / 4 / (product - 1),
                                          QUANTITY_TOTAL_INDEX, 0},
                     MAX_SMALL_BIAS);
}

static void print_other_quantities_table() {
    printf("| quantity | " METHOD_HEADERS);
    print_control_rows();
    print_derived_rows();
    print_quantile_rows();
    print_index_rows();
}

static void print_auto_table() {
    printf("| integrand | target met | covered / flagged / bias |\n|---|---|---|\n");
    const TestProblem *problems;
    for (size_t i = 0, count = list_test_problems(&problems); i < count; i++) {
        double target = 1e-3 * fabs(problems[i].mean);
        g_autofree char *extra_members = g_strdup_printf("'target': {'absolute': %.17g}", target);
        CoverageScore score = run_with_next_seeds(
            (CoverageExperiment){problems[i].model, "'method': 'auto', 'budget': 1e8",
                                 extra_members, problems[i].mean, .target = target});
        printf("| %s | ", problems[i].name);
        print_at_least(score.target_met, MIN_TARGETS_MET);
        printf(" |");
        print_score(score, 0);
        printf("\n");
    }
}

static void print_hazard_row(const char *name, CoverageExperiment experiment) {
    CoverageScore score = run_with_next_seeds(experiment);
    printf("| %s | ", name);
    print_at_least(score.covered + score.withheld, MIN_COVERAGE);
    printf(" | %.1f | ", 100 * score.withheld);
    if (score.withheld < 1)
        printf("%.1f", 100 * score.covered / (1 - score.withheld));
    printf(" | %.1f |\n", 100 * score.flagged);
}

static void print_hazard_rows_by_method(const char *name, CoverageExperiment experiment) {
    const char *const names[] = {"iid", "pairs", "Sobol'"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *label = g_strconcat(name, ", ", names[i], nullptr);
        experiment.method = METHODS[i];
        print_hazard_row(label, experiment);
    }
}

static void print_net_hazards() {
    print_hazard_row("`u < 0.3`, Sobol'",
                     (CoverageExperiment){UNIFORM "u < 0.3", NETS, .true_value = 0.3});
    print_hazard_row("`0.1 < u < 0.4`, Sobol'",
                     (CoverageExperiment){UNIFORM "0.1 < u < 0.4", NETS, .true_value = 0.3});
    print_hazard_row(
        "`(u < 0.3) * exp(u)`, Sobol'",
        (CoverageExperiment){UNIFORM "(u < 0.3) * exp(u)", NETS, .true_value = expm1(0.3)});
    print_hazard_row(
        "`(u < 0.1807) * exp(u)`, Sobol'",
        (CoverageExperiment){UNIFORM "(u < 0.1807) * exp(u)", NETS, .true_value = expm1(0.1807)});
    print_hazard_row(
        "`u - (u > 0.2501) / 2`, Sobol'",
        (CoverageExperiment){UNIFORM "u - (u > 0.2501) / 2", NETS, .true_value = 0.12505});
    print_hazard_row(
        "`u + (u > 0.2501)`, lattice",
        (CoverageExperiment){UNIFORM "u + (u > 0.2501)", LATTICE, .true_value = 1.2499});
    print_hazard_row("`exp(z)`, Sobol'",
                     (CoverageExperiment){NORMAL "exp(z)", NETS, .true_value = exp(0.5)});
    print_hazard_row("`1e11 + u`, Sobol'",
                     (CoverageExperiment){UNIFORM "1e11 + u", NETS, .true_value = 1e11 + 0.5});
    print_hazard_row(
        "`u^2`, linear scramble",
        (CoverageExperiment){UNIFORM "u^2", NETS, "'randomization': 'linear'", 1. / 3});
}

// Pairs of min(z, 3) are all equal until one of them passes the kink.
static void print_small_run_hazards() {
    const char *clipped = NORMAL "1 + min(z, 3)";
    const double mean = 1 + 1.5 * erfc(3 / G_SQRT2) - exp(-4.5) / sqrt(2 * G_PI);
    print_hazard_row("`u < 0.3`, 20 samples",
                     (CoverageExperiment){UNIFORM "u < 0.3", "'method': 'iid', 'budget': 20",
                                          .true_value = 0.3});
    print_hazard_row("`exp(z)`, 50 samples",
                     (CoverageExperiment){NORMAL "exp(z)", "'method': 'iid', 'budget': 50",
                                          .true_value = exp(0.5)});
    print_hazard_row(
        "`1 + min(z, 3)`, 250 pairs",
        (CoverageExperiment){clipped, "'method': 'antithetic', 'budget': 500", .true_value = mean});
    print_hazard_row("`1 + min(z, 3)`, auto",
                     (CoverageExperiment){clipped, "'method': 'auto', 'budget': 1e6",
                                          "'target': {'absolute': 1e-3}", mean});
}

static void print_hazards_table() {
    printf("| job | covered or withheld | withheld | covered, of those given | flagged "
           "|\n|---|---|---|---|---|\n");
    print_net_hazards();
    print_small_run_hazards();
    print_hazard_rows_by_method("an event seen about 4 times",
                                (CoverageExperiment){"z[2] ~ normal(0, 1); sum(z) / sqrt(2) > 3.5",
                                                     .true_value = erfc(3.5 / G_SQRT2) / 2});
    print_hazard_rows_by_method(
        "a loss seen about 9 times",
        (CoverageExperiment){"u[2] ~ uniform(0, 1); max(-log(u[0]) - 7.5, 0) * 2 * u[1]",
                             .true_value = exp(-7.5)});
    print_hazard_rows_by_method(
        "a cost, plus a loss seen once in 6 runs",
        (CoverageExperiment){
            "cost ~ lognormal(0, 0.5); fails ~ bernoulli(1e-5); cost + 1e4 * fails",
            .true_value = exp(0.125) + 0.1});
    print_hazard_rows_by_method(
        "lognormal with sigma 2",
        (CoverageExperiment){"z[4] ~ normal(0, 1); exp(sum(z))", .true_value = exp(2)});
    print_hazard_rows_by_method("`u^-0.6`",
                                (CoverageExperiment){UNIFORM "u^-0.6", .true_value = 2.5});
    print_hazard_rows_by_method("`1 / u`",
                                (CoverageExperiment){UNIFORM "1 / u", .true_value = INFINITY});
    for (int budget = 512; budget <= 2048; budget *= 2) {
        g_autofree char *name = g_strdup_printf("posterior mean, %d prior draws", budget);
        g_autofree char *method = g_strdup_printf("'method': 'iid', 'budget': %d", budget);
        print_hazard_row(name, (CoverageExperiment){LOGISTIC_MODEL, method, POSTERIOR,
                                                    logistic_posterior_mean()});
    }
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*print)(void);
    } tables[] = {{"means", print_means_table},
                  {"beyond", print_other_quantities_table},
                  {"auto", print_auto_table},
                  {"hazards", print_hazards_table}};
    Error error;
    if (!kernels_init(&error))
        g_error("%s", error.detail);
    if (argc > 1)
        seed_count = MAX((int)g_ascii_strtoll(argv[1], nullptr, 10), 2);
    size_t printed_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (argc > 2 && strcmp(argv[2], tables[i].name) != 0)
            continue;
        next_seed = (uint64_t)i << 32;
        tables[i].print();
        printf("\n");
        printed_count++;
    }
    if (printed_count == 0)
        fprintf(stderr, "The tables are means, beyond, auto and hazards.\n");
    return printed_count == 0 || failure_count > 0;
}
