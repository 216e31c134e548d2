// Chooses the delimiter under which the most digits are parts of numbers, and names the columns.
#include "dataset/csv_layout.h"

#include <inttypes.h>
#include <string.h>

#include "base/csv_writer.h"
#include "dataset/csv_header.h"
#include "dataset/csv_number.h"

enum { MAX_COLUMN_NAME_BYTES = 1024 };

typedef struct {
    CsvSample *sample;
    bool has_header;
    CsvHeader header;
    Error error; // unless it `has_header`
} DelimiterCandidate;

// A tie arises where "1,5" is one number or two, and the header decides it.
static bool is_better(const DelimiterCandidate *a, const DelimiterCandidate *b) {
    if (a->sample->digit_count != b->sample->digit_count)
        return a->sample->digit_count > b->sample->digit_count;
    if (a->has_header != b->has_header)
        return a->has_header;
    return a->sample->width > b->sample->width;
}

// The caller frees the sample of the result.
static DelimiterCandidate choose_delimiter(CsvPrefix prefix, CsvOptions options) {
    const char given[] = {options.delimiter, '\0'};
    DelimiterCandidate best = {};
    for (const char *delimiter = *given ? given : ",;\t|"; *delimiter; delimiter++) {
        options.delimiter = *delimiter;
        DelimiterCandidate candidate = {.sample = csv_sample_new(prefix, options)};
        candidate.has_header =
            csv_find_header(candidate.sample, prefix, &candidate.header, &candidate.error);
        bool is_best = !best.sample || is_better(&candidate, &best);
        csv_sample_free(is_best ? best.sample : candidate.sample);
        if (is_best)
            best = candidate;
    }
    return best;
}

// Excel's plain "CSV" is in the system's code page, and a name is the only text that is kept. A
// name loses the apostrophe that csv_write_text puts before a formula.
static char *decode_name(CsvCell cell, Arena *arena) {
    g_autofree char *text = g_strndup(cell.text, cell.length);
    char *converted = g_utf8_validate(text, -1, nullptr)
                          ? nullptr
                          : g_convert(text, -1, "UTF-8", "WINDOWS-1252", nullptr, nullptr, nullptr);
    char *name = arena_adopt(arena, converted ? converted : g_utf8_make_valid(text, -1), g_free);
    return name + (*name == '\'' && csv_is_formula(name + 1));
}

// A file keeps its byte order mark when a title is put before it.
static CsvCell skip_byte_order_marks(CsvCell cell) {
    size_t mark_length = strlen(CSV_BYTE_ORDER_MARK);
    for (;;) {
        if (cell.length >= mark_length && memcmp(cell.text, CSV_BYTE_ORDER_MARK, mark_length) == 0)
            cell = (CsvCell){cell.text + mark_length, cell.length - mark_length};
        else if (cell.length > 0 && *cell.text == ' ')
            cell = (CsvCell){cell.text + 1, cell.length - 1};
        else
            return cell;
    }
}

static void name_fields(const CsvSample *sample, const CsvHeader *header, Arena *arena,
                        CsvLayout *layout) {
    size_t header_width = header->first_position + header->record.cell_count;
    layout->field_count = header->record.row ? header_width : sample->width;
    layout->fields = ARENA_NEW(arena, CsvField, layout->field_count);
    for (size_t k = 0; k < layout->field_count; k++) {
        CsvCell cell = k < header->first_position
                           ? (CsvCell){"", 0}
                           : csv_record_get_cell(&header->record, k - header->first_position);
        cell = skip_byte_order_marks(cell);
        if (cell.length > 0)
            layout->fields[k].name = decode_name(cell, arena);
        else if (k < sample->width && sample->has_content[k])
            layout->fields[k].name = arena_printf(arena, "column_%zu", k + 1);
        layout->column_count += layout->fields[k].name != nullptr;
        if (k < sample->width && sample->has_number[k])
            layout->min_cell_count = k + 1;
    }
    // So that the values are at most 16 times as large as the file.
    layout->min_cell_count = MAX(layout->min_cell_count, (layout->column_count + 1) / 2);
}

static bool check_names(const CsvLayout *layout, uint64_t header_row, Error *error) {
    g_autoptr(GHashTable) fields_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t k = 0; k < layout->field_count; k++) {
        const char *name = layout->fields[k].name;
        if (!name)
            continue;
        if (strlen(name) > MAX_COLUMN_NAME_BYTES)
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "In row %" PRIu64 ", the name of column %zu exceeds the limit of %d bytes.",
                        header_row, k + 1, MAX_COLUMN_NAME_BYTES);
        const CsvField *earlier = g_hash_table_lookup(fields_by_name, name);
        if (earlier)
            return fail(error, ERROR_INVALID_VALUE,
                        "In row %" PRIu64 ", columns %td and %zu are both named '%.200s'. Rename "
                        "one, or pass another `header_row`.",
                        header_row, earlier - layout->fields + 1, k + 1, name);
        g_hash_table_insert(fields_by_name, (void *)name, &layout->fields[k]);
    }
    return layout->column_count > 0 ||
           fail(error, ERROR_INVALID_VALUE, "Row %" PRIu64 " names no column.", header_row);
}

bool csv_name_columns(const CsvRecord *header, Arena *arena, CsvLayout *layout, Error *error) {
    *layout = (CsvLayout){.first_row = header->row + 1};
    name_fields(&(CsvSample){}, &(CsvHeader){.record = *header}, arena, layout);
    return check_names(layout, header->row, error) &&
           (layout->column_count == layout->field_count ||
            fail(error, ERROR_INVALID_VALUE, "With `header_bytes`, every column needs a name."));
}

static void detect_decimal_marks(const CsvSample *sample, CsvLayout *layout) {
    bool has_point = false, has_comma = false;
    for (size_t k = 0; k < layout->field_count; k++) {
        char mark = sample->options.decimal_mark;
        for (size_t i = 0; i < sample->record_count && !mark; i++)
            if (sample->records[i].row >= layout->first_row)
                mark = csv_readings_get_mark(
                    csv_parse_readings(csv_record_get_cell(&sample->records[i], k)));
        layout->fields[k].decimal_mark = mark;
        has_point |= mark == '.';
        has_comma |= mark == ',';
    }
    if (!has_comma && (has_point || layout->delimiter == ','))
        layout->default_decimal_mark = '.';
    else if (has_comma && !has_point)
        layout->default_decimal_mark = ',';
}

static bool check_is_text(CsvPrefix prefix, Error *error) {
    return !memchr(prefix.text, '\0', prefix.length) ||
           fail(error, ERROR_INVALID_VALUE,
                "The file has NUL bytes, so it is UTF-16, compressed or a workbook. Save it as "
                "CSV in UTF-8.");
}

bool csv_detect_layout(CsvPrefix prefix, CsvOptions options, Arena *arena, CsvLayout *layout,
                       Error *error) {
    if (!check_is_text(prefix, error))
        return false;
    DelimiterCandidate best = choose_delimiter(prefix, options);
    g_autoptr(CsvSample) sample = best.sample;
    if (!best.has_header) {
        *error = best.error;
        return false;
    }
    *layout = (CsvLayout){.delimiter = sample->options.delimiter,
                          .first_row = MAX(best.header.record.row + 1, options.first_row),
                          .last_row = options.last_row ? options.last_row : UINT64_MAX};
    name_fields(sample, &best.header, arena, layout);
    detect_decimal_marks(sample, layout);
    return check_names(layout, best.header.record.row, error);
}
