// What the cursors over a job's units and evaluations have in common: their queries, and the limits
// on one JSON page or one piece of a streamed CSV.
#pragma once

#include "service/service.h"
#include "json/writer.h"

typedef enum { TABLE_FORMAT_JSON, TABLE_FORMAT_CSV } TableFormat;

typedef struct {
    OwnerId owner; // of the request
    JobId id;
    uint64_t offset, limit; // selects at most `limit` rows whose index is at least `offset`
    TableFormat format;
    const atomic_bool *stop; // once it is set, recomputing fails
} TableQuery;

// A page or a piece ends once it has this many bytes or has taken this long.
typedef struct {
    size_t max_bytes;
    double max_seconds;
} PageLimits;

// Returns the limits that apply to `format`.
static inline PageLimits table_format_get_limits(TableFormat format) {
    return format == TABLE_FORMAT_CSV ? (PageLimits){384 << 10, 0.1} : (PageLimits){12 << 20, 2};
}

// Appends the member `next` of a JSON page: `next_index` if `has_more`, and otherwise null.
static inline void write_next_offset(GString *out, bool has_more, uint64_t next_index) {
    if (has_more)
        json_write_integer(out, "next", next_index);
    else
        json_write_raw(out, "next", nullptr);
}
