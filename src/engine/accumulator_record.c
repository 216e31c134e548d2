// Frames an encoded accumulator with its size.
#include "engine/accumulator_record.h"

#include <inttypes.h>

#define RECORD_HEADER(size)                                                                        \
    (HeaderField[]) {                                                                              \
        {"accumulator_size", 8, size, &(size)}, {}                                                 \
    }

void accumulator_record_append(GByteArray *out, const Accumulator *accumulator) {
    uint64_t size = 0;
    unsigned header_offset = out->len;
    header_append(out, RECORD_HEADER(size));
    unsigned data_offset = out->len;
    if (accumulator)
        accumulator_encode(accumulator, out);
    size = out->len - data_offset;
    header_write(out->data + header_offset, RECORD_HEADER(size));
}

bool accumulator_record_read(ByteReader *reader, const Stage *stage, RowRange rows,
                             Accumulator **accumulator, Error *error) {
    uint64_t size = 0;
    if (!header_read(reader, RECORD_HEADER(size), "Accumulator", ERROR_STORAGE, error))
        return false;
    if (size == 0 && rows.count == 0)
        return true;
    Accumulator *decoded =
        size <= reader->remaining && rows.count > 0
            ? accumulator_decode(&stage->config, rows.first, rows.count, reader->next, size)
            : nullptr;
    if (!decoded)
        return fail(error, ERROR_STORAGE,
                    "The accumulator of %" PRIu64 " rows from row %" PRIu64
                    " is truncated or corrupt.",
                    rows.count, rows.first);
    reader->next += size;
    reader->remaining -= size;
    accumulator_free(*accumulator);
    *accumulator = decoded;
    return true;
}
