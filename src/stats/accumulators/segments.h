// A partition of a run into a bounded number of equal segments of rows, with one record of doubles
// per segment. An accumulator over part of the run stores only the records that its rows overlap.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t length; // rows per segment
    size_t width;    // doubles per record; 0 if no records are stored
    uint64_t first;  // the segment index of the first record
    size_t count, capacity;
    size_t max_count; // records from `first` to the end of the run
    double *records;
} RowSegments;

// Returns empty segments of `length` rows and `width` doubles, for rows in [first_row, end_row).
RowSegments segments_new(uint64_t first_row, uint64_t end_row, uint64_t length, size_t width);

// Returns an upper bound on the bytes of the records for any `rows` consecutive rows.
size_t segments_get_max_bytes(const RowSegments *segments, uint64_t rows);

// Frees the records.
void segments_clear(RowSegments *segments);

// Returns the number of records that the rows before `end_row` overlap.
size_t segments_count_required(const RowSegments *segments, uint64_t end_row);

// Appends zeroed records until there are `count`.
void segments_grow(RowSegments *segments, size_t count);

// Returns the record of `segment`, an index within the whole run. Growing invalidates it.
static inline double *segments_get_record(const RowSegments *segments, uint64_t segment) {
    return segments->records + (segment - segments->first) * segments->width;
}

// Appends the records of `next`. Returns true if both overlap the first segment of `next`: that
// record is then unchanged, and the caller must merge it.
bool segments_append(RowSegments *segments, const RowSegments *next);

// Returns dividend / divisor, rounded up.
static inline uint64_t divide_up(uint64_t dividend, uint64_t divisor) {
    return dividend / divisor + (dividend % divisor != 0);
}
