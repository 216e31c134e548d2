// Tests unrandomized designs, the tent transform and supplied draws against their definitions.
#include "point_helpers.h"
#include "points/design.h"

static void assert_nodes(PointSpec spec, uint32_t coordinate, const double *cells) {
    g_autofree double *nodes = draw_nodes(spec, coordinate, 0, spec.points);
    for (size_t i = 0; i < spec.points; i++)
        assert_near(nodes[i], fmax(cells[i] / (double)spec.points, 0x1p-53), 0);
}

TEST(sobol_matches_published_points) {
    PointSpec spec = {.design = "sobol", .dimension = 3, .points = 8};
    assert_nodes(spec, 0, (double[]){0, 4, 2, 6, 1, 5, 3, 7});
    assert_nodes(spec, 1, (double[]){0, 4, 6, 2, 5, 1, 3, 7});
    assert_nodes(spec, 2, (double[]){0, 4, 6, 2, 3, 7, 5, 1});
}

TEST(faure_matches_published_points) {
    PointSpec spec = {.design = "faure", .dimension = 3, .points = 9};
    assert_nodes(spec, 0, (double[]){0, 3, 6, 1, 4, 7, 2, 5, 8});
    assert_nodes(spec, 1, (double[]){0, 3, 6, 4, 7, 1, 8, 2, 5});
    assert_nodes(spec, 2, (double[]){0, 3, 6, 7, 1, 4, 5, 8, 2});
}

TEST(halton_points_are_radical_inverses) {
    static const double expected[][7] = {
        {0, 1. / 2, 1. / 4, 3. / 4, 1. / 8, 5. / 8, 3. / 8},
        {0, 1. / 3, 2. / 3, 1. / 9, 4. / 9, 7. / 9, 2. / 9},
        {0, 1. / 5, 2. / 5, 3. / 5, 4. / 5, 1. / 25, 6. / 25},
    };
    for (uint32_t coordinate = 0; coordinate < 3; coordinate++) {
        g_autofree double *nodes = draw_nodes(
            (PointSpec){.design = "halton", .dimension = 3, .points = 7}, coordinate, 0, 7);
        for (size_t i = 0; i < 7; i++)
            assert_near(nodes[i], expected[coordinate][i], 0x1p-53);
    }
    g_autoptr(PointSet) widest =
        make_valid_set((PointSpec){.design = "halton", .dimension = 12251, .points = 2});
    assert_int_equal(widest->nets[12250].base, 131071);
}

// Under independent uniform permutations, the mean of (x - 1/2)(y - 1/2) over n points has variance
// (1 + (n - 1) rho^2) / (144 n), where rho = -(n + 1) / n^2 is the correlation of two points'
// coordinates. It is close to normal, with kurtosis 3.
TEST(latin_hypercubes_have_the_variance_of_uniform_permutations) {
    enum { UNIT_COUNT = 4000 };
    static const uint64_t sizes[] = {2, 3, 30, 500};
    for (size_t k = 0; k < G_N_ELEMENTS(sizes); k++) {
        uint64_t n = sizes[k];
        g_autoptr(PointSet) set = make_valid_set((PointSpec){
            .design = "latin_hypercube", .dimension = 2, .points = n, .units = UNIT_COUNT});
        g_autofree double *x = draw_rows(set, 0, 0, n * UNIT_COUNT);
        g_autofree double *y = draw_rows(set, 1, 0, n * UNIT_COUNT);
        double size = (double)n, rho = -(size + 1) / (size * size);
        double sd = sqrt((1 + (size - 1) * rho * rho) / (144 * size)), second = 0, fourth = 0;
        for (size_t unit = 0; unit < UNIT_COUNT; unit++) {
            double score = 0;
            for (size_t row = unit * n; row < (unit + 1) * n; row++)
                score += (x[row] - 0.5) * (y[row] - 0.5) / size / sd;
            second += pow(score, 2) / UNIT_COUNT;
            fourth += pow(score, 4) / UNIT_COUNT;
        }
        assert_near(second, 1, 4 * sqrt(2. / UNIT_COUNT));
        if (n >= 30)
            assert_near(fourth, 3, 4 * sqrt(96. / UNIT_COUNT));
    }
}

TEST(defaults_are_filled_in) {
    g_autoptr(PointSet) faure =
        make_valid_set((PointSpec){.design = "faure", .dimension = 8, .points = 11});
    assert_int_equal(point_set_get_info(faure)->spec.base, 11);
    assert_string_equal(point_set_get_info(faure)->spec.randomization, "nested");
    assert_int_equal(point_set_get_info(faure)->random_digits, 15); // 11^15 < 2^52 < 11^16
    g_autoptr(PointSet) custom = make_valid_set((PointSpec){
        .design = "custom", .dimension = 1, .nodes = {{1, {3}}, (double[]){0, 0.2, 0.9}}});
    assert_int_equal(point_set_get_info(custom)->spec.points, 3);
    assert_string_equal(point_set_get_info(custom)->spec.randomization, "shift");
    assert_false(point_set_get_info(custom)->is_stratified);
}

TEST(a_model_may_have_no_inputs) {
    static const char *const names[] = {nullptr,   "sobol",  "faure",
                                        "lattice", "halton", "latin_hypercube"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(PointSet) set =
            make_valid_set((PointSpec){.design = names[i], .points = 1024, .units = 2});
        g_autoptr(PointCursor) cursor = point_cursor_new(set);
        assert_non_null(cursor);
    }
}

// The rows are the points k z / n, each k once, in any order.
static void assert_lattice(PointSpec spec, uint64_t component) {
    uint64_t n = spec.points;
    g_autofree double *x = draw_nodes(spec, 0, 0, n);
    g_autofree double *y = draw_nodes(spec, (uint32_t)spec.dimension - 1, 0, n);
    g_autofree bool *seen = g_new0(bool, n);
    for (size_t i = 0; i < n; i++) {
        uint64_t k = (uint64_t)llround(x[i] * (double)n);
        assert_false(seen[k]);
        seen[k] = true;
        assert_near(x[i], fmax((double)k / (double)n, 0x1p-53), 0);
        assert_near(y[i], fmax((double)(k * (component % n) % n) / (double)n, 0x1p-53), 0);
    }
}

TEST(lattices_of_any_size) {
    static const uint64_t sizes[] = {1, 7, 8, 100, 512, 610, 1000, 4096, 65521};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        assert_lattice((PointSpec){.design = "lattice", .dimension = 1, .points = sizes[i]}, 1);
        assert_lattice((PointSpec){.design = "lattice",
                                   .dimension = 2,
                                   .points = sizes[i],
                                   .generator = (uint64_t[]){1, UINT64_MAX - 58},
                                   .generator_length = 2},
                       UINT64_MAX - 58);
    }
    assert_lattice((PointSpec){.design = "lattice", .dimension = 2, .points = 1 << 20}, 182667);
}

// Returns the squared worst-case error, averaged over shifts, in the Sobolev space with weights 1 /
// j^2, divided by the interaction terms of that error for random points.
static double compute_lattice_error_ratio(size_t dimension, uint64_t n) {
    g_autofree double *products = g_new(double, n);
    double independent = 1, main_effects = 0, sum = 0;
    for (uint32_t j = 0; j < dimension; j++) {
        g_autofree double *x =
            draw_nodes((PointSpec){.design = "lattice", .dimension = j + 1, .points = n}, j, 0, n);
        double weight = 1.0 / (j + 1) / (j + 1);
        for (size_t i = 0; i < n; i++)
            products[i] = (j ? products[i] : 1) * (1 + weight * (x[i] * (x[i] - 1) + 1.0 / 6));
        independent *= 1 + weight / 6;
        main_effects += weight / 6;
    }
    for (size_t i = 0; i < n; i++)
        sum += products[i] - 1;
    return sum / (independent - 1 - main_effects);
}

// A random generator integrates only main effects well, so its ratio averages at least 1.
TEST(built_in_lattice_has_lower_error_than_random) {
    assert_near(compute_lattice_error_ratio(1000, 1 << 10), 0, 0.25);
    assert_near(compute_lattice_error_ratio(1000, 1 << 14), 0, 0.05);
    assert_near(compute_lattice_error_ratio(20, 1 << 20), 0, 0.005);
}

TEST(supplied_shifts_are_added_modulo_one) {
    static const double shifts[] = {1.0 / 64, 11.0 / 64, 21.0 / 64, 31.0 / 64};
    g_autoptr(PointSet) set = make_valid_set((PointSpec){
        .design = "lattice", .dimension = 1, .points = 8, .units = 4, .draws = {{1, {4}}, shifts}});
    g_autofree double *u = draw_rows(set, 0, 0, 32);
    for (size_t row = 0; row < 32; row++)
        assert_near(u[row], fmod((double)(row % 8) / 8 + shifts[row / 8], 1), 0);
}

TEST(supplied_draws_are_clamped_only_at_0_and_1) {
    static const double draws[] = {0.25, 0, 0.1, 1, 0.5, 1.0 / 3};
    g_autoptr(PointSet) set =
        make_valid_set((PointSpec){.dimension = 2, .units = 3, .draws = make_matrix(draws, 3, 2)});
    g_autofree double *x = draw_rows(set, 0, 0, 3);
    g_autofree double *y = draw_rows(set, 1, 0, 3);
    assert_memory_equal(x, ((double[]){0.25, 0.1, 0.5}), 3 * sizeof *x);
    assert_memory_equal(y, ((double[]){0x1p-53, 1 - 0x1p-53, 1.0 / 3}), 3 * sizeof *y);
}

TEST(tent_is_applied_after_shift) {
    static const double nodes[] = {0, 0.25, 0.375, 0.75, 0.875};
    g_autoptr(PointSet) set = make_valid_set((PointSpec){.design = "custom",
                                                         .dimension = 1,
                                                         .units = 1,
                                                         .nodes = {{1, {5}}, nodes},
                                                         .draws = {{1, {1}}, (double[]){0.25}},
                                                         .tent = true});
    g_autofree double *u = draw_rows(set, 0, 0, 5);
    assert_memory_equal(u, ((double[]){0.5, 1 - 0x1p-53, 0.75, 0x1p-53, 0.25}), 5 * sizeof *u);
}

TEST(shift_preserves_custom_node_differences) {
    enum { N = 1300 };
    double nodes[N];
    for (size_t i = 0; i < N; i++)
        nodes[i] = fmod((double)(i * i) * G_SQRT2, 1);
    for (size_t n = 1024; n <= N; n += N - 1024) {
        g_autoptr(PointSet) set = make_valid_set((PointSpec){
            .design = "custom", .dimension = 1, .units = 2, .nodes = make_matrix(nodes, n, 1)});
        g_autofree double *u = draw_rows(set, 0, n, n);
        for (size_t i = 0; i < n; i++)
            assert_near(remainder(u[i] - u[0] - nodes[i], 1), 0, 0x1p-51);
    }
}

// A loop takes a coordinate per iteration, so the dimension can be in the millions.
TEST(independent_samples_need_no_memory_per_coordinate) {
    enum { COUNT = 20000, STRIDE = 200003 };
    const PointSpec small = {.dimension = 1, .units = 64};
    const PointSpec large = {.dimension = (size_t)COUNT * STRIDE, .units = 64};
    assert_int_equal(point_set_get_max_bytes(&large), point_set_get_max_bytes(&small));
    assert_int_equal(point_cursor_get_max_bytes(&large), point_cursor_get_max_bytes(&small));
    g_autoptr(PointSet) set = make_valid_set(large);
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    g_autofree double *values = g_new(double, COUNT);
    double sum = 0, lag_products = 0;
    for (uint32_t i = 0; i < COUNT; i++) {
        values[i] = draw_value(cursor, i * STRIDE, 17);
        sum += values[i] - 0.5;
        lag_products += i ? (values[i] - 0.5) * (values[i - 1] - 0.5) : 0;
    }
    assert_near(sum, 0, 4 * sqrt(COUNT / 12.0));
    assert_near(lag_products, 0, 4 * sqrt(COUNT) / 12);
    for (uint32_t i = COUNT; i-- > 0;)
        assert_near(draw_value(cursor, i * STRIDE, 17), values[i], 0);
}

// By docs/designs.md, a component beyond the table is its word of the lattice stream, made odd.
TEST(built_in_lattice_serves_millions_of_coordinates_in_bounded_memory) {
    const PhiloxKey key = philox_expand_key(0);
    static const uint32_t coordinates[] = {131071, 131072, 131073, 2999999};
    for (size_t i = 0; i < G_N_ELEMENTS(coordinates); i++) {
        uint64_t buffer[STRIP];
        uint64_t word = *kernels_get_active()->points->generate_words(
            (RandomStream){&key, 0, USE_LATTICE}, coordinates[i], 1, buffer);
        PointSpec spec = {.design = "lattice", .dimension = coordinates[i] + 1, .points = 4096};
        assert_lattice(spec, word | 1);
        assert_in_range(point_set_get_max_bytes(&spec), 1, 2 << 20);
    }
}

// Returns the squared worst-case error of the lattice in Korobov's space of smoothness 1, with the
// weights of the table's construction.
static double compute_lattice_error(const uint64_t *generator, size_t dimension, uint64_t points) {
    double sum = 0;
    for (uint64_t k = 0; k < points; k++) {
        double product = 1;
        for (size_t j = 0; j < dimension; j++) {
            double x = (double)(k * generator[j] % points) / (double)points;
            product *= 1 + 0.24 / (double)(j + 2) * 2 * G_PI * G_PI * (x * (x - 1) + 1.0 / 6);
        }
        sum += product - 1;
    }
    return sum / (double)points;
}

TEST(each_component_of_a_sized_generator_is_optimal_given_the_earlier_ones) {
    enum { DIMENSION = 12 };
    for (uint64_t points = 4; points <= 1024; points *= 2) {
        uint64_t generator[DIMENSION];
        for (size_t dimension = 2; dimension <= DIMENSION; dimension++) {
            memcpy(generator, lattice_find_sized_generator(points, dimension), sizeof generator);
            double error = compute_lattice_error(generator, dimension, points);
            for (uint64_t *last = &generator[dimension - 1], odd = 1; odd < points / 2; odd += 2) {
                *last = odd;
                assert_true(compute_lattice_error(generator, dimension, points) >
                            (1 - 1e-6) * error);
            }
        }
    }
    assert_non_null(lattice_find_sized_generator(1 << 24, 64));
    assert_null(lattice_find_sized_generator(1 << 25, 2));
    assert_null(lattice_find_sized_generator(1024, 65));
    assert_null(lattice_find_sized_generator(1000, 2));
}

TEST_MAIN(cmocka_unit_test(each_component_of_a_sized_generator_is_optimal_given_the_earlier_ones),
          cmocka_unit_test(built_in_lattice_serves_millions_of_coordinates_in_bounded_memory),
          cmocka_unit_test(independent_samples_need_no_memory_per_coordinate),
          cmocka_unit_test(sobol_matches_published_points),
          cmocka_unit_test(faure_matches_published_points),
          cmocka_unit_test(halton_points_are_radical_inverses),
          cmocka_unit_test(latin_hypercubes_have_the_variance_of_uniform_permutations),
          cmocka_unit_test(defaults_are_filled_in), cmocka_unit_test(a_model_may_have_no_inputs),
          cmocka_unit_test(lattices_of_any_size),
          cmocka_unit_test(built_in_lattice_has_lower_error_than_random),
          cmocka_unit_test(supplied_shifts_are_added_modulo_one),
          cmocka_unit_test(supplied_draws_are_clamped_only_at_0_and_1),
          cmocka_unit_test(tent_is_applied_after_shift),
          cmocka_unit_test(shift_preserves_custom_node_differences))
