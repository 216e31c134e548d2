// Halton points: coordinate j of point i is the radical inverse of i in the j-th prime. Each
// coordinate is the start of a one-dimensional net, so the randomizations of nets apply.
#include <inttypes.h>

#include "points/net.h"

enum { MAX_DIMENSION = 12251 }; // the number of primes up to MAX_BASE

// Returns the smallest net in `base` that has at least `point_count` points, without its matrix.
static CoordinateNet find_enclosing_net(uint64_t base, uint64_t point_count) {
    CoordinateNet net = {.base = base, .cell_count = 1};
    for (; net.cell_count < point_count; net.digits++)
        net.cell_count *= base;
    return net;
}

static bool prepare_design(PointSet *set, Error *error) {
    const PointSpec *spec = &set->info.spec;
    if (spec->dimension > MAX_DIMENSION)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "design",
                          "Halton points have at most %d dimensions, and the model takes %zu. Use "
                          "the `latin_hypercube` or `lattice` design.",
                          MAX_DIMENSION, spec->dimension);
    // `matrices` has one identity matrix for each digit count.
    size_t max_digits = find_enclosing_net(2, spec->points).digits;
    size_t matrix_stride = max_digits * max_digits, net_count = MAX(spec->dimension, 1);
    size_t entry_count = (max_digits + 1) * matrix_stride + 1;
    set->matrices = g_new0(double, entry_count);
    set->nets = g_new(CoordinateNet, net_count);
    set->table_bytes = entry_count * sizeof(double) + net_count * sizeof(CoordinateNet);
    for (size_t digits = 0; digits <= max_digits; digits++)
        for (size_t row = 0; row < digits; row++)
            set->matrices[digits * matrix_stride + row * digits + row] = 1;
    uint64_t base = 1;
    for (size_t coordinate = 0; coordinate < net_count; coordinate++) {
        base = find_next_prime(base + 1);
        CoordinateNet net = find_enclosing_net(base, spec->points);
        if (spec->units > MAX_ROWS / net.cell_count)
            return fail_field(error, ERROR_LIMIT_EXCEEDED, "replicates",
                              "Coordinate %zu of these Halton points has %" PRIu64
                              " cells, and a job has at most 2^56 in total. Reduce the size.",
                              coordinate, net.cell_count);
        net.matrix = set->matrices + net.digits * matrix_stride;
        set->nets[coordinate] = net;
        set->node_nanoseconds +=
            estimate_digit_map_nanoseconds(net.digits, net.digits) / (double)net_count;
    }
    return true;
}

const Design halton_design = {
    .name = "halton", .prepare = prepare_design, .write_nodes = net_write_nodes};
