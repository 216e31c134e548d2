// Allocates generating matrices, and computes unrandomized net points.
#include "points/net.h"

#include <inttypes.h>

static bool is_prime(uint64_t n) {
    for (uint64_t divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0)
            return false;
    return n >= 2;
}

uint64_t find_next_prime(uint64_t n) {
    while (!is_prime(n))
        n++;
    return n;
}

bool point_set_has_digits(const PointSet *set) {
    return set->base || set->nets;
}

CoordinateNet net_get_coordinate(const PointSet *set, uint32_t coordinate) {
    return set->nets ? set->nets[coordinate]
                     : (CoordinateNet){set->base, set->info.spec.points, set->digits,
                                       net_get_matrix(set, coordinate)};
}

bool find_net_digit_count(uint64_t points, uint64_t base, const char *subject, unsigned *digits,
                          Error *error) {
    uint64_t lower_size = 1;
    for (*digits = 0; lower_size * base <= points; ++*digits)
        lower_size *= base;
    if (lower_size == points)
        return true;
    fail_field(error, ERROR_INCOMPLETE_NET, "points",
               "%s is used whole, so `points` must be a power of %" PRIu64 ", and %" PRIu64
               " is not. Use %" PRIu64,
               subject, base, points, lower_size);
    error_suggest_size(error, lower_size);
    if (lower_size * base <= MAX_POINTS) {
        error_append(error, " or %" PRIu64, lower_size * base);
        error_suggest_size(error, lower_size * base);
    }
    error_append(error, ".");
    return false;
}

unsigned count_digits_in_bits(uint64_t base, unsigned bits) {
    unsigned digits = 0;
    for (uint64_t limit = UINT64_C(1) << bits; limit >= base; limit /= base)
        digits++;
    return digits;
}

uint64_t count_cells(uint64_t base, unsigned digits) {
    uint64_t count = 1;
    while (digits-- > 0)
        count *= base;
    return count;
}

double estimate_digit_map_nanoseconds(unsigned inputs, unsigned outputs) {
    return 0.35 + 0.015 * (inputs + 4) * outputs;
}

void net_allocate(PointSet *set) {
    size_t dimension = set->info.spec.dimension;
    if (set->base != 2) {
        set->table_bytes = (dimension * set->digits * set->digits + 1) * sizeof(double);
        set->matrices = g_malloc0(set->table_bytes);
        set->node_nanoseconds = estimate_digit_map_nanoseconds(set->digits, set->digits);
        return;
    }
    unsigned count = MAX(set->digits, BLOCK_DIGITS);
    set->table_bytes = (dimension * count + MAX_VECTOR_LANES) * sizeof(uint32_t);
    set->columns = g_malloc0(set->table_bytes);
    for (size_t coordinate = 0; coordinate < dimension; coordinate++)
        for (unsigned j = 0; j < count; j++)
            net_get_columns(set, coordinate)[j] = UINT32_C(1) << j;
    set->node_nanoseconds = 0.1;
}

uint64_t radical_inverse(uint32_t index) {
    uint64_t x = __builtin_bswap64(index);
    x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    return (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
}

void net_write_nodes(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                     double *out) {
    if (set->base == 2) {
        uint64_t fractions[MAX_NET_DIGITS];
        BinaryNet net = {net_get_columns(set, coordinate), MAX(set->digits, BLOCK_DIGITS)};
        kernels_get_active()->points->multiply_binary_columns(net, nullptr, fractions);
        kernels_get_active()->points->span_binary_columns(
            fractions, 0, 0, (StripRange){first, round_up_to_strips(count)}, out);
    } else {
        CoordinateNet net = net_get_coordinate(set, coordinate);
        DigitMap map = {(double)net.base, net.digits, net.digits, net.matrix, nullptr};
        kernels_get_active()->points->map_digits(&map, first, count, (double)net.cell_count, out);
    }
}
