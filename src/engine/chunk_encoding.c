// The encoding of a chunk: a header, its status, its accumulator and its units. Only the same
// numerics version can decode it.
#include <inttypes.h>

#include "base/version.h"
#include "engine/accumulator_record.h"
#include "engine/chunk_internal.h"

#define CHUNK_HEADER(chunk)                                                                        \
    (HeaderField[]) {                                                                              \
        {"numerics_version", 8, NUMERICS_VERSION, nullptr},                                        \
            {"seed", 8, (chunk)->plan->spec->seed, nullptr},                                       \
            {"index", 8, (chunk)->index, nullptr}, {}                                              \
    }

GBytes *chunk_encode(const Chunk *chunk) {
    GByteArray *out = g_byte_array_new();
    header_append(out, CHUNK_HEADER(chunk));
    evaluation_status_encode(&chunk->status, out);
    accumulator_record_append(out, chunk->accumulator);
    if (chunk->units.bytes)
        bytes_append(out, g_bytes_get_data(chunk->units.bytes, nullptr),
                     g_bytes_get_size(chunk->units.bytes));
    return g_byte_array_free_to_bytes(out);
}

// Sets the chunk's units to `bytes`. Returns whether they are the units that `rows` produce.
static bool attach_units(Chunk *chunk, RowRange rows, GBytes *bytes) {
    const Stage *stage = chunk->stage;
    if (!stage->stores_units || stage->chunks_per_unit > 1)
        return g_bytes_get_size(bytes) == 0;
    uint64_t last_row =
        chunk->accumulator ? rows.first + rows.count - 1 : chunk->status.failure.row;
    uint64_t first_unit = stage_find_row_unit(stage, rows.first);
    chunk->units = (UnitBatch){first_unit, stage_find_row_unit(stage, last_row) + 1 - first_unit,
                               g_bytes_ref(bytes)};
    UnitReader reader;
    return unit_reader_open(&reader, bytes, &(Error){}) && reader.kind == stage->config.unit &&
           reader.output_count == stage_count_reported_outputs(stage) &&
           reader.count == chunk->units.count;
}

static bool read_chunk(Chunk *chunk, GBytes *bytes, Error *error) {
    ByteReader reader = byte_reader_from_bytes(bytes);
    RowRange rows = stage_get_chunk_rows(chunk->stage, chunk->index);
    if (!header_read(&reader, CHUNK_HEADER(chunk), "Chunk", ERROR_STORAGE, error) ||
        !evaluation_status_decode(&chunk->status, &reader, chunk->stage, rows, error))
        return false;
    RowRange accumulated_rows = evaluation_status_has_failure(&chunk->status) ? (RowRange){} : rows;
    if (!accumulator_record_read(&reader, chunk->stage, accumulated_rows, &chunk->accumulator,
                                 error))
        return false;
    g_autoptr(GBytes) units =
        g_bytes_new_from_bytes(bytes, g_bytes_get_size(bytes) - reader.remaining, reader.remaining);
    return attach_units(chunk, rows, units) ||
           fail(error, ERROR_STORAGE, "The units of chunk %" PRIu64 " are truncated or corrupt.",
                chunk->index);
}

Chunk *chunk_decode(const Plan *plan, uint64_t index, GBytes *bytes, Error *error) {
    if (index >= plan->info.chunks) {
        fail(error, ERROR_STORAGE, "There is no chunk %" PRIu64 ": the plan has %" PRIu64 ".",
             index, plan->info.chunks);
        return nullptr;
    }
    g_autoptr(Chunk) chunk = g_new(Chunk, 1);
    *chunk = (Chunk){.plan = plan, .stage = plan_find_chunk_stage(plan, index), .index = index};
    return read_chunk(chunk, bytes, error) ? g_steal_pointer(&chunk) : nullptr;
}
