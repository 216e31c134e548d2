// Collects and summarizes a sample of records.
#include "dataset/csv_sample.h"

#include <math.h>

#include "dataset/csv_number.h"

enum { MAX_SAMPLE_CELL_COUNT = 8 * MAX_CSV_CELL_COUNT };

typedef struct {
    CsvSample *sample;
    size_t cell_count;
} SampleCollector;

bool csv_cell_is_number(CsvCell cell) {
    CsvReadings readings = csv_parse_readings(cell);
    return !isnan(readings.with_point) || !isnan(readings.with_comma);
}

static bool is_excluded(const CsvOptions *options, uint64_t row) {
    if (row == options->header_row)
        return false;
    return row < options->header_row || (options->last_row && row > options->last_row) ||
           (row < options->first_row && (options->header_row || options->has_no_header));
}

// A CsvRecordHandler. It stops the parser, with no error code, when the sample is full.
static bool collect_record(void *context, const CsvRecord *record, Error *error) {
    SampleCollector *collector = context;
    CsvSample *sample = collector->sample;
    if (is_excluded(&sample->options, record->row))
        return true;
    CsvCell *cells = ARENA_NEW(sample->arena, CsvCell, record->cell_count);
    for (size_t i = 0; i < record->cell_count; i++) {
        CsvCell cell = record->cells[i];
        cells[i].text = cell.length ? arena_copy(sample->arena, cell.text, cell.length, 1) : "";
        cells[i].length = cell.length;
    }
    sample->records[sample->record_count++] = (CsvRecord){record->row, cells, record->cell_count};
    collector->cell_count += record->cell_count;
    error->code = ERROR_NONE;
    return sample->record_count < MAX_SAMPLE_RECORD_COUNT &&
           collector->cell_count < MAX_SAMPLE_CELL_COUNT;
}

static uint64_t count_number_digits(const CsvRecord *record) {
    uint64_t count = 0;
    for (size_t i = 0; i < record->cell_count; i++) {
        CsvCell cell = record->cells[i];
        size_t length = csv_cell_is_number(cell) ? cell.length : 0;
        for (size_t k = 0; k < length; k++)
            count += g_ascii_isdigit(cell.text[k]);
    }
    return count;
}

static void summarize_records(CsvSample *sample) {
    size_t max_width = 0;
    for (size_t i = 0; i < sample->record_count; i++)
        max_width = MAX(max_width, sample->records[i].cell_count);
    g_autofree unsigned *width_counts = g_new0(unsigned, max_width + 1);
    g_autofree bool *is_numeric = g_new0(bool, MAX_SAMPLE_RECORD_COUNT);
    for (size_t i = 0; i < sample->record_count; i++) {
        uint64_t digit_count = count_number_digits(&sample->records[i]);
        size_t width = sample->records[i].cell_count;
        sample->digit_count += digit_count;
        is_numeric[i] = digit_count > 0;
        if (is_numeric[i] && ++width_counts[width] > width_counts[sample->width])
            sample->width = width;
    }
    sample->has_content = ARENA_NEW(sample->arena, bool, sample->width);
    sample->has_number = ARENA_NEW(sample->arena, bool, sample->width);
    for (size_t i = 0; i < sample->record_count; i++) {
        const CsvRecord *record = &sample->records[i];
        if (!is_numeric[i] || record->cell_count != sample->width)
            continue;
        for (size_t k = 0; k < sample->width; k++) {
            sample->has_content[k] |= record->cells[k].length > 0;
            sample->has_number[k] = sample->has_number[k] || csv_cell_is_number(record->cells[k]);
        }
    }
}

CsvSample *csv_sample_new(CsvPrefix prefix, CsvOptions options) {
    Arena *arena = arena_new();
    CsvSample *sample = ARENA_NEW(arena, CsvSample, 1);
    *sample = (CsvSample){arena, options,
                          .records = ARENA_NEW(arena, CsvRecord, MAX_SAMPLE_RECORD_COUNT)};
    SampleCollector collector = {.sample = sample};
    g_autoptr(CsvParser) parser = csv_parser_new(options.delimiter, collect_record, &collector);
    if (csv_parser_feed(parser, prefix.text, prefix.length, &sample->syntax_error) &&
        prefix.is_whole_file)
        csv_parser_finish(parser, &sample->syntax_error);
    summarize_records(sample);
    return sample;
}

void csv_sample_free(CsvSample *sample) {
    if (sample)
        arena_free(sample->arena);
}
