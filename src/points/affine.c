// Samplers for the digital shift and the linear scramble, specialised by base and net size.
#include "points/affine.h"

#include <string.h>

#include "points/net.h"

// Except in a base-2 net, L has rows for the digits that fit in this many bits.
enum { SCRAMBLED_BITS = 44 };

static RandomStream get_affine_stream(const PointSet *set, uint32_t coordinate) {
    return get_stream(set, coordinate,
                      set->sampler.scrambled ? USE_LINEAR_SCRAMBLES : USE_DIGITAL_SHIFTS);
}

// In base 2, a unit uses one word for e, then one for each column of L.
static size_t count_unit_words(const PointSet *set) {
    return set->sampler.scrambled ? set->digits + 1 : 1;
}

static const uint64_t *generate_unit_words(const PointSet *set, uint32_t coordinate,
                                           StripRange rows, uint64_t *buffer) {
    uint64_t first = rows.first >> set->digits, last = (rows.first + rows.count - 1) >> set->digits;
    return kernels_get_active()->points->generate_words(
        get_affine_stream(set, coordinate), first * count_unit_words(set),
        (last - first + 1) * count_unit_words(set), buffer);
}

static void draw_small_binary(PointCursor *cursor, uint32_t coordinate, StripRange rows,
                              double *out) {
    const PointSet *set = cursor->set;
    BLOCK_ARRAY(uint64_t, buffer);
    kernels_get_active()->points->randomize_small_nets(
        net_get_binary(set, coordinate), generate_unit_words(set, coordinate, rows, buffer),
        set->sampler.scrambled, rows.count, out);
}

// A map is e, and then the columns of L times the generating matrix, all as fractions.
static void make_binary_map(BinaryNet net, const uint64_t *words, bool scrambled, uint64_t *map) {
    map[0] = words[0];
    kernels_get_active()->points->multiply_binary_columns(net, scrambled ? words + 1 : nullptr,
                                                          map + 1);
}

// For nets smaller than a block, but large enough to amortise building one map per net.
static void draw_medium_binary(PointCursor *cursor, uint32_t coordinate, StripRange rows,
                               double *out) {
    const PointSet *set = cursor->set;
    uint64_t buffer[STRIP], map[1 + BLOCK_DIGITS] = {};
    const uint64_t *words = generate_unit_words(set, coordinate, rows, buffer);
    for (; rows.count > 0; words += count_unit_words(set)) {
        StripRange part = take_unit_rows(set, &rows);
        make_binary_map(net_get_binary(set, coordinate), words, set->sampler.scrambled, map);
        kernels_get_active()->points->span_binary_columns(map + 1, map[0], 0x1p-53, part, out);
        out += part.count;
    }
}

static void draw_large_binary(PointCursor *cursor, uint32_t coordinate, StripRange rows,
                              double *out) {
    const PointSet *set = cursor->set;
    bool is_cached;
    uint64_t *map =
        cursor_get_cache_entry(cursor, coordinate, rows.first >> set->digits, &is_cached);
    if (!is_cached) {
        uint64_t buffer[STRIP];
        make_binary_map(net_get_binary(set, coordinate),
                        generate_unit_words(set, coordinate, rows, buffer), set->sampler.scrambled,
                        map);
    }
    kernels_get_active()->points->span_binary_columns(map + 1, map[0], 0x1p-53,
                                                      take_unit_rows(set, &rows), out);
}

typedef struct {
    unsigned varying_digits;
    double cell_offset; // e's digits after the varying ones, as a number in (0, 1)
    double cells;       // base^varying_digits
    double entries[];   // e's varying digits, then L times the generating matrix, row-major
} PrimeMap;

static double uniform_to_digit(double uniform, uint64_t choices) {
    return (double)(int64_t)((uniform - 0x1p-53) * (double)choices);
}

// Returns the number of leading digits that differ between the points of `net`.
static unsigned count_varying_digits(CoordinateNet net, bool scrambled) {
    return scrambled && net.digits > 0
               ? MAX(count_digits_in_bits(net.base, SCRAMBLED_BITS), net.digits)
               : net.digits;
}

// Multiplies the matrix of `net` by the L whose row-major entries are derived from `uniforms`.
static void scramble_matrix(CoordinateNet net, const double *uniforms, size_t outputs,
                            double *product) {
    size_t digits = net.digits;
    memset(product, 0, outputs * digits * sizeof *product);
    for (size_t row = 0; row < outputs; row++) {
        for (size_t k = 0; k < digits && k <= row; k++) {
            double uniform = uniforms[row * digits + k];
            double entry = k == row ? 1 + uniform_to_digit(uniform, net.base - 1)
                                    : uniform_to_digit(uniform, net.base);
            // The kernel reduces modulo the base, and these sums stay far below its bound.
            for (size_t column = k; column < digits; column++)
                product[row * digits + column] += entry * net.matrix[k * digits + column];
        }
    }
}

static void make_prime_map(const PointSet *set, uint32_t coordinate, uint64_t unit, PrimeMap *map) {
    CoordinateNet net = net_get_coordinate(set, coordinate);
    bool scrambled = set->sampler.scrambled;
    map->varying_digits = count_varying_digits(net, scrambled);
    size_t outputs = map->varying_digits, entry_count = outputs * net.digits;
    size_t words_per_unit = 1 + outputs + (scrambled ? entry_count : 0);
    double buffer[SCRAMBLED_BITS * (MAX_NET_DIGITS + 1) + STRIP];
    const double *uniforms = kernels_get_active()->points->generate_uniforms(
        get_affine_stream(set, coordinate), unit * words_per_unit, words_per_unit, buffer);
    map->cell_offset = *uniforms++;
    map->cells = (double)count_cells(net.base, map->varying_digits);
    for (size_t row = 0; row < outputs; row++)
        map->entries[row] = uniform_to_digit(*uniforms++, net.base);
    if (scrambled)
        scramble_matrix(net, uniforms, outputs, map->entries + outputs);
    else
        memcpy(map->entries + outputs, net.matrix, entry_count * sizeof *net.matrix);
}

static void draw_any_base(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                          double *out) {
    const PointSet *set = cursor->set;
    uint64_t points = set->info.spec.points;
    bool is_cached;
    PrimeMap *map = cursor_get_cache_entry(cursor, coordinate, first / points, &is_cached);
    if (!is_cached)
        make_prime_map(set, coordinate, first / points, map);
    CoordinateNet net = net_get_coordinate(set, coordinate);
    DigitMap digits = {(double)net.base, net.digits, map->varying_digits,
                       map->entries + map->varying_digits, map->entries};
    kernels_get_active()->points->map_digits(&digits, first % points, count, 1, out);
    BLOCK_ARRAY(double, offsets);
    for (size_t row = 0; row < count + MAX_VECTOR_LANES; row++)
        offsets[row] = map->cell_offset;
    kernels_get_active()->points->convert_cells_to_points(out, offsets, count, map->cells);
}

static PointSampler make_any_base_sampler(const PointSet *set, bool scrambled) {
    PointSampler sampler = {.draw_unit_rows = draw_any_base,
                            .scrambled = scrambled,
                            .nanoseconds = (scrambled ? 200 : 60) / (double)set->info.spec.points};
    size_t base_count = net_count_bases(set);
    for (uint32_t coordinate = 0; coordinate < base_count; coordinate++) {
        CoordinateNet net = net_get_coordinate(set, coordinate);
        unsigned outputs = count_varying_digits(net, scrambled);
        size_t map_bytes = sizeof(PrimeMap) + sizeof(double) * outputs * (1 + net.digits);
        sampler.cache_entry_bytes = MAX(sampler.cache_entry_bytes, map_bytes);
        sampler.nanoseconds +=
            estimate_digit_map_nanoseconds(net.digits, outputs) / (double)base_count;
    }
    return sampler;
}

PointSampler make_affine_sampler(const PointSet *set, bool scrambled) {
    if (set->base != 2)
        return make_any_base_sampler(set, scrambled);
    PointSampler sampler = {.scrambled = scrambled};
    if (set->digits <= STRIP_DIGITS) {
        sampler.draw_strips = draw_small_binary;
        sampler.nanoseconds = 0.2;
    } else if (set->digits < BLOCK_DIGITS) {
        sampler.draw_strips = draw_medium_binary;
        sampler.nanoseconds = 0.15;
    } else {
        sampler.draw_strips = draw_large_binary;
        sampler.cache_entry_bytes = (set->digits + MAX_VECTOR_LANES) * sizeof(uint64_t);
        sampler.nanoseconds = 0.05;
    }
    return sampler;
}
