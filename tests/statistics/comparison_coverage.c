// Prints the table of docs/coverage.md for the comparison of two jobs, and fails if a cell covers
// under 93%, by more than its sampling error allows. Usage: measure_comparison_coverage [SEEDS]
#include <inttypes.h>
#include <stdio.h>

#include "engine/comparison/comparison.h"
#include "kernels/kernels.h"
#include "unit/engine/jobs.h"

#define NORMAL "z ~ normal(0, 1); "
#define SAMPLES "'method': 'iid', 'budget': 1024"
#define PAIRS "'method': 'antithetic', 'budget': 1024"
#define NETS "'method': 'rqmc', 'points': 64"

constexpr double MIN_COVERAGE = 0.93;

// The mean of the last output of `model`, at two values of its param `k`.
typedef struct {
    const char *name, *model, *extra_members;
    double params[2];
    double (*compute_mean)(double k);
} ComparedProblem;

typedef struct {
    const char *name, *methods[2];
    bool has_two_seeds;
} ComparedMethods;

static double compute_normal_tail(double k) {
    return erfc(k / G_SQRT2) / 2;
}

static double compute_cosine_mean(double k) {
    return exp(-k * k * 3 / 2);
}

static double compute_lognormal_mean(double k) {
    return exp(k * k / 2);
}

static double compute_call_mean(double k) {
    return exp(-k * k / 2) / sqrt(2 * G_PI) - k * compute_normal_tail(k);
}

static double compute_disc_area(double k) {
    return G_PI * k / 4;
}

// The mean of a uniform variable under the weights u^k.
static double compute_tilted_mean(double k) {
    return (k + 1) / (k + 2);
}

static const ComparedProblem problems[] = {
    {"`cos(k * sum(z))`",
     "z[3] ~ normal(0, 1); cos(k * sum(z))",
     "",
     {0.55, 0.5},
     compute_cosine_mean},
    {"`exp(k * z)`", NORMAL "exp(k * z)", "", {0.8, 0.75}, compute_lognormal_mean},
    {"`max(z - k, 0)`", NORMAL "max(z - k, 0)", "", {1.1, 1}, compute_call_mean},
    {"a digital", "z[2] ~ normal(0, 1); sum(z) / sqrt(2) > k", "", {0.6, 0.5}, compute_normal_tail},
    {"quarter disc", "u[2] ~ uniform(0, 1); sum(u^2) < k", "", {1, 0.9}, compute_disc_area},
    {"a derived ratio",
     UNIFORM "w = u^k; y = w * u",
     ", 'outputs': ['w', 'y'], 'derived': {'r': 'y / w'}",
     {2.2, 2},
     compute_tilted_mean},
};

static const ComparedMethods columns[] = {
    {"iid", {SAMPLES, SAMPLES}, false},
    {"pairs against iid", {PAIRS, SAMPLES}, false},
    {"Sobol'", {NETS, NETS}, false},
    {"20 nets against 16", {NETS ", 'replicates': 20", NETS}, false},
    {"lattice", {NETS ", 'design': 'lattice'", NETS ", 'design': 'lattice'"}, false},
    {"two seeds", {NETS, NETS}, true},
};

// A finished job, whose units are recomputed on request.
typedef struct {
    Plan *plan;
    Outcome *outcome;
    Workspace *workspace;
    UnitBatch batch;
    UnitReader reader;
} FinishedJob;

static bool read_unit(void *context, uint64_t unit, double *value, Error *error) {
    FinishedJob *job = context;
    if (unit - job->batch.first >= job->batch.count) {
        g_bytes_unref(job->batch.bytes);
        job->batch = units_recompute(job->workspace, unit, nullptr);
        if (!unit_reader_open(&job->reader, job->batch.bytes, error))
            return false;
    }
    unit_reader_get_unit(&job->reader, unit - job->batch.first, value,
                         value + job->reader.output_count);
    return true;
}

static Interval compare_once(const ComparedProblem *problem, const ComparedMethods *methods,
                             uint64_t seed) {
    FinishedJob jobs[2] = {};
    ComparedRun runs[2];
    for (unsigned side = 0; side < 2; side++) {
        FinishedJob *job = &jobs[side];
        job->plan =
            PLAN("'model': '%s', 'params': {'k': %.17g}, 'seed': %" PRIu64 ", %s%s", problem->model,
                 problem->params[side], 2 * seed + (side && methods->has_two_seeds),
                 methods->methods[side], problem->extra_members);
        job->outcome = run_plan(job->plan, nullptr, nullptr);
        job->workspace = workspace_new(job->plan);
        const Result *result = job->outcome->result;
        runs[side] =
            (ComparedRun){result->outputs, result->output_count, 0.95, job->plan, read_unit, job};
    }
    g_autoptr(Arena) arena = arena_new();
    Comparison comparison;
    Error error;
    assert_true(comparison_compute(runs, arena, &comparison, &error));
    assert_int_equal(comparison.is_paired, !methods->has_two_seeds);
    Interval interval = comparison.outputs[comparison.output_count - 1].interval;
    for (FinishedJob *job = jobs; job < jobs + 2; job++) {
        g_bytes_unref(job->batch.bytes);
        workspace_free(job->workspace);
        outcome_free(job->outcome);
        plan_unref(job->plan);
    }
    return interval;
}

// Returns whether the cell passes. A withheld interval counts as not covering.
static bool print_cell(const ComparedProblem *problem, const ComparedMethods *methods,
                       uint64_t first_seed, int seed_count) {
    double difference =
        problem->compute_mean(problem->params[0]) - problem->compute_mean(problem->params[1]);
    int covered_count = 0, withheld_count = 0;
    for (int i = 0; i < seed_count; i++) {
        Interval interval = compare_once(problem, methods, first_seed + i);
        covered_count += interval_contains(interval, difference);
        withheld_count += isnan(interval.low) != 0;
    }
    printf(" %.1f / %.1f |", 100.0 * covered_count / seed_count,
           100.0 * withheld_count / seed_count);
    // At 2,000 seeds, four standard errors below 95% is 93%.
    double allowance = fmax(0.95 - MIN_COVERAGE, 4 * sqrt(0.95 * 0.05 / seed_count));
    return covered_count >= (0.95 - allowance) * seed_count;
}

int main(int argc, char **argv) {
    Error error;
    if (!kernels_init(&error))
        g_error("%s", error.detail);
    int seed_count = argc > 1 ? MAX((int)g_ascii_strtoll(argv[1], nullptr, 10), 2) : 2000;
    printf("| integrand |");
    for (size_t k = 0; k < G_N_ELEMENTS(columns); k++)
        printf(" %s |", columns[k].name);
    printf("\n|---|");
    for (size_t k = 0; k < G_N_ELEMENTS(columns); k++)
        printf("---|");
    bool has_passed = true;
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        printf("\n| %s |", problems[i].name);
        for (size_t k = 0; k < G_N_ELEMENTS(columns); k++)
            has_passed &= print_cell(&problems[i], &columns[k],
                                     (i * G_N_ELEMENTS(columns) + k) << 32, seed_count);
        fflush(stdout);
    }
    printf("\n");
    return !has_passed;
}
