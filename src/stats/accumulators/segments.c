// Stores per-segment records in a growable array.
#include "stats/accumulators/segments.h"

#include <string.h>

RowSegments segments_new(uint64_t first_row, uint64_t end_row, uint64_t length, size_t width) {
    uint64_t first = first_row / length;
    return (RowSegments){.length = length,
                         .width = width,
                         .first = first,
                         .max_count = divide_up(end_row, length) - first};
}

size_t segments_get_max_bytes(const RowSegments *segments, uint64_t rows) {
    uint64_t overlapped = divide_up(rows, segments->length) + 1;
    return MIN(2 * overlapped, segments->max_count) * segments->width * sizeof(double);
}

void segments_clear(RowSegments *segments) {
    g_free(segments->records);
}

size_t segments_count_required(const RowSegments *segments, uint64_t end_row) {
    return segments->width ? divide_up(end_row, segments->length) - segments->first : 0;
}

void segments_grow(RowSegments *segments, size_t count) {
    if (count <= segments->count)
        return;
    size_t size = segments->width * sizeof(double);
    if (count > segments->capacity) {
        segments->capacity = MAX(count, MIN(2 * segments->capacity, segments->max_count));
        segments->records = g_realloc_n(segments->records, segments->capacity, size);
    }
    memset(segments_get_record(segments, segments->first + segments->count), 0,
           (count - segments->count) * size);
    segments->count = count;
}

bool segments_append(RowSegments *segments, const RowSegments *next) {
    if (next->count == 0)
        return false;
    uint64_t current_end = segments->first + segments->count, end = next->first + next->count;
    segments_grow(segments, end - segments->first);
    memcpy(segments_get_record(segments, current_end), segments_get_record(next, current_end),
           (end - current_end) * next->width * sizeof(double));
    return next->first < current_end;
}
