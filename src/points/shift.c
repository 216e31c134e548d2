// Cranley and Patterson's shift: each unit adds one vector to all its points, modulo 1.
#include <string.h>

#include "points/design.h"

static const double *get_shifts(const PointSet *set, uint32_t coordinate, uint64_t first_unit,
                                size_t units, double *buffer) {
    const PointSpec *spec = &set->info.spec;
    if (!spec->draws.values)
        return kernels_get_active()->points->generate_uniforms(
            get_stream(set, coordinate, USE_SHIFTS), first_unit, units, buffer);
    // Whole strips may extend past the last unit.
    size_t supplied_count = MIN(units, spec->units - first_unit);
    memset(buffer, 0, round_up_to_strips(units) * sizeof *buffer);
    copy_point_column(spec->draws, spec->dimension, coordinate, first_unit, supplied_count, buffer);
    return buffer;
}

static double get_cached_shift(PointCursor *cursor, uint32_t coordinate, uint64_t unit) {
    bool is_cached;
    double *shift = cursor_get_cache_entry(cursor, coordinate, unit, &is_cached);
    if (!is_cached) {
        double buffer[STRIP];
        *shift = *get_shifts(cursor->set, coordinate, unit, 1, buffer);
    }
    return *shift;
}

static void draw_within_unit(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                             double *out) {
    const PointSet *set = cursor->set;
    const PointSpec *spec = &set->info.spec;
    double shifts[MAX_VECTOR_LANES] = {get_cached_shift(cursor, coordinate, first / spec->points)};
    BLOCK_ARRAY(double, nodes);
    set->design->write_nodes(set, coordinate, first % spec->points, count, nodes);
    kernels_get_active()->points->apply_shifts(nodes, count, shifts, 1, !spec->draws.values, out);
}

static void draw_strips(PointCursor *cursor, uint32_t coordinate, StripRange rows, double *out) {
    draw_within_unit(cursor, coordinate, rows.first, rows.count, out);
}

static uint64_t convert_to_fraction(double shift) {
    return (uint64_t)(int64_t)(shift * 0x1p52) << (64 - FRACTION_DIGITS);
}

static void draw_fused(PointCursor *cursor, uint32_t coordinate, StripRange rows, double *out) {
    const PointSet *set = cursor->set;
    uint64_t unit = rows.first >> __builtin_ctzll(set->info.spec.points);
    set->write_shifted_nodes(set, coordinate, take_unit_rows(set, &rows),
                             convert_to_fraction(get_cached_shift(cursor, coordinate, unit)), out);
}

static void draw_fused_units(PointCursor *cursor, uint32_t coordinate, StripRange rows,
                             double *out) {
    const PointSet *set = cursor->set;
    uint64_t unit = rows.first >> __builtin_ctzll(set->info.spec.points);
    double buffer[STRIP];
    const double *shifts = get_shifts(set, coordinate, unit, BLOCK_POINTS / STRIP, buffer);
    while (rows.count > 0) {
        StripRange part = take_unit_rows(set, &rows);
        set->write_shifted_nodes(set, coordinate, part, convert_to_fraction(*shifts++), out);
        out += part.count;
    }
}

// Generates the nodes once, and shifts them for every unit that `rows` overlaps.
static void draw_small_units(PointCursor *cursor, uint32_t coordinate, StripRange rows,
                             double *out) {
    const PointSet *set = cursor->set;
    const PointSpec *spec = &set->info.spec;
    size_t points = spec->points, skipped_count = rows.first % points;
    size_t units = (skipped_count + rows.count + points - 1) / points;
    BLOCK_ARRAY(double, nodes);
    BLOCK_ARRAY(double, buffer);
    alignas(BLOCK_ALIGNMENT) double whole_units[3 * BLOCK_POINTS + MAX_VECTOR_LANES];
    const double *shifts = get_shifts(set, coordinate, rows.first / points, units, buffer);
    set->design->write_nodes(set, coordinate, 0, points, nodes);
    bool fits_output = points % MAX_VECTOR_LANES == 0 && units * points == rows.count;
    kernels_get_active()->points->apply_shifts(nodes, points, shifts, units, !spec->draws.values,
                                               fits_output ? out : whole_units);
    if (!fits_output)
        memcpy(out, whole_units + skipped_count, rows.count * sizeof *out);
}

static PointSampler make_sampler(const PointSet *set) {
    const PointSpec *spec = &set->info.spec;
    PointSampler sampler = {.cache_entry_bytes = sizeof(double),
                            .nanoseconds = set->node_nanoseconds + 0.1};
    if (set->write_shifted_nodes && !spec->draws.values) {
        sampler.draw_strips = spec->points < BLOCK_POINTS ? draw_fused_units : draw_fused;
        sampler.nanoseconds = spec->points < BLOCK_POINTS ? 0.12 : 0.05;
    } else if (spec->points < BLOCK_POINTS) {
        sampler.draw_strips = draw_small_units;
        sampler.nanoseconds += 0.3 / (double)spec->points;
    } else if (is_power_of_two(spec->points)) {
        sampler.draw_strips = draw_strips;
    } else {
        sampler.draw_unit_rows = draw_within_unit;
    }
    return sampler;
}

static bool has_nodes(const PointSet *set) {
    return set->design->write_nodes != nullptr;
}

const Randomization shift_randomization = {
    .name = "shift", .applies_to = has_nodes, .make_sampler = make_sampler};
