// The range of the finite elements is divided into equal buckets. The bucket of a value is a
// monotone function of it, so an element in another bucket compares with it as the buckets do, and
// only a window as long as the fullest bucket has to be searched.
#include "backend/interpreter/search_table.h"

#include <math.h>

enum { BUCKETS_PER_ELEMENT = 2 };

// Computes what the kernel computes, in the same operations.
static uint32_t find_bucket(const SearchTable *table, double value) {
    double position = (value - table->origin) * table->scale;
    return position > 0 ? (uint32_t)MIN(position, table->bucket_count - 1) : 0;
}

bool search_table_init(SearchTable *table, const double *elements, size_t length, Arena *arena) {
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < length; i++) {
        if (!(elements[i - (i > 0)] <= elements[i]))
            return false;
        if (isfinite(elements[i])) {
            low = MIN(low, elements[i]);
            high = elements[i];
        }
    }
    uint32_t bucket_count = (uint32_t)(BUCKETS_PER_ELEMENT * length);
    double scale = bucket_count / (high - low);
    bool has_range = high > low && isnormal(scale);
    uint32_t *first_candidates = ARENA_NEW(arena, uint32_t, bucket_count);
    *table = (SearchTable){.elements = elements,
                           .origin = has_range ? low : 0,
                           .scale = has_range ? scale : 1,
                           .bucket_count = bucket_count,
                           .first_candidates = first_candidates};

    for (size_t i = 0; i < length; i++) {
        uint32_t element_count = ++first_candidates[find_bucket(table, elements[i])];
        table->window_length = MAX(table->window_length, element_count);
    }
    for (uint32_t bucket = 0, preceding_count = 0; bucket < bucket_count; bucket++) {
        uint32_t element_count = first_candidates[bucket];
        first_candidates[bucket] = MIN(preceding_count, (uint32_t)length - table->window_length);
        preceding_count += element_count;
    }
    return true;
}
