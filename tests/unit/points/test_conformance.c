// The properties that every design must have under every randomization. A registered design without
// an example here fails.
#include "constant_kernels.h"
#include "point_helpers.h"
#include "points/net.h"

enum {
    UNIT_COUNT = 800,
    GRID_SIZE = 4,
    MAX_BOX_CHECK_POINTS = 1 << 17,
    WINDOW_ROWS = 3 * BLOCK_POINTS
};

static const uint64_t GENERATOR[] = {1, 377, UINT64_MAX};
static const double NODES[] = {0, 1, 0.5, 1, 0, 0.1, 0x1p-60, 1 - 0x1p-53, 1.0 / 3};

// The sizes bracket each threshold between code paths: a vector, a strip, a block, 2^16 and the
// limit.
static const struct {
    PointSpec spec;
    uint64_t sizes[16];
} EXAMPLES[] = {
    {{.design = "sobol", .dimension = 40},
     {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 1 << 16, 1 << 17, POWER_OF_TWO(32)}},
    {{.design = "faure", .dimension = 2}, {1, 8, 2048}},
    {{.design = "faure", .dimension = 3}, {1, 3, 81, 243, 2187}},
    {{.design = "faure", .dimension = 4, .base = 17}, {17, 4913}},
    {{.design = "faure", .dimension = 3000}, {3001}}, // exceeds the cursor's cache
    {{.design = "lattice", .dimension = 10000}, {1, 2, 8, 64, 256, 512, 4096}},
    {{.design = "lattice", .dimension = 3}, {POWER_OF_TWO(32)}},
    {{.design = "lattice", .dimension = 3, .generator = GENERATOR, .generator_length = 3},
     {3, 24, 511, 610, 1024, POWER_OF_TWO(32) - 5}},
    {{.design = "halton", .dimension = 5}, {1, 7, 100, 1024, 1331, 3000}},
    {{.design = "halton", .dimension = 200}, {50}}, // bases above n
    {{.design = "latin_hypercube", .dimension = 4}, {1, 2, 5, 100, 1000, POWER_OF_TWO(32)}},
    {{.design = "custom", .dimension = 3, .nodes = {{2, {3, 3}}, NODES}}, {3}},
};

typedef void PropertyCheck(PointSpec spec);

static void run_check(PropertyCheck *check, PointSpec spec) {
    static uint64_t seed;
    spec.seed = ++seed;
    spec.units = UNIT_COUNT;
    check(spec);
}

static void check_design(const Design *design, PropertyCheck *check) {
    size_t checked_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(EXAMPLES); i++) {
        PointSpec spec = EXAMPLES[i].spec;
        if (!g_str_equal(spec.design, design->name))
            continue;
        for (const uint64_t *size = EXAMPLES[i].sizes; *size; size++) {
            spec.points = *size;
            spec.randomization = nullptr;
            g_autoptr(PointSet) default_set = make_valid_set(spec);
            for (const Randomization *const *randomization = randomizations; *randomization;
                 randomization++) {
                if (!(*randomization)->applies_to(default_set))
                    continue;
                spec.randomization = (*randomization)->name;
                run_check(check, spec);
                spec.tent = true;
                if (*randomization == &shift_randomization)
                    run_check(check, spec);
                spec.tent = false;
                checked_count++;
            }
        }
    }
    if (checked_count == 0)
        fail_msg("the %s design has no example", design->name);
}

static void check_all_designs(PropertyCheck *check) {
    run_check(check, (PointSpec){.dimension = 5, .points = 1});
    for (const Design *const *design = designs; *design; design++)
        check_design(*design, check);
}

static void assert_property(bool is_satisfied, const PointSpec *spec, const char *property_name) {
    if (!is_satisfied)
        fail_msg("%s, %s, n = %" G_GUINT64_FORMAT ", %zu dimensions, %s: violates \"%s\"",
                 spec->design ? spec->design : "iid", spec->design ? spec->randomization : "",
                 spec->points, spec->dimension, kernels_get_active()->name, property_name);
}

static uint32_t get_last_coordinate(const PointSpec *spec) {
    return (uint32_t)spec->dimension - 1;
}

// Pearson's chi-squared test on a grid. With 15 degrees of freedom, P(statistic > 60) is 2.5e-7.
static bool is_jointly_uniform(const double *x, const double *y, size_t count) {
    double counts[GRID_SIZE * GRID_SIZE] = {}, expected = (double)count / (GRID_SIZE * GRID_SIZE),
                              statistic = 0;
    for (size_t i = 0; i < count; i++)
        counts[get_cell_index(x[i], GRID_SIZE) * GRID_SIZE + get_cell_index(y[i], GRID_SIZE)]++;
    for (size_t cell = 0; cell < G_N_ELEMENTS(counts); cell++)
        statistic += (counts[cell] - expected) * (counts[cell] - expected) / expected;
    return statistic < 60;
}

static double *draw_across_units(PointSpec spec, uint32_t coordinate, uint64_t point) {
    g_autoptr(PointSet) set = make_valid_set(spec);
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    double *values = g_new(double, UNIT_COUNT);
    for (size_t unit = 0; unit < UNIT_COUNT; unit++)
        values[unit] = draw_value(cursor, coordinate, unit * spec.points + point);
    return values;
}

static void check_margins(PointSpec spec) {
    for (int end = 0; end < 2; end++) {
        g_autofree double *u =
            draw_across_units(spec, end * get_last_coordinate(&spec), end * (spec.points - 1));
        // The leading digits are uniform, and so are later ones given those.
        static const int LATER_DIGITS[] = {2, 9, 16, 31, 46};
        for (size_t k = 0; k < G_N_ELEMENTS(LATER_DIGITS); k++) {
            double later[UNIT_COUNT];
            for (size_t unit = 0; unit < UNIT_COUNT; unit++)
                later[unit] = fmod(ldexp(u[unit], LATER_DIGITS[k]), 1);
            assert_property(is_jointly_uniform(u, later, UNIT_COUNT), &spec, "uniform margins");
        }
    }
}

TEST(every_point_is_uniform) {
    check_all_designs(check_margins);
}

static void check_independence(PointSpec spec) {
    uint64_t point = spec.points / 2;
    PointSpec next_seed = spec, pilot = spec;
    next_seed.seed++;
    pilot.purpose = 1;
    g_autofree double *u = draw_across_units(spec, 0, point);
    g_autofree double *next_coordinate = draw_across_units(spec, 1, point);
    g_autofree double *reseeded = draw_across_units(next_seed, 0, point);
    g_autofree double *pilot_values = draw_across_units(pilot, 0, point);
    static const size_t LAGS[] = {1, 2, 8, 16, 64};
    for (size_t k = 0; k < G_N_ELEMENTS(LAGS); k++)
        assert_property(is_jointly_uniform(u, u + LAGS[k], UNIT_COUNT - LAGS[k]), &spec,
                        "independent units");
    assert_property(is_jointly_uniform(u, next_coordinate, UNIT_COUNT), &spec,
                    "independent coordinates");
    assert_property(is_jointly_uniform(u, reseeded, UNIT_COUNT), &spec, "independent seeds");
    assert_property(is_jointly_uniform(u, pilot_values, UNIT_COUNT), &spec, "independent purposes");
}

TEST(units_coordinates_seeds_and_purposes_are_independent) {
    check_all_designs(check_independence);
}

// Returns whether each box of the grid with `parts` divisions along three axes holds one point.
static bool has_one_point_per_box(double *const axes[3], const uint64_t parts[3], size_t points) {
    g_autofree bool *is_occupied = g_new0(bool, points);
    for (size_t i = 0; i < points; i++) {
        uint64_t box = 0;
        for (size_t axis = 0; axis < 3; axis++)
            box = box * parts[axis] + get_cell_index(axes[axis][i], parts[axis]);
        if (is_occupied[box])
            return false;
        is_occupied[box] = true;
    }
    return true;
}

// Every cell of a partition has floor(n / cells) or ceil(n / cells) points. The partitions are the
// n cells of a Latin hypercube, and the grids with sides 2^i and p^j of Halton points.
static void check_cell_counts(const PointSet *set) {
    const PointSpec *spec = &set->info.spec;
    uint64_t n = spec->points;
    g_autofree double *x = draw_rows(set, 0, 5 * n, n);
    g_autofree double *z = draw_rows(set, get_last_coordinate(spec), 5 * n, n);
    uint64_t z_base = set->nets ? set->nets[get_last_coordinate(spec)].base : MAX(n, 2);
    for (uint64_t x_parts = 1; x_parts <= (set->nets ? n : 1); x_parts *= 2) {
        for (uint64_t z_parts = 1; x_parts * z_parts < n * z_base; z_parts *= z_base) {
            uint64_t cell_count = x_parts * z_parts;
            g_autofree uint64_t *counts = g_new0(uint64_t, cell_count);
            for (size_t i = 0; i < n; i++)
                counts[get_cell_index(x[i], x_parts) * z_parts + get_cell_index(z[i], z_parts)]++;
            for (size_t cell = 0; cell < cell_count; cell++)
                assert_property(counts[cell] - n / cell_count <= (n % cell_count != 0), spec,
                                "cell counts");
        }
    }
}

// A Faure net is a (0, m, s)-net. So are Sobol's first two coordinates, and any one of them.
static void check_boxes(PointSpec spec) {
    g_autoptr(PointSet) set = make_valid_set(spec);
    uint64_t n = spec.points, base = set->base;
    if (!set->info.is_stratified || n > MAX_BOX_CHECK_POINTS)
        return;
    if (!base) {
        check_cell_counts(set);
        return;
    }
    g_autofree double *x = draw_rows(set, 0, 5 * n, n);
    g_autofree double *y = draw_rows(set, 1, 5 * n, n);
    g_autofree double *z = draw_rows(set, get_last_coordinate(&spec), 5 * n, n);
    for (uint64_t z_parts = 1; z_parts <= n; z_parts *= base) {
        for (uint64_t x_parts = 1; x_parts * z_parts <= n; x_parts *= base) {
            if (z_parts == 1 || z_parts == n || base > 2)
                assert_property(
                    has_one_point_per_box((double *[]){x, y, z},
                                          (uint64_t[]){x_parts, n / x_parts / z_parts, z_parts}, n),
                    &spec, "box counts");
        }
    }
}

TEST(randomization_preserves_box_counts) {
    check_all_designs(check_boxes);
}

static void check_open_interval(PointSpec spec) {
    g_autoptr(PointSet) set = make_valid_set(spec);
    size_t count = MIN(WINDOW_ROWS, spec.points * UNIT_COUNT);
    const uint64_t starts[] = {0, POWER_OF_TWO(30) - 7, POWER_OF_TWO(31) - 7,
                               spec.points * UNIT_COUNT - count};
    for (size_t k = 0; k < G_N_ELEMENTS(starts); k++) {
        if (starts[k] + count > spec.points * UNIT_COUNT)
            continue;
        g_autofree double *u = draw_rows(set, k % 2 * get_last_coordinate(&spec), starts[k], count);
        for (size_t i = 0; i < count; i++) {
            assert_property(u[i] > 0 && u[i] < 1, &spec, "inside (0, 1)");
            assert_property(1 - (1 - u[i]) == u[i], &spec, "1 - u is exact");
            assert_property(spec.tent || (uint64_t)(u[i] * 0x1p53) % 2, &spec,
                            "an odd multiple of 2^-53");
        }
    }
}

TEST(coordinates_are_in_the_open_unit_interval) {
    check_all_designs(check_open_interval);
}

TEST(properties_hold_for_all_zero_and_all_one_words) {
    const Kernels *original_kernels = kernels_get_active();
    static const Kernels constant_kernels = {.name = "constant", .points = &point_kernels_constant};
    kernels_select(&constant_kernels);
    for (int ones = 0; ones < 2; ones++) {
        constant_word = ones ? UINT64_MAX : 0;
        g_autoptr(PointSet) samples = make_valid_set((PointSpec){.dimension = 1, .units = 1});
        g_autofree double *extreme = draw_rows(samples, 0, 0, 1);
        assert_near(*extreme, ones ? 1 - 0x1p-53 : 0x1p-53, 0);
        check_all_designs(check_open_interval);
        check_all_designs(check_boxes);
    }
    kernels_select(original_kernels);
}

// Draws random row ranges with one cursor, from a set with more units, on each kernel set.
static void check_purity(PointSpec spec) {
    const Kernels *original_kernels = kernels_get_active();
    const Kernels *const *sets = kernels_get_available();
    size_t count = MIN(WINDOW_ROWS, spec.points * UNIT_COUNT);
    uint64_t start =
        spec.points > WINDOW_ROWS ? spec.points / BLOCK_POINTS * BLOCK_POINTS - BLOCK_POINTS : 0;
    uint32_t coordinate = get_last_coordinate(&spec);
    g_autoptr(PointSet) set = make_valid_set(spec);
    g_autofree double *expected = draw_rows(set, coordinate, start, count);
    g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)spec.seed);
    spec.units *= 3;
    for (; *sets; sets++) {
        kernels_select(*sets);
        g_autoptr(PointSet) larger = make_valid_set(spec);
        g_autoptr(PointCursor) cursor = point_cursor_new(larger);
        g_autofree double *all_rows = draw_rows(larger, coordinate, start, count);
        assert_property(memcmp(all_rows, expected, count * sizeof *all_rows) == 0, &spec,
                        "the same bits");
        for (int trial = 0; trial < 24; trial++) {
            size_t first = g_rand_int(random) % count & (trial % 2 ? -STRIP : -1);
            size_t rows = 1 + g_rand_int(random) % MIN(BLOCK_POINTS, count - first);
            alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
            points_draw(cursor, coordinate - trial % 3 / 2, start, rows, block);
            points_draw(cursor, coordinate, start + first, rows, block);
            assert_property(memcmp(block, expected + first, rows * sizeof *block) == 0, &spec,
                            "any range gives the same bits");
        }
    }
    kernels_select(original_kernels);
}

TEST(rows_depend_on_neither_kernel_set_nor_range) {
    check_all_designs(check_purity);
}

static void check_fewer_dimensions(PointSpec spec) {
    if (spec.nodes.values)
        return;
    g_autoptr(PointSet) set = make_valid_set(spec);
    spec = set->info.spec;
    spec.dimension = 2;
    g_autoptr(PointSet) low_dimension_set = make_valid_set(spec);
    g_autofree double *expected = draw_rows(set, 1, 0, UNIT_COUNT);
    g_autofree double *actual = draw_rows(low_dimension_set, 1, 0, UNIT_COUNT);
    assert_property(memcmp(actual, expected, UNIT_COUNT * sizeof *actual) == 0, &spec,
                    "any dimension");
}

TEST(a_coordinate_does_not_depend_on_the_dimension) {
    check_all_designs(check_fewer_dimensions);
}

TEST_MAIN(cmocka_unit_test(every_point_is_uniform),
          cmocka_unit_test(units_coordinates_seeds_and_purposes_are_independent),
          cmocka_unit_test(randomization_preserves_box_counts),
          cmocka_unit_test(coordinates_are_in_the_open_unit_interval),
          cmocka_unit_test(rows_depend_on_neither_kernel_set_nor_range),
          cmocka_unit_test(a_coordinate_does_not_depend_on_the_dimension),
          cmocka_unit_test(properties_hold_for_all_zero_and_all_one_words))
