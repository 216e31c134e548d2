// Runs the statistics on synthetic values, partitioned into blocks and chunks as the engine does.
#pragma once

#include "kernels/kernels.h"
#include "stats/estimator.h"
#include "support/check.h"

enum { MAX_COLUMNS = 160 };

// Fills one row: row[member * output_count + output].
typedef void RowSource(GRand *random, uint64_t index, double *row);

typedef struct {
    EstimatorConfig config; // confidence, names and output_count have defaults
    RowSource *source;
    const double *table; // row-major; used if there is no source
    uint32_t seed;
    size_t block_rows;   // BLOCK_POINTS if 0
    uint64_t chunk_rows; // all rows if 0
    bool round_trips;    // encodes and decodes every accumulator
    uint64_t substituted;
} SyntheticRun;

static inline void apply_config_defaults(EstimatorConfig *config) {
    static const char *names[MAX_COLUMNS];
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        names[i] = g_intern_string((char[]){(char)('a' + i % 26), 0});
    config->outputs = names;
    config->output_count = MAX(config->output_count, 1);
    config->confidence = config->confidence ? config->confidence : 0.95;
}

static inline void add_rows(const SyntheticRun *run, GRand *random, Accumulator *accumulator,
                            uint64_t first, uint64_t end) {
    static alignas(BLOCK_ALIGNMENT) double values[MAX_COLUMNS][BLOCK_POINTS];
    size_t width = estimator_count_members(&run->config) * run->config.output_count;
    double *columns[MAX_COLUMNS], row[MAX_COLUMNS];
    for (size_t j = 0; j < width; j++)
        columns[j] = values[j];
    for (size_t rows; first < end; first += rows) {
        rows = MIN(run->block_rows ? run->block_rows : BLOCK_POINTS, end - first);
        for (size_t i = 0; i < rows; i++) {
            if (run->source)
                run->source(random, first + i, row);
            for (size_t j = 0; j < width; j++)
                values[j][i] = run->source ? row[j] : run->table[(first + i) * width + j];
        }
        assert_true(accumulator_add_rows(accumulator, columns, rows));
    }
}

static inline Accumulator *round_trip_encoding(const SyntheticRun *run, Accumulator *accumulator,
                                               uint64_t first, uint64_t end) {
    if (!run->round_trips)
        return accumulator;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    accumulator_encode(accumulator, bytes);
    accumulator_free(accumulator);
    accumulator = accumulator_decode(&run->config, first, end - first, bytes->data, bytes->len);
    assert_non_null(accumulator);
    return accumulator;
}

static inline Accumulator *accumulate_run(SyntheticRun *run) {
    apply_config_defaults(&run->config);
    g_autoptr(GRand) random = g_rand_new_with_seed(run->seed);
    uint64_t rows = run->config.units * estimator_count_unit_rows(&run->config);
    Accumulator *merged = accumulator_new(&run->config, 0);
    for (uint64_t first = 0, end; first < rows; first = end) {
        end = run->chunk_rows ? MIN(first + run->chunk_rows, rows) : rows;
        g_autoptr(Accumulator) chunk = accumulator_new(&run->config, first);
        add_rows(run, random, chunk, first, end);
        chunk = round_trip_encoding(run, chunk, first, end);
        accumulator_merge(merged, chunk);
        merged = round_trip_encoding(run, merged, 0, end);
    }
    return merged;
}

// The result is valid until the program exits.
static inline EstimatorResult compute_result(SyntheticRun run) {
    static Arena *arena;
    arena = arena ? arena : arena_new();
    g_autoptr(Accumulator) accumulator = accumulate_run(&run);
    return estimator_compute_result(accumulator, run.substituted, arena);
}

#define COMPUTE_RESULT(...) compute_result((SyntheticRun){__VA_ARGS__})
#define TABLE(...) .table = ((const double[]){__VA_ARGS__})
#define SAMPLES(count) .config.unit = UNIT_SAMPLE, .config.units = (count)
#define PAIRS(count) .config.unit = UNIT_PAIR, .config.units = (count)
#define NETS(count, size) .config.unit = UNIT_NET, .config.units = (count), .config.points = (size)

#define SOURCE(name)                                                                               \
    static void name([[maybe_unused]] GRand *random, [[maybe_unused]] uint64_t index, double *row)

static inline double draw_uniform(GRand *random) {
    return (floor(g_rand_double(random) * 0x1p52) + 0.5) * 0x1p-52;
}

static inline double draw_normal(GRand *random) {
    double radius = sqrt(-2 * log(draw_uniform(random)));
    return radius * cos(2 * G_PI * draw_uniform(random));
}

// One point in each of `size` cells: in one dimension, that is a nested scramble.
static inline double draw_stratified(GRand *random, uint64_t index, uint64_t size) {
    return ((double)(index % size) + draw_uniform(random)) / (double)size;
}

// Selects kernel set `index`. Past the last set, restores the default and returns false.
static inline bool select_kernel_set(size_t index) {
    const Kernels *set = kernels_get_available()[index];
    kernels_select(set ? set : kernels_get_available()[0]);
    return set;
}

static inline bool interval_contains(Interval interval, double truth) {
    return interval.low <= truth && truth <= interval.high;
}

#define assert_relative(actual, expected, tolerance)                                               \
    assert_near((actual) / (expected), 1, tolerance)
