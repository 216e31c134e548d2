// Prints the cost of the statistics, without the points and the model. An argument selects the
// lines that contain it.
#include "stats/estimator.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "timing.h"

enum { COLUMNS = 128, CHUNK = 1 << 17 };
static alignas(BLOCK_ALIGNMENT) double values[COLUMNS][BLOCK_POINTS];

// The columns stay in the cache, as a model's outputs do. Quantiles cycle through many
// columns, so that the branch predictor cannot learn them.
static void accumulate_rows(const EstimatorConfig *study) {
    uint64_t rows = study->units * estimator_count_unit_rows(study);
    size_t width = estimator_count_members(study) * study->output_count;
    size_t cycle = study->quantile_count ? COLUMNS : width, next_column = 0;
    g_autoptr(Accumulator) all = accumulator_new(study, 0);
    for (uint64_t first = 0; first < rows; first += CHUNK) {
        g_autoptr(Accumulator) chunk = accumulator_new(study, first);
        for (uint64_t row = first; row < MIN(first + CHUNK, rows); row += BLOCK_POINTS) {
            double *columns[COLUMNS];
            for (size_t i = 0; i < width; i++) {
                columns[i] = values[next_column];
                next_column = next_column + 1 < cycle ? next_column + 1 : 0;
            }
            accumulator_add_rows(chunk, columns, MIN(BLOCK_POINTS, rows - row));
        }
        accumulator_merge(all, chunk);
    }
    g_autoptr(Arena) arena = arena_new();
    estimator_compute_result(all, 0, arena);
}

static const char *label_filter;

static void time_case(const char *label, EstimatorConfig study) {
    if (!strstr(label, label_filter))
        return;
    static const char *names[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        names[i] = "x";
    study.outputs = study.sensitivity_inputs = names;
    study.output_count = MAX(study.output_count, 1);
    study.confidence = 0.95;
    double best = INFINITY, first_start = get_thread_seconds();
    for (int trial = 0; trial < 3 || get_thread_seconds() - first_start < 0.05; trial++) {
        double start = get_thread_seconds();
        accumulate_rows(&study);
        best = fmin(best, 1e9 * (get_thread_seconds() - start));
    }
    printf("%-32s %8.3f ns per row %10.1f us in total\n", label,
           best / (double)(study.units * estimator_count_unit_rows(&study)), best / 1e3);
}

int main(int argc, char **argv) {
    label_filter = argc > 1 ? argv[1] : "";
    require_kernels();
    g_random_set_seed(1);
    for (int i = 0; i < COLUMNS; i++)
        for (int k = 0; k < BLOCK_POINTS; k++)
            values[i][k] = g_random_double();

    const double *p = (const double[]){0.5, 0.05, 0.95};
    time_case("2^24 pairs", (EstimatorConfig){.unit = UNIT_PAIR, .units = 1 << 24});
    time_case("2^24 samples", (EstimatorConfig){.unit = UNIT_SAMPLE, .units = 1 << 24});
    time_case("16 nets of 2^20",
              (EstimatorConfig){.unit = UNIT_NET, .units = 16, .points = 1 << 20});
    time_case("2^14 nets of 512",
              (EstimatorConfig){.unit = UNIT_NET, .units = 1 << 14, .points = 512});
    time_case("10^6 nets of 8", (EstimatorConfig){.unit = UNIT_NET, .units = 1000000, .points = 8});
    time_case("8 nets of 1,024", (EstimatorConfig){.unit = UNIT_NET, .units = 8, .points = 1024});
    time_case("the same as a pilot",
              (EstimatorConfig){.unit = UNIT_NET, .units = 8, .points = 1024, .pilot = true});
    time_case("2,000 pairs", (EstimatorConfig){.unit = UNIT_PAIR, .units = 2000});
    time_case("samples, 4 outputs", (EstimatorConfig){.units = 1 << 22, .output_count = 4});
    time_case("samples, 64 outputs", (EstimatorConfig){.units = 1 << 18, .output_count = 64});
    time_case("samples, 1 quantile",
              (EstimatorConfig){.units = 1 << 22, .quantiles = p, .quantile_count = 1});
    time_case("samples, 3 quantiles",
              (EstimatorConfig){.units = 1 << 22, .quantiles = p, .quantile_count = 3});
    time_case("16 nets of 1,024, 3 quantiles",
              (EstimatorConfig){.unit = UNIT_NET, 16, 1024, .quantiles = p, .quantile_count = 3});
    time_case("nets, indices of 8 inputs",
              (EstimatorConfig){.unit = UNIT_NET, 16, 1 << 17, .sensitivity_count = 8});
    return 0;
}
