// Rank-1 lattices: the points k z / n modulo 1, for k below n.
//
// A lattice of at most one block is generated in order of k. A larger one is generated in an order
// in which every prefix of the rows is spread over the cube.
#include "points/lattice.h"

#include "points/net.h"

enum {
    TABLE_DIGITS = 20,
    SIZED_DIMENSION = 64,
    MIN_SIZED_POINTS = 4,
    MAX_STORED_COMPONENTS = 1 << 17, // of the built-in vector; later ones are generated on each use
};

static const uint32_t KUO_VECTOR[] = {
#include "points/tables/lattice.inc"
};

static const uint64_t SIZED_VECTORS[] = {
#include "points/tables/sized_lattices.inc"
};

const uint64_t *lattice_find_sized_generator(uint64_t points, size_t dimension) {
    size_t offset = (g_bit_storage(points / MIN_SIZED_POINTS) - 1) * SIZED_DIMENSION;
    return points >= MIN_SIZED_POINTS && is_power_of_two(points) && dimension > 1 &&
                   dimension <= SIZED_DIMENSION && offset < G_N_ELEMENTS(SIZED_VECTORS)
               ? SIZED_VECTORS + offset
               : nullptr;
}

// Writes `count` components from the even index `first`. Bits and components beyond the table are
// random words of one fixed stream, so there the lattice has the quality of a random lattice.
static void write_built_in_vector(size_t first, size_t count, uint64_t *vector) {
    PhiloxKey key = philox_expand_key(0);
    kernels_get_active()->points->generate_words((RandomStream){&key, 0, USE_LATTICE}, first, count,
                                                 vector);
    for (size_t i = 0, j = first; i < count; i++, j++)
        vector[i] = j < G_N_ELEMENTS(KUO_VECTOR) ? vector[i] << TABLE_DIGITS | KUO_VECTOR[j]
                                                 : vector[i] | 1;
    if (first == 0)
        vector[0] = 1;
}

static size_t count_stored_steps(const PointSpec *spec) {
    return spec->generator ? spec->dimension : MIN(spec->dimension, MAX_STORED_COMPONENTS);
}

uint64_t lattice_get_step(const PointSet *set, uint32_t coordinate) {
    if (coordinate < count_stored_steps(&set->info.spec))
        return set->steps[coordinate];
    // The built-in vector requires n to be a power of 2, for which the row stride is 1.
    uint64_t components[STRIP];
    write_built_in_vector(coordinate - coordinate % 2, 2, components);
    return components[coordinate % 2] & (set->info.spec.points - 1);
}

static bool are_coprime(uint64_t a, uint64_t b) {
    while (b != 0) {
        uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a == 1;
}

// Each block is a shifted copy of the first, and the copies come in radical-inverse order.
static bool has_sublattices(uint64_t points) {
    return points >= BLOCK_POINTS && is_power_of_two(points);
}

// Returns the increment of k per row. For a large lattice without sublattices it is about 0.618 n.
static uint64_t choose_row_stride(uint64_t points) {
    if (points < BLOCK_POINTS || has_sublattices(points))
        return 1;
    uint64_t stride = points * 0x9E3779B9 >> 32;
    while (!are_coprime(stride, points))
        stride++;
    return stride;
}

// Returns k / n for `row`, as a fraction. n is a power of 2, and at least STRIP.
static uint64_t get_row_fraction(uint64_t points, uint64_t row) {
    if (points < BLOCK_POINTS)
        return row << (64 - __builtin_ctzll(points));
    return row << (64 - BLOCK_DIGITS) |
           radical_inverse((uint32_t)(row / BLOCK_POINTS)) >> BLOCK_DIGITS;
}

static void write_shifted_nodes(const PointSet *set, uint32_t coordinate, StripRange rows,
                                uint64_t shift, double *out) {
    uint64_t points = set->info.spec.points, z = lattice_get_step(set, coordinate);
    kernels_get_active()->points->generate_progression(
        get_row_fraction(points, rows.first) * z + shift, get_row_fraction(points, 1) * z,
        rows.count, out);
}

static void write_nodes(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                        double *out) {
    uint64_t points = set->info.spec.points, step = lattice_get_step(set, coordinate), stride = 1;
    if (has_sublattices(points)) {
        first = get_row_fraction(points, first) >> (64 - __builtin_ctzll(points));
        stride = points / BLOCK_POINTS;
    }
    kernels_get_active()->points->generate_residues((double)(first * step % points),
                                                    (double)(stride * step % points),
                                                    (double)points, count, out);
}

static bool check_size(const PointSpec *spec, Error *error) {
    if (spec->generator && spec->generator_length < spec->dimension)
        return fail_field(error, ERROR_INVALID_VALUE, "generator",
                          "`generator` needs one number for each coordinate that the model takes. "
                          "The model takes %zu, and `generator` has %zu.",
                          spec->dimension, spec->generator_length);
    unsigned digits;
    if (spec->generator || spec->dimension <= 1 ||
        find_net_digit_count(spec->points, 2, "The built-in lattice", &digits, error))
        return true;
    error_append(error, " An explicit `generator` allows any size.");
    return false;
}

static bool prepare_design(PointSet *set, Error *error) {
    const PointSpec *spec = &set->info.spec;
    if (!check_size(spec, error))
        return false;
    uint64_t stride = choose_row_stride(spec->points);
    size_t step_count = count_stored_steps(spec);
    set->table_bytes = (step_count + STRIP) * sizeof(uint64_t);
    set->steps = g_malloc(set->table_bytes);
    if (!spec->generator)
        write_built_in_vector(0, step_count, set->steps);
    const uint64_t *vector = spec->generator ? spec->generator : set->steps;
    for (size_t j = 0; j < step_count; j++)
        set->steps[j] = vector[j] % spec->points * stride % spec->points;
    if (spec->points >= STRIP && is_power_of_two(spec->points))
        set->write_shifted_nodes = write_shifted_nodes;
    set->node_nanoseconds = 0.1;
    return true;
}

const Design lattice_design = {
    .name = "lattice", .prepare = prepare_design, .write_nodes = write_nodes};
