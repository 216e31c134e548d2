// Presents the tails that a search found as regions: the points of one goal, with their moments.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/search/search_state.h"

static SearchRegion make_region(const SearchSample *sample, TailSide side, const TailPoint *first,
                                size_t count, Arena *arena) {
    size_t dimension = sample->dimension;
    double *points = ARENA_NEW(arena, double, count *dimension),
           *weights = ARENA_NEW(arena, double, count);
    double *center = ARENA_NEW(arena, double, dimension),
           *sds = ARENA_NEW(arena, double, dimension);
    SearchRegion region = {side, first->is_unsampled, 0, 0, points, weights, count, center, sds};
    for (size_t i = 0; i < count; i++) {
        region.probability += first[i].weight;
        region.mass += first[i].weight * first[i].excess;
    }
    for (size_t i = 0; i < count; i++) {
        weights[i] =
            region.mass > 0 ? first[i].weight * first[i].excess / region.mass : 1 / (double)count;
        memcpy(points + i * dimension, search_sample_get_point(sample, first[i].point),
               dimension * sizeof *points);
        for (size_t j = 0; j < dimension; j++)
            center[j] += weights[i] * points[i * dimension + j];
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < dimension; j++) {
            double deviation = points[i * dimension + j] - center[j];
            sds[j] += weights[i] * deviation * deviation;
        }
    }
    for (size_t j = 0; j < dimension; j++)
        sds[j] = sqrt(sds[j]);
    return region;
}

static int compare_regions(const void *a, const void *b) {
    const SearchRegion *x = a, *y = b;
    if (x->is_unsampled != y->is_unsampled)
        return x->is_unsampled ? -1 : 1;
    return (x->mass < y->mass) - (x->mass > y->mass);
}

size_t search_list_regions(const Search *search, size_t query, Arena *arena,
                           SearchRegion **regions) {
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(SearchRegion));
    size_t series = search->series_by_query[query];
    for (TailSide side = 0; side < TAIL_SIDE_COUNT && series != NO_SERIES; side++) {
        const Tail *tail = &search->tails[series][side];
        for (size_t first = 0, end = 0; first < tail->point_count; first = end) {
            const TailPoint *start = &tail->points[first];
            while (end < tail->point_count && tail->points[end].run == start->run &&
                   tail->points[end].is_unsampled == start->is_unsampled)
                end++;
            SearchRegion region = make_region(&search->sample, side, start, end - first, arena);
            g_array_append_val(list, region);
        }
    }
    g_array_sort(list, compare_regions);
    *regions = arena_copy(arena, list->data, list->len, sizeof(SearchRegion));
    return list->len;
}
