// Tests the accumulators: known answers, extreme scales, and independence of partition and kernel
// set.
#include <malloc.h>

#include "synthetic_run.h"

TEST(two_pairs_match_the_closed_form) {
    Estimate f = COMPUTE_RESULT(PAIRS(2), TABLE(1. / 16, 9. / 16, 0.25, 0.25)).outputs[0];
    assert_near(f.estimate, 9. / 32, 0);
    assert_near(f.mcse, 1. / 32, 1e-17);
    assert_int_equal(f.df, 1);
    assert_near(f.interval.high - f.estimate, tan(G_PI * 0.475) / 32, 1e-13);
}

SOURCE(write_shifted_grid) {
    uint64_t net = index / 8;
    row[0] = fmod((double)(index % 8) / 8 + (1 + 10 * (double)net) / 64, 1);
}

TEST(four_shifted_grids_match_the_closed_form) {
    SyntheticRun run = {NETS(4, 8), .source = write_shifted_grid};
    apply_config_defaults(&run.config);
    g_autoptr(Accumulator) accumulator = accumulator_new(&run.config, 0);
    add_rows(&run, nullptr, accumulator, 0, 32);
    const double *const *nets;
    assert_int_equal(accumulator_get_completed_nets(accumulator, &nets), 4);
    for (int i = 0; i < 4; i++)
        assert_near(nets[0][i], (29. + 2 * i) / 64, 0);
    Estimate f = compute_result(run).outputs[0];
    assert_near(f.estimate, 0.5, 0);
    assert_relative(f.mcse * f.mcse, 5. / 12288, 1e-15);
}

// Values of 1 and -1 in turn have a sample sd of sqrt(k / (k - 1)).
SOURCE(write_alternating_pairs) {
    row[0] = row[1] = (index % 2 ? 0.3 : -0.3) * sqrt(1999. / 2000);
}

SOURCE(write_alternating_nets) {
    row[0] = (index / 64 % 2 ? 0.004 : -0.004) * sqrt(15. / 16) + (double)(index % 64);
}

TEST(mcse_counts_units_and_not_rows) {
    assert_relative(COMPUTE_RESULT(PAIRS(2000), .source = write_alternating_pairs).outputs[0].mcse,
                    0.3 / sqrt(2000), 1e-13);
    assert_relative(COMPUTE_RESULT(NETS(16, 64), .source = write_alternating_nets).outputs[0].mcse,
                    0.001, 1e-10);
    Estimate f = COMPUTE_RESULT(SAMPLES(10), TABLE(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)).outputs[0];
    assert_near((f.interval.high - 5.5) / f.mcse, 2.262157, 1e-6);
    assert_near(f.variance_ratio, 1, 0);
}

SOURCE(write_squares) {
    double u = draw_uniform(random), v = 1 - u;
    memcpy(row, (double[]){u * u, pow(u - 0.5, 2), u, v * v, pow(v - 0.5, 2), v}, 6 * sizeof u);
}

TEST(pairs_of_squares_match_known_moments) {
    EstimatorResult result =
        COMPUTE_RESULT(PAIRS(200000), .source = write_squares, .config.output_count = 3,
                       .config.exact = (const bool[]){false, false, true}, .chunk_rows = 4096);
    const Estimate *f = result.outputs;
    assert_near(f[0].estimate, 1. / 3, 4 * f[0].mcse);
    assert_relative(f[0].sd * f[0].sd, 4. / 45, 0.01);
    assert_relative(f[0].mcse * f[0].mcse * 200000, 1. / 180, 0.01);
    assert_near(f[0].correlation, -7. / 8, 0.001);
    assert_near(f[0].variance_ratio, 1. / 8, 0.001);
    assert_near(f[1].estimate, 1. / 12, 4 * f[1].mcse);
    assert_near(f[1].correlation, 1, 1e-12);
    assert_near(f[1].variance_ratio, 2, 1e-12);
    assert_true(f[2].exact && f[2].mcse == 0 && f[2].correlation == -1);
    assert_true(f[2].interval.low == 0.5 && f[2].interval.high == 0.5);
    // The first two pair values differ by the constant 1/4.
    assert_relative(result.covariance[1], result.covariance[0], 1e-10);
    assert_int_equal(result.diagnostic_count, 1);
    assert_string_equal(result.diagnostics[0].code, "worse_than_iid");
    assert_string_equal(result.diagnostics[0].output, "b");
}

static const double OFFSETS[] = {0, 1e9, 0, 0, 0}, SCALES[] = {1, 1, 1e-200, 1e200, 1.7e308};

SOURCE(write_extreme_scales) {
    for (int member = 0; member < 2; member++) {
        double x = 2 * draw_uniform(random) - 1;
        for (int i = 0; i < 5; i++)
            row[5 * member + i] = OFFSETS[i] + SCALES[i] * x;
    }
}

TEST(mcse_is_equivariant_under_offset_and_scale) {
    const SyntheticRun runs[] = {
        {SAMPLES(5000)}, {PAIRS(5000)}, {NETS(16, 512)}, {NETS(400, 8)}, {PAIRS(600000)}};
    for (size_t k = 0; k < G_N_ELEMENTS(runs); k++) {
        SyntheticRun run = runs[k];
        run.source = write_extreme_scales, run.config.output_count = 5,
        run.chunk_rows = k < 4 ? 128 : 50000;
        EstimatorResult result = compute_result(run);
        const Estimate *f = result.outputs;
        for (int i = 1; i < 5; i++) {
            double tolerance = OFFSETS[i] ? 1e-5 : 1e-12;
            assert_near((f[i].estimate - OFFSETS[i]) / SCALES[i], f[0].estimate, tolerance);
            assert_relative(f[i].mcse / SCALES[i], f[0].mcse, tolerance);
            assert_relative(f[i].sd / SCALES[i], f[0].sd, tolerance);
        }
        assert_relative(result.covariance[2 * 5 + 3], result.covariance[0], 1e-12);
        assert_int_equal(result.diagnostic_count, 0);
    }
}

enum { ROWS = 6 * 729, OUTPUTS = 3 };

// Correlated columns that start constant and then change magnitude, which forces rescaling.
static double *generate_ill_scaled_table(size_t members, uint32_t seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    double *table = g_new(double, ROWS * members * OUTPUTS);
    for (size_t i = 0; i < ROWS * members; i++) {
        double x = draw_normal(random), y = draw_normal(random);
        table[OUTPUTS * i] = x + 100;
        table[OUTPUTS * i + 1] = i < 700 ? 0 : (x + y) * (i < 2000 ? 1e-150 : 1e-40);
        table[OUTPUTS * i + 2] = exp(y) * (i > 1500 && i < 3000 ? 1e60 : 1);
    }
    return table;
}

static void compare_with_two_passes(const SyntheticRun *run, EstimatorResult result) {
    size_t units = run->config.units;
    size_t size = estimator_count_unit_rows(&run->config) * estimator_count_members(&run->config);
    g_autofree long double *values = g_new0(long double, units *OUTPUTS);
    long double mean[OUTPUTS] = {}, variance[OUTPUTS] = {};
    for (size_t i = 0; i < units * size * OUTPUTS; i++) {
        values[i / OUTPUTS / size * OUTPUTS + i % OUTPUTS] += (long double)run->table[i] / size;
        mean[i % OUTPUTS] += (long double)run->table[i] / (units * size);
    }
    for (size_t i = 0; i < units * size * OUTPUTS; i++)
        variance[i % OUTPUTS] += powl(run->table[i] - mean[i % OUTPUTS], 2) / (units * size);
    for (size_t a = 0; a < OUTPUTS; a++) {
        const Estimate *f = &result.outputs[a];
        assert_near(f->estimate, mean[a], 1e-11 * f->mcse);
        assert_relative(f->sd * f->sd, variance[a] + f->mcse * f->mcse, 1e-11);
        for (size_t b = 0; b < OUTPUTS; b++) {
            long double sum = 0;
            for (size_t i = 0; i < units; i++)
                sum += (values[i * OUTPUTS + a] - mean[a]) * (values[i * OUTPUTS + b] - mean[b]);
            assert_near(result.covariance[a * OUTPUTS + b], sum / units / (units - 1),
                        1e-10 * f->mcse * result.outputs[b].mcse);
        }
    }
}

static void assert_same_bits(EstimatorResult a, EstimatorResult b) {
    assert_string_equal(a.digest, b.digest);
    assert_memory_equal(a.covariance, b.covariance, sizeof(double[OUTPUTS][OUTPUTS]));
    for (size_t i = 0; i < OUTPUTS; i++) {
        const Estimate *x = &a.outputs[i], *y = &b.outputs[i];
        assert_true(x->estimate == y->estimate && x->sd == y->sd);
        assert_memory_equal(&x->interval, &y->interval, sizeof(Interval));
        assert_memory_equal(x->histogram.counts, y->histogram.counts,
                            x->histogram.bin_count * sizeof(uint64_t));
    }
}

TEST(any_partition_on_any_kernel_set_matches_two_pass_sums) {
    const SyntheticRun runs[] = {
        {SAMPLES(ROWS), .chunk_rows = 1000},    {PAIRS(ROWS), .chunk_rows = 777},
        {NETS(6, 729), .chunk_rows = 243},      {NETS(6, 729), .chunk_rows = 2 * 729},
        {NETS(ROWS / 9, 9), .chunk_rows = 900}, {NETS(ROWS, 1), .chunk_rows = 600},
    };
    for (uint32_t seed = 0; seed < 4 * G_N_ELEMENTS(runs); seed++) {
        SyntheticRun run = runs[seed / 4];
        g_autofree double *table =
            generate_ill_scaled_table(estimator_count_members(&run.config), seed);
        run.table = table, run.config.output_count = OUTPUTS;
        run.block_rows = (size_t[]){BLOCK_POINTS, 1, 37, 500}[seed % 4];
        EstimatorResult first = compute_result(run);
        compare_with_two_passes(&run, first);
        run.round_trips = true;
        for (size_t set = 0; select_kernel_set(set); set++)
            assert_same_bits(compute_result(run), first);
    }
}

TEST(digest_depends_on_bits_and_order_but_not_partition) {
    g_autofree double *table = generate_ill_scaled_table(1, 1);
    SyntheticRun run = {SAMPLES(100), .table = table, .config.output_count = OUTPUTS};
    const char *digest = compute_result(run).digest;
    run.block_rows = 7, run.chunk_rows = 33;
    assert_string_equal(compute_result(run).digest, digest);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(seen, (char *)digest);
    for (size_t i = 0; i < 300; i++) {
        double before = table[i];
        uint64_t bits;
        memcpy(&bits, &before, sizeof bits);
        bits ^= UINT64_C(1) << i % 64;
        memcpy(&table[i], &bits, sizeof bits);
        if (isfinite(table[i]))
            assert_true(g_hash_table_add(seen, (char *)compute_result(run).digest));
        table[i] = before;
    }
    double first = table[0];
    table[0] = table[OUTPUTS], table[OUTPUTS] = first;
    assert_string_not_equal(compute_result(run).digest, digest);
}

static GBytes *encode_to_bytes(const Accumulator *accumulator) {
    GByteArray *bytes = g_byte_array_new();
    accumulator_encode(accumulator, bytes);
    return g_byte_array_free_to_bytes(bytes);
}

TEST(a_value_that_is_not_finite_changes_nothing) {
    static alignas(BLOCK_ALIGNMENT) double values[4][BLOCK_POINTS];
    double *columns[] = {values[0], values[1], values[2], values[3]};
    EstimatorConfig configs[] = {
        {.unit = UNIT_SAMPLE, .units = 999, .output_count = 4},
        {.unit = UNIT_PAIR, .units = 999, .output_count = 2},
        {.unit = UNIT_NET, .units = 9, .points = 64, .output_count = 4},
        {.unit = UNIT_NET, .units = 9, .points = 512, .sensitivity_count = 2},
    };
    for (EstimatorConfig *config = configs; config < configs + G_N_ELEMENTS(configs); config++) {
        apply_config_defaults(config);
        g_autoptr(Accumulator) accumulator = accumulator_new(config, 0);
        for (int round = 0; round < 2; round++) {
            g_autoptr(GBytes) before = encode_to_bytes(accumulator);
            for (size_t i = 0; i < 4 * 41 * 3; i++) {
                values[i % 4][i % 41] = (double[]){NAN, INFINITY, -INFINITY}[i % 3];
                assert_false(accumulator_add_rows(accumulator, columns, 41));
                values[i % 4][i % 41] = (double)i;
            }
            g_autoptr(GBytes) after = encode_to_bytes(accumulator);
            assert_true(g_bytes_equal(before, after));
            values[0][41] = NAN; // beyond the added rows
            assert_true(accumulator_add_rows(accumulator, columns, 41));
        }
    }
}

TEST(decoding_rejects_corrupt_or_mismatched_bytes) {
    SyntheticRun run = {PAIRS(20), .source = write_squares, .config.output_count = 3};
    g_autoptr(Accumulator) accumulator = accumulate_run(&run);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    accumulator_encode(accumulator, bytes);
    assert_null(accumulator_decode(&run.config, 0, 19, bytes->data, bytes->len));
    assert_null(accumulator_decode(&run.config, 1, 20, bytes->data, bytes->len));
    for (size_t i = 0; i < bytes->len; i++) {
        assert_null(accumulator_decode(&run.config, 0, 20, bytes->data, i));
        bytes->data[i] ^= 1;
        assert_null(accumulator_decode(&run.config, 0, 20, bytes->data, bytes->len));
        bytes->data[i] ^= 1;
    }
}

SOURCE(write_grid_and_die) {
    row[0] = draw_stratified(random, index, 65536);
    row[1] = 1 + floor(6 * row[0]);
}

TEST(a_histogram_samples_all_of_a_net) {
    EstimatorResult result = COMPUTE_RESULT(NETS(4, 65536), .source = write_grid_and_die,
                                            .config.output_count = 2, .chunk_rows = 16384);
    assert_int_equal(result.outputs[1].histogram.bin_count, 6);
    assert_near(result.outputs[1].histogram.low, 0.5, 0);
    assert_near(result.outputs[0].histogram.high, 1, 0.001);
    for (size_t i = 0; i < 2; i++) {
        Histogram histogram = result.outputs[i].histogram;
        for (size_t bin = 0; bin < histogram.bin_count; bin++)
            assert_near(histogram.counts[bin], 4096. / histogram.bin_count, 8);
    }
}

SOURCE(write_normal_columns) {
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        row[i] = draw_normal(random);
}

static size_t get_heap_bytes() {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

TEST(memory_bound_holds_and_is_within_a_small_factor) {
    static const double probabilities[] = {0.01, 0.3, 0.5, 0.99};
    static const char *const inputs[] = {"x", "y"};
    const SyntheticRun runs[] = {
        {SAMPLES(20000), .chunk_rows = 20000},
        {SAMPLES(20000), .chunk_rows = 700, .config.sensitivity_count = 2},
        {PAIRS(9000), .chunk_rows = 3000},
        {NETS(40, 512), .chunk_rows = 512},
        {NETS(2, 8192), .chunk_rows = 1024, .config.has_clustered_rows = true},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(runs); i++) {
        SyntheticRun run = runs[i / 2];
        run.source = write_normal_columns;
        run.config.output_count = 40;
        run.config.sensitivity_inputs = inputs;
        run.config.quantiles = probabilities;
        run.config.quantile_count = i % 2 * G_N_ELEMENTS(probabilities);
        size_t initial_bytes = get_heap_bytes();
        g_autoptr(Accumulator) accumulator = accumulate_run(&run);
        size_t accumulated_bytes = get_heap_bytes();
        g_autoptr(Arena) arena = arena_new();
        estimator_compute_result(accumulator, 0, arena);
        assert_true(get_heap_bytes() <=
                    accumulated_bytes + estimator_get_result_bytes(&run.config));
        size_t bound = accumulator_get_max_bytes(
            &run.config, run.config.units * estimator_count_unit_rows(&run.config));
        // The allocator's overhead and its cache of freed blocks are not part of the bound.
        assert_true(accumulated_bytes <= initial_bytes + bound + (128 << 10));
        g_autoptr(GBytes) encoding = encode_to_bytes(accumulator);
        assert_in_range(g_bytes_get_size(encoding), bound / 16, bound);
    }
}

TEST_MAIN(cmocka_unit_test(memory_bound_holds_and_is_within_a_small_factor),
          cmocka_unit_test(two_pairs_match_the_closed_form),
          cmocka_unit_test(four_shifted_grids_match_the_closed_form),
          cmocka_unit_test(mcse_counts_units_and_not_rows),
          cmocka_unit_test(pairs_of_squares_match_known_moments),
          cmocka_unit_test(mcse_is_equivariant_under_offset_and_scale),
          cmocka_unit_test(any_partition_on_any_kernel_set_matches_two_pass_sums),
          cmocka_unit_test(digest_depends_on_bits_and_order_but_not_partition),
          cmocka_unit_test(a_value_that_is_not_finite_changes_nothing),
          cmocka_unit_test(decoding_rejects_corrupt_or_mismatched_bytes),
          cmocka_unit_test(a_histogram_samples_all_of_a_net))
