// Encodes an accumulator as a header that identifies its configuration and rows, then its state,
// then an XXH3 checksum of both.
#include <xxhash.h>

#include "base/bytes.h"
#include "stats/accumulators/covariance.h"
#include "stats/accumulators/quantile_sketches.h"

typedef struct {
    HeaderField fields[8];
} AccumulatorHeader;

static AccumulatorHeader make_header(const Accumulator *accumulator) {
    const EstimatorConfig *config = accumulator->config;
    return (AccumulatorHeader){{
        {"unit", 8, .value = config->unit},
        {"unit_count", 8, .value = config->units},
        {"unit_row_count", 8, .value = estimator_count_unit_rows(config)},
        {"member_count", 8, .value = estimator_count_members(config)},
        {"series_count", 8, .value = accumulator->series_count},
        {"first_row", 8, .value = accumulator->first_row},
        {"row_count", 8, .value = accumulator->rows},
        {},
    }};
}

static void write_segments(GByteArray *out, const RowSegments *segments) {
    bytes_append(out, segments->records, segments->count * segments->width * sizeof(double));
}

static bool read_segments(ByteReader *reader, const Accumulator *accumulator,
                          RowSegments *segments) {
    if (accumulator->rows > 0)
        segments_grow(segments,
                      segments_count_required(segments, accumulator_get_end_row(accumulator)));
    return bytes_read(reader, segments->records,
                      segments->count * segments->width * sizeof(double));
}

void accumulator_encode(const Accumulator *accumulator, GByteArray *out) {
    size_t start = out->len;
    header_append(out, make_header(accumulator).fields);
    bytes_append(out, accumulator->series, accumulator->series_count * sizeof(SeriesAccumulator));
    bytes_append(out, accumulator->comoments.products,
                 triangle_size(accumulator->comoments.count) * sizeof(double));
    write_segments(out, &accumulator->extremes);
    write_segments(out, &accumulator->row_sample);
    write_segments(out, &accumulator->pick_freeze);
    quantile_sketches_encode(accumulator, out);
    uint64_t checksum = XXH3_64bits(out->data + start, out->len - start);
    bytes_append(out, &checksum, sizeof checksum);
}

static bool read_state(ByteReader *reader, Accumulator *accumulator) {
    return header_read(reader, make_header(accumulator).fields, "Accumulator", ERROR_INTERNAL,
                       &(Error){}) &&
           bytes_read(reader, accumulator->series,
                      accumulator->series_count * sizeof(SeriesAccumulator)) &&
           bytes_read(reader, accumulator->comoments.products,
                      triangle_size(accumulator->comoments.count) * sizeof(double)) &&
           read_segments(reader, accumulator, &accumulator->extremes) &&
           read_segments(reader, accumulator, &accumulator->row_sample) &&
           read_segments(reader, accumulator, &accumulator->pick_freeze) &&
           quantile_sketches_decode(reader, accumulator);
}

Accumulator *accumulator_decode(const EstimatorConfig *config, uint64_t first_row, uint64_t rows,
                                const void *bytes, size_t size) {
    if (first_row > estimator_count_rows(config) || rows > estimator_count_rows(config) - first_row)
        return nullptr;
    g_autoptr(Accumulator) accumulator = accumulator_new(config, first_row);
    accumulator->rows = rows;
    ByteReader reader = {bytes, size};
    uint64_t checksum;
    bool is_intact = read_state(&reader, accumulator) &&
                     bytes_read(&reader, &checksum, sizeof checksum) && reader.remaining == 0 &&
                     checksum == XXH3_64bits(bytes, size - sizeof checksum);
    return is_intact ? g_steal_pointer(&accumulator) : nullptr;
}
