// Helpers for the tests of point sets.
#pragma once

#include "points/points.h"
#include "support/check.h"

#define POWER_OF_TWO(exponent) (UINT64_C(1) << (exponent))

static inline PointSet *make_valid_set(PointSpec spec) {
    Error error;
    PointSet *set = point_set_new(&spec, &error);
    if (!set)
        fail_msg("rejected: %s", error.detail);
    return set;
}

static inline double draw_value(PointCursor *cursor, uint32_t coordinate, uint64_t row) {
    alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
    points_draw(cursor, coordinate, row, 1, block);
    return block[0];
}

// Returns `coordinate` of `count` rows, drawn with a new cursor. The caller frees the array.
static inline double *draw_rows(const PointSet *set, uint32_t coordinate, uint64_t first,
                                size_t count) {
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    double *values = g_new(double, count);
    for (size_t position = 0; position < count; position += BLOCK_POINTS) {
        alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
        size_t rows = MIN(BLOCK_POINTS, count - position);
        points_draw(cursor, coordinate, first + position, rows, block);
        memcpy(values + position, block, rows * sizeof *block);
    }
    return values;
}

static inline Array make_matrix(const double *values, size_t rows, size_t columns) {
    return (Array){{2, {rows, columns}}, values};
}

// Returns a design's points before randomization. A node at 0 is returned as 2^-53.
static inline double *draw_nodes(PointSpec spec, uint32_t coordinate, uint64_t first,
                                 size_t count) {
    g_autofree double *zero_shift = g_new0(double, spec.dimension);
    spec.randomization = "shift";
    spec.units = 1;
    spec.draws = make_matrix(zero_shift, 1, spec.dimension);
    g_autoptr(PointSet) set = make_valid_set(spec);
    return draw_rows(set, coordinate, first, count);
}

// Returns the index of the cell that contains `u`, among `cells` equal cells of (0, 1). It is
// exact.
static inline uint64_t get_cell_index(double u, uint64_t cells) {
    return (uint64_t)((unsigned __int128)(uint64_t)(u * 0x1p53) * cells >> 53);
}
