// Binary headers.
#include "base/bytes.h"

#include <inttypes.h>

size_t header_get_size(const HeaderField *fields) {
    size_t size = 0;
    for (const HeaderField *field = fields; field->name; field++)
        size += field->size;
    return size;
}

void header_write(void *out, const HeaderField *fields) {
    for (const HeaderField *field = fields; field->name; field++)
        out = mempcpy(out, &field->value, field->size);
}

void header_append(GByteArray *out, const HeaderField *fields) {
    for (const HeaderField *field = fields; field->name; field++)
        bytes_append(out, &field->value, field->size);
}

bool header_read(ByteReader *reader, const HeaderField *fields, const char *format_name,
                 ErrorCode code, Error *error) {
    size_t size = header_get_size(fields);
    if (reader->remaining < size)
        return fail(error, code, "%s header is truncated: found %zu bytes; expected %zu.",
                    format_name, reader->remaining, size);
    for (const HeaderField *field = fields; field->name; field++) {
        uint64_t value = 0;
        bytes_read(reader, &value, field->size);
        if (field->destination)
            *field->destination = value;
        else if (value != field->value)
            return fail(error, code,
                        "%s header mismatch: found %s %" PRIu64 "; expected %" PRIu64 ".",
                        format_name, field->name, value, field->value);
    }
    return true;
}
