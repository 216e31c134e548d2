// Format 1 of a batch is the header below; then a column of `unit_count` doubles for each output,
// and for pairs one more for each output of the second member; then, if `has_statuses`, a
// UnitStatus byte for each unit. A pair's value is not stored: it is pair_value of its members.
#include <inttypes.h>
#include <math.h>
#include <stdckdint.h>

#include "base/bytes.h"
#include "engine/unit_writer.h"

const char *const unit_kind_names[] = {"sample", "pair", "net", nullptr};
const char *const unit_status_names[] = {"ok", "retried", "substituted", "failed", nullptr};

enum {
    BATCH_SIGNATURE = 'E' | 's' << 8 | 'U' << 16 | 'n' << 24,
    BATCH_FORMAT = 1,
    BATCH_HEADER_SIZE = 16,
};

typedef struct {
    uint64_t format, kind, has_statuses, reserved, output_count, unit_count;
} BatchHeader;

#define BATCH_HEADER_FIELDS(header)                                                                \
    (HeaderField[]) {                                                                              \
        {"signature", 4, BATCH_SIGNATURE, nullptr},                                                \
            {"format", 1, (header).format, &(header).format},                                      \
            {"kind", 1, (header).kind, &(header).kind},                                            \
            {"has_statuses", 1, (header).has_statuses, &(header).has_statuses},                    \
            {"reserved", 1, (header).reserved, &(header).reserved},                                \
            {"output_count", 4, (header).output_count, &(header).output_count},                    \
            {"unit_count", 4, (header).unit_count, &(header).unit_count}, {}                       \
    }

static size_t count_stored_members(uint64_t kind) {
    return kind == UNIT_PAIR ? 2 : 1;
}

// Returns the size of one unit's values and status.
static size_t get_max_unit_bytes(const Stage *stage) {
    return stage_count_stored_columns(stage) * sizeof(double) + 1;
}

size_t units_get_max_batch_bytes(const Stage *stage, uint64_t unit_count) {
    return BATCH_HEADER_SIZE + unit_count * get_max_unit_bytes(stage);
}

uint64_t units_get_max_stage_bytes(const Stage *stage) {
    uint64_t unit_count = stage->config.units, bytes;
    if (ckd_mul(&bytes, unit_count, get_max_unit_bytes(stage)) ||
        ckd_add(&bytes, bytes, MIN(unit_count, stage->chunk_count) * BATCH_HEADER_SIZE))
        return UINT64_MAX;
    return bytes;
}

// Returns the start of `column`, given columns of `length` values. That length is `capacity` until
// the writer is closed. The statuses follow the last column.
static unsigned char *get_column(const UnitWriter *writer, size_t column, uint64_t length) {
    return writer->data + BATCH_HEADER_SIZE + column * length * sizeof(double);
}

UnitWriter unit_writer_open(const Stage *stage, uint64_t first_unit, uint64_t capacity) {
    return (UnitWriter){.stage = stage,
                        .first_unit = first_unit,
                        .capacity = capacity,
                        .data = g_malloc(units_get_max_batch_bytes(stage, capacity))};
}

void unit_writer_discard(UnitWriter *writer) {
    g_clear_pointer(&writer->data, g_free);
}

static void *get_column_end(const UnitWriter *writer, size_t column) {
    return get_column(writer, column, writer->capacity) + writer->count * sizeof(double);
}

void unit_writer_add(UnitWriter *writer, const double *const *columns, size_t count) {
    const EstimatorConfig *config = &writer->stage->config;
    size_t reported_count = stage_count_reported_outputs(writer->stage);
    for (size_t member = 0; member < count_stored_members(config->unit); member++)
        for (size_t output = 0; output < reported_count; output++)
            memcpy(get_column_end(writer, member * reported_count + output),
                   columns[member * config->output_count + output], count * sizeof(double));
    writer->count += count;
}

void unit_writer_add_failed(UnitWriter *writer) {
    for (size_t column = 0; column < stage_count_stored_columns(writer->stage); column++)
        memcpy(get_column_end(writer, column), &(double){NAN}, sizeof(double));
    unit_writer_set_status(writer, writer->first_unit + writer->count++, UNIT_FAILED);
}

void unit_writer_set_status(UnitWriter *writer, uint64_t unit, UnitStatus status) {
    if (status == UNIT_OK)
        return;
    unsigned char *statuses =
        get_column(writer, stage_count_stored_columns(writer->stage), writer->capacity);
    if (!writer->has_statuses)
        memset(statuses, UNIT_OK, writer->capacity);
    writer->has_statuses = true;
    uint64_t offset = unit - writer->first_unit;
    statuses[offset] = MAX(statuses[offset], status);
}

UnitBatch unit_writer_close(UnitWriter *writer) {
    const Stage *stage = writer->stage;
    uint64_t count = writer->count;
    size_t column_count = stage_count_stored_columns(stage);
    size_t status_bytes = writer->has_statuses ? count : 0;
    if (count < writer->capacity)
        for (size_t column = 1; column <= column_count; column++)
            memmove(get_column(writer, column, count), get_column(writer, column, writer->capacity),
                    column < column_count ? count * sizeof(double) : status_bytes);
    BatchHeader header = {.format = BATCH_FORMAT,
                          .kind = stage->config.unit,
                          .has_statuses = writer->has_statuses,
                          .output_count = stage_count_reported_outputs(stage),
                          .unit_count = count};
    header_write(writer->data, BATCH_HEADER_FIELDS(header));
    size_t size = BATCH_HEADER_SIZE + count * column_count * sizeof(double) + status_bytes;
    return (UnitBatch){writer->first_unit, count,
                       g_bytes_new_take(g_steal_pointer(&writer->data), size)};
}

bool unit_reader_open(UnitReader *reader, GBytes *bytes, Error *error) {
    ByteReader source = byte_reader_from_bytes(bytes);
    BatchHeader header = {};
    if (!header_read(&source, BATCH_HEADER_FIELDS(header), "Unit batch", ERROR_STORAGE, error))
        return false;
    if (header.format != BATCH_FORMAT)
        return fail(error, ERROR_VERSION_MISMATCH,
                    "The units are stored in format %" PRIu64 ", which requires a newer release.",
                    header.format);
    size_t size = source.remaining;
    uint64_t value_bytes = count_stored_members(header.kind) * header.output_count * sizeof(double);
    if (header.kind > UNIT_NET || header.has_statuses > 1 || header.unit_count == 0 ||
        size % header.unit_count != 0 ||
        size / header.unit_count != value_bytes + header.has_statuses)
        return fail(error, ERROR_STORAGE,
                    "A batch of stored units is corrupt: its header does not match its %zu bytes.",
                    size);
    *reader = (UnitReader){(UnitKind)header.kind, header.output_count, header.unit_count,
                           (const unsigned char *)source.next, size};
    for (size_t offset = header.unit_count * value_bytes; offset < size; offset++)
        if (reader->data[offset] > UNIT_FAILED)
            return fail(error, ERROR_STORAGE,
                        "A batch of stored units is corrupt: it has the unknown status %u.",
                        reader->data[offset]);
    return true;
}

UnitStatus unit_reader_get_unit(const UnitReader *reader, uint64_t offset, double *value,
                                double *members) {
    size_t output_count = reader->output_count;
    size_t column_count = count_stored_members(reader->kind) * output_count;
    double *stored = reader->kind == UNIT_PAIR ? members : value;
    for (size_t column = 0; column < column_count; column++)
        memcpy(stored + column, reader->data + (column * reader->count + offset) * sizeof(double),
               sizeof(double));
    if (reader->kind == UNIT_PAIR)
        for (size_t output = 0; output < output_count; output++)
            value[output] = pair_value(members[output], members[output_count + output]);
    size_t status_offset = column_count * reader->count * sizeof(double) + offset;
    return status_offset < reader->size ? reader->data[status_offset] : UNIT_OK;
}
