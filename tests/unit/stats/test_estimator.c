// Tests covariances, controls, quantiles and Sobol' indices against direct formulas.
#include <stdlib.h>

#include "stats/accumulators/sketch.h"
#include "synthetic_run.h"

enum { WALK_LENGTH = 19 };

SOURCE(write_random_walk) {
    for (int i = 0; i < WALK_LENGTH; i++)
        row[i] = (i ? row[i - 1] : 0) + draw_normal(random);
}

static double *generate_table(RowSource *source, size_t rows, size_t width) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    double *table = g_new(double, rows *width);
    for (size_t i = 0; i < rows; i++)
        source(random, i, table + i * width);
    return table;
}

TEST(many_outputs_have_every_covariance_on_every_kernel_set) {
    enum { COUNT = 1111 };
    g_autofree double *table = generate_table(write_random_walk, COUNT, WALK_LENGTH);
    SyntheticRun run = {SAMPLES(COUNT), .table = table, .config.output_count = WALK_LENGTH};
    EstimatorResult result = compute_result(run);
    for (size_t entry = 0; entry < WALK_LENGTH * WALK_LENGTH; entry++) {
        double sum = 0;
        for (const double *row = table; row < table + COUNT * WALK_LENGTH; row += WALK_LENGTH)
            sum += (row[entry / WALK_LENGTH] - result.outputs[entry / WALK_LENGTH].estimate) *
                   (row[entry % WALK_LENGTH] - result.outputs[entry % WALK_LENGTH].estimate);
        assert_relative(result.covariance[entry], sum / COUNT / (COUNT - 1), 1e-12);
    }
    for (size_t set = 0; select_kernel_set(set); set++)
        assert_memory_equal(compute_result(run).covariance, result.covariance,
                            sizeof(double[WALK_LENGTH][WALK_LENGTH]));
}

// The last control is a linear combination of the first two.
SOURCE(write_linear_in_controls) {
    double x = draw_normal(random), y = x + draw_normal(random);
    memcpy(row,
           (double[]){10 + 2 * x - 3 * y + 0.1 * draw_normal(random), 1e6 + x, 1e-100 * y, x + y},
           4 * sizeof x);
}

TEST(pilot_fits_coefficients_and_reports_residual_variance) {
    const ControlVariate controls[] = {{0, 1, 1e6, NAN}, {0, 2, 0, NAN}, {0, 3, 0, NAN}};
    SyntheticRun run = {
        SAMPLES(10000),           .source = write_linear_in_controls, .config.output_count = 4,
        .config.hidden_count = 3, .config.controls = controls,        .config.control_count = 3,
        .config.pilot = true};
    g_autoptr(Accumulator) accumulator = accumulate_run(&run);
    double coefficients[3];
    estimator_fit_controls(accumulator, coefficients);
    assert_near(coefficients[0], 2, 0.005);
    assert_relative(coefficients[1], -3e100, 0.002);
    assert_near(coefficients[2], 0, 0);
    EstimatorResult result = compute_result(run);
    assert_int_equal(result.output_count, 1);
    assert_int_equal(result.outputs->df, 9997);
    assert_near(result.outputs->estimate, 10, 0.004);
    assert_relative(result.outputs->mcse, 0.001, 0.03);
    assert_relative(result.outputs->sd, sqrt(10.01), 0.03);
    assert_true(
        interval_contains(result.variance_bounds->variance_ratio, result.outputs->variance_ratio));
    assert_relative(result.variance_bounds->unit_sd_bound, 100 * result.outputs->mcse * 1.014,
                    0.002);
}

static int compare_ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

SOURCE(write_normal) {
    row[0] = draw_normal(random);
}

SOURCE(write_mostly_zero) {
    row[0] = fmax(draw_normal(random) - 1, 0);
}

SOURCE(write_row_index) {
    row[0] = (double)index;
}

#define QUANTILES(...)                                                                             \
    .config.quantiles = ((const double[]){__VA_ARGS__}),                                           \
    .config.quantile_count = G_N_ELEMENTS(((const double[]){__VA_ARGS__}))

TEST(small_sample_quantiles_are_order_statistics) {
    // From scipy.stats.quantile_test: the 6th and 15th of 20 values enclose the median. The
    // estimates are those of numpy.quantile with method="inverted_cdf".
    const QuantileEstimate *quantiles =
        COMPUTE_RESULT(SAMPLES(20), .source = write_row_index, QUANTILES(0.5, 0.33))
            .outputs->quantiles;
    assert_true(quantiles[0].estimate == 9 && quantiles[1].estimate == 6);
    assert_true(quantiles[0].interval.low == 5 && quantiles[0].interval.high == 14);
}

TEST(compaction_error_is_below_sampling_error) {
    enum { COUNT = 3 << 17 };
    const SyntheticRun runs[] = {
        {SAMPLES(COUNT), .chunk_rows = 50000},
        {SAMPLES(COUNT), .chunk_rows = 300, .block_rows = 100},
        {PAIRS(COUNT / 2), .chunk_rows = 1 << 15},
        {NETS(12, COUNT / 12), .chunk_rows = 1 << 14},
        {NETS(COUNT / 6, 6), .chunk_rows = 6000},
    };
    const double p[] = {0.999, 0.5, 1e-4, 0.9};
    for (size_t k = 0; k < 2 * G_N_ELEMENTS(runs); k++) {
        g_autofree double *table =
            generate_table(k % 2 ? write_normal : write_mostly_zero, COUNT, 1);
        SyntheticRun run = runs[k / 2];
        run.table = table, run.config.quantiles = p, run.config.quantile_count = 4;
        const QuantileEstimate *quantiles = compute_result(run).outputs->quantiles;
        qsort(table, COUNT, sizeof *table, compare_ascending);
        for (size_t i = 0; i < 4; i++) {
            double rank = p[i] * COUNT, rank_tolerance = 1 + 0.4 * sqrt(rank * (1 - p[i]));
            Interval acceptable = {table[(size_t)(rank - rank_tolerance)],
                                   table[(size_t)(rank + rank_tolerance)]};
            assert_true(quantiles[i].p == p[i] &&
                        interval_contains(acceptable, quantiles[i].estimate));
            assert_true(interval_contains(quantiles[i].interval, quantiles[i].estimate));
        }
    }
}

TEST(quantiles_are_accurate_for_sorted_rows) {
    const QuantileEstimate *quantiles =
        COMPUTE_RESULT(NETS(2, 1 << 18), .source = write_row_index, QUANTILES(0.3),
                       .config.has_clustered_rows = true, .chunk_rows = 1 << 16)
            .outputs->quantiles;
    assert_near(quantiles->estimate, 0.3 * (1 << 19), 200);
}

TEST(quantile_memory_is_bounded) {
    SyntheticRun run = {SAMPLES(1 << 21), .source = write_normal, QUANTILES(0.5, 0.99),
                        .config.pilot = true, .chunk_rows = 1 << 16};
    g_autoptr(Accumulator) accumulator = accumulate_run(&run);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    accumulator_encode(accumulator, bytes);
    assert_in_range(bytes->len, 1, 20000);
}

// Two outputs that differ only in offset and scale: x + 2 y + x y, on standard normal inputs.
SOURCE(write_pick_freeze_row) {
    double a[] = {draw_normal(random), draw_normal(random)},
           b[] = {draw_normal(random), draw_normal(random)};
    const double x[] = {a[0], b[0], b[0], a[0], a[0]}, y[] = {a[1], b[1], a[1], b[1], a[1]};
    for (int member = 0; member < 5; member++) {
        row[2 * member] = x[member] + 2 * y[member] + x[member] * y[member];
        row[2 * member + 1] = 1e-200 * (1e6 + row[2 * member]);
    }
}

#define THREE_INPUTS                                                                               \
    .source = write_pick_freeze_row, .config.output_count = 2, .config.sensitivity_count = 3,      \
    .config.sensitivity_inputs = ((const char *[]){"x", "y", "unused"})

TEST(sobol_indices_are_invariant_under_offset_and_scale) {
    const double first[] = {1. / 6, 4. / 6, 0}, total[] = {2. / 6, 5. / 6, 0};
    const SyntheticRun runs[] = {{SAMPLES(100003), THREE_INPUTS, .chunk_rows = 7001},
                                 {NETS(16, 6561), THREE_INPUTS, .chunk_rows = 2187}};
    for (size_t k = 0; k < G_N_ELEMENTS(runs); k++) {
        const Estimate *outputs = compute_result(runs[k]).outputs;
        for (size_t i = 0; i < 3; i++) {
            SensitivityEstimate unscaled = outputs[0].sensitivity[i],
                                scaled = outputs[1].sensitivity[i];
            assert_near(unscaled.first, first[i], 0.015);
            assert_near(unscaled.total, total[i], 0.015);
            assert_true(unscaled.total_interval.high > unscaled.total);
            assert_near(scaled.first, unscaled.first, 1e-9);
            assert_near(scaled.total_interval.high, unscaled.total_interval.high, 1e-9);
        }
    }
}

TEST(quantiles_and_indices_are_bit_identical_across_encoding_and_kernel_sets) {
    SyntheticRun run = {NETS(40, 100), THREE_INPUTS, QUANTILES(0.2), .chunk_rows = 50,
                        .block_rows = 45};
    Estimate first = compute_result(run).outputs[1];
    run.round_trips = true;
    for (size_t set = 0; select_kernel_set(set); set++) {
        Estimate repeated = compute_result(run).outputs[1];
        assert_memory_equal(repeated.quantiles, first.quantiles, sizeof *first.quantiles);
        assert_memory_equal(&repeated.sensitivity->first_interval,
                            &first.sensitivity->first_interval, sizeof(Interval));
    }
}

TEST(sketch_size_respects_its_bound) {
    enum { MAX_BATCH = 5000 };
    static const double probabilities[] = {0.001, 0.2, 0.5, 0.9};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (size_t trial = 0; trial < 32; trial++) {
        SketchConfig config = {probabilities, 1 + trial % 4, trial & 4 ? 1. / 12 : 1. / 4,
                               trial & 8, false};
        Sketch sketch = {};
        for (size_t total = 0; total < 50000;) {
            double values[MAX_BATCH];
            size_t count = g_rand_int_range(random, 1, trial & 16 ? MAX_BATCH : 500);
            for (size_t i = 0; i < count; i++)
                values[i] = draw_uniform(random);
            total += count;
            Sketch batch = sketch_from_values(values, count, &config, total);
            sketch_merge(&sketch, batch, &config, total);
            sketch_clear(&batch);
            assert_in_range(sketch.count, 1, sketch_get_max_count(&config, total));
        }
        sketch_clear(&sketch);
    }
}

TEST_MAIN(cmocka_unit_test(sketch_size_respects_its_bound),
          cmocka_unit_test(many_outputs_have_every_covariance_on_every_kernel_set),
          cmocka_unit_test(pilot_fits_coefficients_and_reports_residual_variance),
          cmocka_unit_test(small_sample_quantiles_are_order_statistics),
          cmocka_unit_test(compaction_error_is_below_sampling_error),
          cmocka_unit_test(quantiles_are_accurate_for_sorted_rows),
          cmocka_unit_test(quantile_memory_is_bounded),
          cmocka_unit_test(sobol_indices_are_invariant_under_offset_and_scale),
          cmocka_unit_test(quantiles_and_indices_are_bit_identical_across_encoding_and_kernel_sets))
