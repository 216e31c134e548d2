// Maps each supported design and randomization to a sampler.
#include "backend/opencl/source/point_source.h"

#include <inttypes.h>

#include "backend/opencl/source/shared_source.h"
#include "points/lattice.h"
#include "points/net.h"
// This needs the definitions above.
#include "backend/opencl/source/kernel/point_header.h"

enum { MAX_LATTICE_DIMENSION = 1 << 20 };

// Appends the table of one coordinate.
typedef void TableWriter(const PointSet *set, uint32_t coordinate, GArray *table);

typedef struct {
    const Design *design; // null for independent samples
    const Randomization *randomization;
    const char *path;
    StreamUse use;
    TableWriter *write_table; // null if there is none
} DeviceSampler;

static void write_columns(const PointSet *set, uint32_t coordinate, GArray *table) {
    g_array_append_vals(table, net_get_columns(set, coordinate), MAX(set->digits, BLOCK_DIGITS));
}

// The matrix is unit upper triangular, so back substitution inverts it.
static void write_inverse_and_columns(const PointSet *set, uint32_t coordinate, GArray *table) {
    const uint32_t *columns = net_get_columns(set, coordinate);
    for (unsigned j = 0; j < BLOCK_DIGITS; j++) {
        uint32_t row = 0;
        for (uint32_t position = 1U << j; position;) {
            unsigned highest = g_bit_storage(position) - 1;
            row |= 1U << highest;
            position ^= columns[highest];
        }
        g_array_append_val(table, row);
    }
    write_columns(set, coordinate, table);
}

static void write_step(const PointSet *set, uint32_t coordinate, GArray *table) {
    uint32_t step = (uint32_t)lattice_get_step(set, coordinate);
    g_array_append_val(table, step);
}

static const DeviceSampler SAMPLERS[] = {
    {nullptr, nullptr, KERNEL_FILE("independent.cl"), USE_SAMPLES, nullptr},
    {&sobol_design, &nested_randomization, KERNEL_FILE("nested.cl"), USE_TREE,
     write_inverse_and_columns},
    {&sobol_design, &linear_randomization, KERNEL_FILE("affine.cl"), USE_LINEAR_SCRAMBLES,
     write_columns},
    {&sobol_design, &digital_shift_randomization, KERNEL_FILE("affine.cl"), USE_DIGITAL_SHIFTS,
     write_columns},
    {&sobol_design, &shift_randomization, KERNEL_FILE("affine.cl"), USE_SHIFTS, write_columns},
    {&lattice_design, &shift_randomization, KERNEL_FILE("lattice.cl"), USE_SHIFTS, write_step},
};

static const DeviceSampler *find_sampler(const PointSet *set) {
    for (size_t i = 0; i < G_N_ELEMENTS(SAMPLERS); i++)
        if (SAMPLERS[i].design == set->design &&
            (!set->design ||
             g_str_equal(SAMPLERS[i].randomization->name, set->info.spec.randomization)))
            return &SAMPLERS[i];
    return nullptr;
}

static void append_data(const PointSet *set, const DeviceSampler *sampler, GByteArray *data) {
    const PointSpec *spec = &set->info.spec;
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t coordinate = 0; sampler->write_table && coordinate < spec->dimension;
         coordinate++)
        sampler->write_table(set, coordinate, tables);
    PointHeader header = {.points = spec->points,
                          .digits = g_bit_storage(spec->points) - 1,
                          .table_stride = (uint32_t)(tables->len / MAX(spec->dimension, 1))};
    for (size_t round = 0; round < PHILOX_ROUNDS; round++)
        header.round_keys[round] = set->key.rounds[round][0] | set->key.rounds[round][1] << 32;
    g_byte_array_append(data, (const void *)&header, sizeof header);
    g_byte_array_append(data, (const void *)tables->data, tables->len * sizeof(uint32_t));
}

static void define_constant(GString *text, const char *name, uint64_t value) {
    g_string_append_printf(text, "#define %s %" PRIu64 "\n", name, value);
}

#define COPY_CONSTANT(text, name) define_constant(text, #name, name)

const char *point_source_append(const PointSet *set, GString *text, GByteArray *data) {
    const PointSpec *spec = &set->info.spec;
    const DeviceSampler *sampler = find_sampler(set);
    if (spec->draws.values)
        return "supplied `draws`";
    if (!sampler)
        return "a design other than `sobol` and `lattice`";
    if (set->design && spec->dimension > MAX_LATTICE_DIMENSION)
        return "a lattice of more than 2^20 coordinates";
    COPY_CONSTANT(text, BLOCK_POINTS);
    COPY_CONSTANT(text, BLOCK_DIGITS);
    COPY_CONSTANT(text, FRACTION_DIGITS);
    COPY_CONSTANT(text, MAX_NET_DIGITS);
    COPY_CONSTANT(text, PHILOX_ROUNDS);
    COPY_CONSTANT(text, PLANE_WORDS);
    COPY_CONSTANT(text, SEED_PLANES);
    define_constant(text, "FIRST_SEED_PLANE", get_first_seed_plane(0));
    define_constant(text, "STREAM_USE", sampler->use);
    define_constant(text, "IS_SCRAMBLED", sampler->use == USE_LINEAR_SCRAMBLES);
    define_constant(text, "IS_ADDITIVE", sampler->use == USE_SHIFTS);
    define_constant(text, "HAS_TENT", spec->tent);
    define_constant(text, "HAS_UNALIGNED_UNITS",
                    spec->points < BLOCK_POINTS || !is_power_of_two(spec->points));
    shared_source_append(text, sampler->path);
    append_data(set, sampler, data);
    return nullptr;
}
