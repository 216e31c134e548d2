// Latin hypercubes: each coordinate has one point in each of n equal cells, uniform within it. The
// `permutation` randomization assigns the cells to the points, with no table of size n.
#include <string.h>

#include "points/design.h"

enum { KEY_WORD_COUNT = sizeof(ShuffleKey) / sizeof(double) };

static const ShuffleKey *get_cached_key(PointCursor *cursor, uint32_t coordinate, uint64_t unit) {
    bool is_cached;
    ShuffleKey *key = cursor_get_cache_entry(cursor, coordinate, unit, &is_cached);
    if (!is_cached) {
        BLOCK_ARRAY(double, buffer);
        memcpy(key,
               kernels_get_active()->points->generate_uniforms(
                   get_stream(cursor->set, coordinate, USE_SHUFFLES), unit * KEY_WORD_COUNT,
                   KEY_WORD_COUNT, buffer),
               sizeof *key);
    }
    return key;
}

static void draw_unit_rows(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                           double *out) {
    uint64_t point_count = cursor->set->info.spec.points;
    kernels_get_active()->points->shuffle_indexes(
        get_cached_key(cursor, coordinate, first / point_count), point_count, first % point_count,
        count, out);
    jitter_cells(cursor->set, coordinate, first, count, point_count, out);
}

static PointSampler make_sampler(const PointSet *set) {
    return (PointSampler){.draw_unit_rows = draw_unit_rows,
                          .cache_entry_bytes = sizeof(ShuffleKey),
                          .nanoseconds = 5 + 200 / (double)set->info.spec.points};
}

static bool is_latin_hypercube(const PointSet *set) {
    return set->design == &latin_hypercube_design;
}

const Randomization permutation_randomization = {
    .name = "permutation", .applies_to = is_latin_hypercube, .make_sampler = make_sampler};

const Design latin_hypercube_design = {.name = "latin_hypercube"};
