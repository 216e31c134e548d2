// Tests nested scrambling against a recursive reference tree that reads the same random words.
#include "point_helpers.h"
#include "points/net.h"

static uint64_t get_word(RandomStream stream, uint64_t index) {
    uint64_t buffer[STRIP];
    return *kernels_get_active()->points->generate_words(stream, index, 1, buffer);
}

static uint64_t flip_digit(RandomStream stream, uint64_t node, uint64_t digit) {
    uint64_t bit = node % 2 * 32 + node % 512 / 16;
    return digit ^ (get_word(stream, node / 512 * 8 + node % 16 / 2) >> bit & 1);
}

// Generates the node's whole permutation with SFC64, and returns the index of `digit` in it.
static uint64_t permute_digit(RandomStream stream, uint64_t node, uint64_t base, uint64_t digit) {
    uint64_t a = get_word(stream, 4 * node), b = get_word(stream, 4 * node + 1);
    uint64_t c = get_word(stream, 4 * node + 2);
    g_autofree uint64_t *permutation = g_new0(uint64_t, base);
    for (uint64_t step = 1; step < base; step++) {
        uint64_t word = a + b + step - 1;
        a = b ^ b >> 11;
        b = 9 * c;
        c = (c << 24 | c >> 40) + word;
        size_t swap_index = (size_t)(ldexp((double)(word << 12 >> 12), -52) * (double)(step + 1));
        permutation[step] = permutation[swap_index];
        permutation[swap_index] = step;
    }
    uint64_t index = 0;
    while (permutation[index] != digit)
        index++;
    return index;
}

typedef struct {
    RandomStream stream;
    uint64_t base, points, unit;
} ReferenceTree;

// Scrambles `cell` within the subtree under `prefix`, which is one of `prefixes` at its depth.
static uint64_t scramble_cell(ReferenceTree tree, uint64_t prefix, uint64_t prefixes,
                              uint64_t cell) {
    if (prefixes == tree.points)
        return 0;
    uint64_t subtree_cells = tree.points / prefixes / tree.base, digit = cell / subtree_cells;
    uint64_t node = tree.unit * tree.points + prefixes + prefix;
    uint64_t image = tree.base == 2 ? flip_digit(tree.stream, node, digit)
                                    : permute_digit(tree.stream, node, tree.base, digit);
    return image * subtree_cells + scramble_cell(tree, prefix + digit * prefixes,
                                                 prefixes * tree.base, cell % subtree_cells);
}

static void check_against_tree(PointSpec spec, uint32_t coordinate, uint64_t unit, uint64_t first) {
    size_t count = MIN(spec.points - first, 700);
    spec.seed = spec.points + coordinate;
    spec.units = unit + 1;
    g_autoptr(PointSet) set = make_valid_set(spec);
    g_autofree double *nodes = draw_nodes(spec, coordinate, first, count);
    g_autofree double *actual = draw_rows(set, coordinate, unit * spec.points + first, count);
    ReferenceTree tree = {get_stream(set, coordinate, USE_TREE), set->base, spec.points, unit};
    for (size_t i = 0; i < count; i++)
        assert_int_equal(
            get_cell_index(actual[i], spec.points),
            scramble_cell(tree, 0, 1, (uint64_t)llround(nodes[i] * (double)spec.points)));
}

TEST(sobol_matches_reference_at_every_size) {
    for (unsigned digits = 0; digits <= 32; digits++) {
        PointSpec spec = {.design = "sobol", .dimension = 50, .points = POWER_OF_TWO(digits)};
        check_against_tree(spec, digits % 3, 0, 0);
        check_against_tree(spec, 49 - digits, 1001, spec.points / 7 * 5);
        for (uint64_t unit = 1; unit < BLOCK_POINTS / spec.points; unit++)
            check_against_tree(spec, 7, unit, 0);
    }
}

TEST(sobol_matches_reference_at_large_row_indexes) {
    PointSpec spec = {.design = "sobol", .dimension = 21201, .points = POWER_OF_TWO(32)};
    check_against_tree(spec, 3, 1, POWER_OF_TWO(30) - 100);
    check_against_tree(spec, 1000, 1 << 20, POWER_OF_TWO(31) - 100);
    check_against_tree(spec, 21200, 2, spec.points - 600);
}

// A cursor caches the whole tree in low dimension, its top levels in higher dimension, and nothing
// in the highest. The points do not depend on the cache or on the order of requests.
TEST(cursor_cache_does_not_change_points) {
    static const size_t dimensions[] = {2, 30, 300, 3000};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned digits = 0; digits <= 24; digits++) {
        PointSpec spec = {.design = "sobol", .points = POWER_OF_TWO(digits), .units = 1 << 20};
        spec.dimension = dimensions[G_N_ELEMENTS(dimensions) - 1];
        g_autoptr(PointSet) uncached = make_valid_set(spec);
        assert_int_equal(uncached->sampler.cache_entry_bytes, 0);
        for (size_t i = 0; i + 1 < G_N_ELEMENTS(dimensions); i++) {
            spec.dimension = dimensions[i];
            g_autoptr(PointSet) set = make_valid_set(spec);
            g_autoptr(PointCursor) cursor = point_cursor_new(set);
            for (int call = 0; call < 20; call++) {
                uint64_t first = g_rand_int(random) % (3 * MAX(spec.points, 8 * BLOCK_POINTS));
                alignas(BLOCK_ALIGNMENT) double actual[BLOCK_POINTS];
                points_draw(cursor, call % 2, first, BLOCK_POINTS, actual);
                g_autofree double *expected = draw_rows(uncached, call % 2, first, BLOCK_POINTS);
                assert_memory_equal(actual, expected, sizeof actual);
            }
        }
    }
}

// Each of a point's 52 digits is uniform, and uncorrelated with the others.
TEST(digits_are_uniform_and_uncorrelated) {
    enum { ROWS = 1 << 14 };
    static const unsigned sizes[] = {0, 5, 10, 20, 23};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        PointSpec spec = {.design = "sobol", .dimension = 2, .points = POWER_OF_TWO(sizes[i])};
        spec.units = ROWS;
        g_autoptr(PointSet) set = make_valid_set(spec);
        g_autofree double *u = draw_rows(set, 1, 0, ROWS);
        int unequal[FRACTION_DIGITS + 1][FRACTION_DIGITS] = {};
        for (size_t row = 0; row < ROWS; row++) {
            uint64_t cell = get_cell_index(u[row], POWER_OF_TWO(FRACTION_DIGITS));
            for (size_t j = 0; j <= FRACTION_DIGITS; j++) // the last is always 0
                for (size_t k = 0; k < j; k++)
                    unequal[j][k] += (int)((cell >> j ^ cell >> k) & 1);
        }
        for (size_t j = 0; j <= FRACTION_DIGITS; j++)
            for (size_t k = 0; k < j; k++)
                assert_near(unequal[j][k], ROWS / 2.0, 5 * sqrt(ROWS) / 2);
    }
}

// With every digit in a cursor's table, with some, and with none.
TEST(faure_matches_reference_in_several_bases) {
    static const struct {
        size_t dimension;
        unsigned digits;
    } nets[] = {{2, 11}, {3, 1}, {3, 4}, {3, 7}, {3, 20}, {5, 3}, {7, 4}, {31, 6}, {257, 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(nets); i++) {
        size_t base = nets[i].dimension;
        PointSpec spec = {
            .design = "faure", .dimension = base, .points = count_cells(base, nets[i].digits)};
        check_against_tree(spec, 0, 0, 0);
        check_against_tree(spec, (uint32_t)base - 1, 77, spec.points / 7 * 5);
    }
}

// The variance of a net's mean of u, times 12 n^3.
static double compute_scaled_variance(PointSpec spec) {
    size_t n = spec.points;
    g_autoptr(PointSet) set = make_valid_set(spec);
    g_autofree double *u = draw_rows(set, 1, 0, n * spec.units);
    double squares = 0;
    for (size_t unit = 0; unit < spec.units; unit++) {
        double deviation = 0;
        for (size_t i = 0; i < n; i++)
            deviation += u[unit * n + i] - 0.5;
        squares += deviation * deviation;
    }
    return 12 * (double)n * squares / (double)spec.units;
}

// This holds only if the points' offsets within their cells are uniform and uncorrelated.
TEST(the_mean_of_u_has_its_known_variance) {
    static const uint64_t nets[][2] = {{2, 1}, {2, 8}, {2, 256}, {2, 1024}, {3, 27}, {5, 125}};
    for (size_t i = 0; i < G_N_ELEMENTS(nets); i++) {
        PointSpec spec = {.design = "faure", .dimension = 2, .units = 5000};
        spec.base = nets[i][0];
        spec.points = nets[i][1];
        assert_near(compute_scaled_variance(spec), 1, 5 * sqrt(2.0 / 5000));
    }
}

// A linear scramble generates only 20 of the 120 permutations of five digits.
TEST(every_permutation_of_a_digit_is_equally_likely) {
    enum { BASE = 5, PERMUTATION_COUNT = 120, EXPECTED_COUNT = 100, CODES = 3125 };
    PointSpec spec = {.design = "faure",
                      .dimension = BASE,
                      .points = BASE,
                      .units = PERMUTATION_COUNT * EXPECTED_COUNT};
    g_autoptr(PointSet) set = make_valid_set(spec);
    g_autofree double *u = draw_rows(set, 2, 0, BASE * spec.units);
    double counts[CODES] = {}, statistic = 0;
    for (size_t unit = 0; unit < spec.units; unit++) {
        size_t code = 0;
        for (size_t i = 0; i < BASE; i++)
            code = code * BASE + get_cell_index(u[unit * BASE + i], BASE);
        counts[code]++;
    }
    for (size_t code = 0; code < CODES; code++)
        statistic += counts[code] * counts[code] / EXPECTED_COUNT;
    assert_near(statistic - PERMUTATION_COUNT * EXPECTED_COUNT, PERMUTATION_COUNT - 1,
                4 * sqrt(2 * (PERMUTATION_COUNT - 1)));
}

TEST_MAIN(cmocka_unit_test(sobol_matches_reference_at_every_size),
          cmocka_unit_test(sobol_matches_reference_at_large_row_indexes),
          cmocka_unit_test(cursor_cache_does_not_change_points),
          cmocka_unit_test(digits_are_uniform_and_uncorrelated),
          cmocka_unit_test(faure_matches_reference_in_several_bases),
          cmocka_unit_test(the_mean_of_u_has_its_known_variance),
          cmocka_unit_test(every_permutation_of_a_digit_is_equally_likely))
