// Binary encoding. Integers and doubles are stored in their little-endian memory representation.
#pragma once

#include <glib.h>
#include <string.h>

#include "base/error.h"

static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN);

// Appends `size` bytes from `data`, which may be null if `size` is 0.
static inline void bytes_append(GByteArray *out, const void *data, size_t size) {
    if (size > 0)
        g_byte_array_append(out, data, size);
}

// A cursor over bytes that it does not own.
typedef struct {
    const char *next;
    size_t remaining;
} ByteReader;

// Returns a reader at the start of `bytes`, which must outlive it.
static inline ByteReader byte_reader_from_bytes(GBytes *bytes) {
    return (ByteReader){g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes)};
}

// Copies the next `size` bytes to `data`. Returns false, and consumes nothing, if fewer remain.
static inline bool bytes_read(ByteReader *reader, void *data, size_t size) {
    if (size > reader->remaining)
        return false;
    if (size > 0)
        memcpy(data, reader->next, size);
    reader->next += size;
    reader->remaining -= size;
    return true;
}

// One unsigned integer of a binary header. A header is an array of these, terminated by {}, so a
// format declares its header once for both writing and reading.
typedef struct {
    const char *name; // for error messages
    size_t size;      // in bytes, from 1 to 8
    uint64_t value;   // written; and expected on reading, unless `destination` is set
    uint64_t *destination;
} HeaderField;

// Returns the encoded size of the header `fields`.
size_t header_get_size(const HeaderField *fields);

// Writes the `value` of each of `fields` to `out`, which has header_get_size(fields) bytes.
void header_write(void *out, const HeaderField *fields);

// Appends the `value` of each of `fields` to `out`.
void header_append(GByteArray *out, const HeaderField *fields);

// Reads the header `fields`. A field is stored in its `destination` if it has one, and must
// otherwise equal its `value`. A truncated header or a mismatch sets `error` to `code`, with a
// message that starts with `format_name`, such as "Checkpoint".
bool header_read(ByteReader *reader, const HeaderField *fields, const char *format_name,
                 ErrorCode code, Error *error);
