// Owen's nested uniform scrambling: every prefix of a coordinate's digits has its own random
// permutation of the next digit.
#include "points/nested_binary.h"
#include "points/net.h"

enum {
    PERMUTATION_BATCH = 16,
    SMALL_BASE = 16, // below both limits, building a table costs more than it saves
    SMALL_NET = 128,
};

// In a base other than 2, applying a permutation to one digit costs as much as generating the whole
// permutation. So a cursor caches a table for as many leading digits as its capacity allows.
static unsigned count_table_digits(const PointSet *set, CoordinateNet net) {
    const PointSpec *spec = &set->info.spec;
    if (net.digits == 0 || (net.base < SMALL_BASE && spec->points < SMALL_NET))
        return 0;
    uint64_t entries = MAX_CACHE_BYTES / sizeof(uint32_t) / MAX(spec->dimension, 1);
    unsigned digits = 1;
    while (digits < net.digits && count_cells(net.base, digits + 1) <= entries)
        digits++;
    return digits;
}

// Builds the table in place, one digit at a time.
static void fill_table(const DigitTree *tree, uint64_t unit, uint32_t *table) {
    size_t base = tree->base;
    g_autofree uint32_t *permutations =
        g_new(uint32_t, MIN(tree->prefixes / base, PERMUTATION_BATCH) * base);
    table[0] = 0;
    for (size_t prefixes = 1; prefixes < tree->prefixes; prefixes *= base) {
        for (size_t first = 0; first < prefixes; first += PERMUTATION_BATCH) {
            size_t count = MIN(prefixes - first, PERMUTATION_BATCH);
            kernels_get_active()->points->generate_permutations(
                tree, unit * tree->points + prefixes + first, count, permutations);
            for (size_t i = 0; i < count; i++) {
                uint32_t *children = table + first + i, first_cell = *children * (uint32_t)base;
                for (uint32_t image = 0; image < base; image++)
                    children[permutations[i * base + image] * prefixes] = first_cell + image;
            }
        }
    }
}

// Writes each row's unscrambled digits as a number, with the first digit least significant.
static void write_original_digits(CoordinateNet net, uint64_t first_point, size_t count,
                                  double *out) {
    size_t digits = net.digits;
    double reversed[MAX_NET_DIGITS * MAX_NET_DIGITS];
    for (size_t row = 0; row < digits; row++)
        for (size_t column = 0; column < digits; column++)
            reversed[row * digits + column] = net.matrix[(digits - 1 - row) * digits + column];
    DigitMap map = {(double)net.base, net.digits, net.digits, reversed, nullptr};
    kernels_get_active()->points->map_digits(&map, first_point, count, 1, out);
}

// The rows may span units only if the points fill the cells and there is no table.
static void draw_any_base(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                          double *out) {
    const PointSet *set = cursor->set;
    CoordinateNet net = net_get_coordinate(set, coordinate);
    uint64_t unit = first / set->info.spec.points, first_point = first % set->info.spec.points;
    DigitTree tree = {.stream = get_stream(set, coordinate, USE_TREE),
                      .base = net.base,
                      .points = net.cell_count,
                      .prefixes = count_cells(net.base, count_table_digits(set, net))};
    if (tree.prefixes > 1) {
        bool is_cached;
        uint32_t *table = cursor_get_cache_entry(cursor, coordinate, unit, &is_cached);
        if (!is_cached)
            fill_table(&tree, unit, table);
        tree.scrambled = table;
    }
    write_original_digits(net, first_point, count, out);
    kernels_get_active()->points->scramble_digits(&tree, unit * net.cell_count + first_point, count,
                                                  out);
    // No two points share a cell, so all their later digits are independent.
    jitter_cells(set, coordinate, first, count, net.cell_count, out);
}

// Returns the size of the table of `net`; 0 if it has none.
static size_t count_table_bytes(const PointSet *set, CoordinateNet net) {
    unsigned table_digits = count_table_digits(set, net);
    return table_digits ? count_cells(net.base, table_digits) * sizeof(uint32_t) : 0;
}

static double estimate_nanoseconds(const PointSet *set, CoordinateNet net) {
    const PointSpec *spec = &set->info.spec;
    double base = (double)net.base;
    double nanoseconds = set->node_nanoseconds + 0.5 +
                         (net.digits - count_table_digits(set, net)) * (1.5 + base / 6);
    size_t table_bytes = count_table_bytes(set, net);
    if (table_bytes == 0)
        return nanoseconds;
    double entries_per_point = (double)table_bytes / sizeof(uint32_t) / (double)spec->points;
    bool exceeds_cache = table_bytes * spec->dimension > MAX_CACHE_BYTES;
    return nanoseconds + 2 * MAX(entries_per_point, 1) +
           (exceeds_cache ? 3 * base / BLOCK_POINTS : 0);
}

static PointSampler make_sampler(const PointSet *set) {
    if (set->base == 2)
        return make_nested_binary_sampler(set);
    PointSampler sampler = {};
    size_t base_count = net_count_bases(set);
    for (uint32_t coordinate = 0; coordinate < base_count; coordinate++) {
        CoordinateNet net = net_get_coordinate(set, coordinate);
        sampler.cache_entry_bytes = MAX(sampler.cache_entry_bytes, count_table_bytes(set, net));
        sampler.nanoseconds += estimate_nanoseconds(set, net) / (double)base_count;
    }
    if (sampler.cache_entry_bytes || set->nets)
        sampler.draw_unit_rows = draw_any_base;
    else
        sampler.draw_rows = draw_any_base;
    return sampler;
}

const Randomization nested_randomization = {
    .name = "nested", .applies_to = point_set_has_digits, .make_sampler = make_sampler};
