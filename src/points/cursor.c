// Splits any range of rows into the pieces that a sampler can generate.
#include <string.h>

#include "points/design.h"

// Returns a cursor of `set` with the size of its cache, but no storage.
static PointCursor plan_cursor(const PointSet *set) {
    size_t stride =
        (set->sampler.cache_entry_bytes + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    // Coordinates beyond the cache's capacity share its last entry.
    size_t count = stride ? MIN(set->info.spec.dimension, MAX_CACHE_BYTES / stride + 1) : 0;
    return (PointCursor){.set = set, .cache_entry_count = count, .cache_stride = stride};
}

size_t point_cursor_get_max_bytes(const PointSpec *spec) {
    g_autoptr(PointSet) set = point_set_new(spec, &(Error){});
    if (!set)
        return 0;
    PointCursor cursor = plan_cursor(set);
    return sizeof cursor + cursor.cache_entry_count * (sizeof(CacheTag) + cursor.cache_stride);
}

PointCursor *point_cursor_new(const PointSet *set) {
    PointCursor *cursor = g_new(PointCursor, 1);
    *cursor = plan_cursor(set);
    cursor->cache_tags = g_new0(CacheTag, cursor->cache_entry_count);
    cursor->cache =
        g_aligned_alloc0(cursor->cache_entry_count, cursor->cache_stride, BLOCK_ALIGNMENT);
    return cursor;
}

void point_cursor_free(PointCursor *cursor) {
    if (!cursor)
        return;
    g_free(cursor->cache_tags);
    g_aligned_free(cursor->cache);
    g_free(cursor);
}

// Generates as many of the rows as one sampler call can, and returns their count.
static size_t draw_piece(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                         double *out) {
    const PointSampler *sampler = &cursor->set->sampler;
    BLOCK_ARRAY(double, piece);
    size_t skipped_count = 0;
    if (sampler->draw_strips) {
        count = MIN(count, BLOCK_POINTS - first % BLOCK_POINTS);
        skipped_count = first % STRIP;
        sampler->draw_strips(
            cursor, coordinate,
            (StripRange){first - skipped_count, round_up_to_strips(skipped_count + count)}, piece);
    } else if (sampler->draw_rows) {
        sampler->draw_rows(cursor, coordinate, first, count, piece);
    } else {
        uint64_t points = cursor->set->info.spec.points;
        count = MIN(count, points - first % points);
        sampler->draw_unit_rows(cursor, coordinate, first, count, piece);
    }
    memcpy(out, piece + skipped_count, count * sizeof *out);
    return count;
}

void points_draw(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                 double *out) {
    const PointSet *set = cursor->set;
    if (count == 0)
        return;
    if (set->sampler.draw_strips && first % STRIP == 0 &&
        first % BLOCK_POINTS + count <= BLOCK_POINTS) {
        set->sampler.draw_strips(cursor, coordinate, (StripRange){first, round_up_to_strips(count)},
                                 out);
    } else {
        for (size_t position = 0; position < count;)
            position +=
                draw_piece(cursor, coordinate, first + position, count - position, out + position);
        // Kernels read whole vectors, and arbitrary padding could be subnormal or outside their
        // domain.
        for (size_t row = count; row % MAX_VECTOR_LANES; row++)
            out[row] = 0.5;
    }
    if (set->info.spec.tent || set->info.spec.draws.values)
        kernels_get_active()->points->fold_and_clamp(out, count, set->info.spec.tent);
}
