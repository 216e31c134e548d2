// Sobol' nets, on Joe and Kuo's direction numbers.
#include "points/net.h"

enum { POLYNOMIAL_BITS = 19 };

// For each coordinate after the first, packed from the lowest bit up: its primitive polynomial,
// then its first columns, as many as the polynomial's degree. Column j takes j bits, since bit j is
// always set.
static const uint64_t DIRECTIONS[] = {
#include "points/tables/sobol.inc"
};

static uint32_t read_bits(size_t *position, unsigned count) {
    const uint64_t *word = &DIRECTIONS[*position / 64];
    unsigned __int128 window = (unsigned __int128)word[1] << 64 | word[0];
    uint32_t bits = (uint32_t)(window >> *position % 64) & ((UINT32_C(1) << count) - 1);
    *position += count;
    return bits;
}

static void read_columns(size_t *position, unsigned digits, uint32_t *columns) {
    uint32_t polynomial = read_bits(position, POLYNOMIAL_BITS);
    unsigned degree = g_bit_storage(polynomial) - 1;
    for (unsigned j = 0; j < degree; j++) {
        uint32_t above_diagonal = read_bits(position, j);
        if (j < digits)
            columns[j] |= above_diagonal;
    }
    for (unsigned j = degree; j < digits; j++) {
        columns[j] = columns[j - degree] << degree;
        for (uint32_t terms = polynomial ^ UINT32_C(1) << degree; terms; terms &= terms - 1)
            columns[j] ^= columns[j - degree + __builtin_ctz(terms)];
    }
}

static bool prepare_design(PointSet *set, Error *error) {
    const PointSpec *spec = &set->info.spec;
    if (spec->dimension > MAX_SOBOL_DIMENSION)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "design",
                          "The model takes %zu coordinates, and Sobol' nets have at most %d. Use "
                          "the `lattice` design, or the `iid` or `antithetic` method.",
                          spec->dimension, MAX_SOBOL_DIMENSION);
    set->base = 2;
    if (!find_net_digit_count(spec->points, 2, "A Sobol' net", &set->digits, error))
        return false;
    net_allocate(set);
    size_t position = 0;
    for (size_t coordinate = 1; coordinate < spec->dimension; coordinate++)
        read_columns(&position, set->digits, net_get_columns(set, coordinate));
    return true;
}

const Design sobol_design = {
    .name = "sobol", .prepare = prepare_design, .write_nodes = net_write_nodes};
