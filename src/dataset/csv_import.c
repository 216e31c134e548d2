// Buffers the start of the file to detect its layout, and then converts and hashes its records.
#include "dataset/csv_import.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/text.h"
#include "dataset/csv_layout.h"
#include "dataset/csv_number.h"

static const char *const total_labels[] = {"total", "total:", "totals", "grand total",
                                           "sum",   "summe",  "gesamt", nullptr};

struct CsvImport {
    crypto_generichash_state hash; // of the names, and of `rows` up to `hashed_count`
    Arena *arena;
    CsvOptions options;
    GString *prefix;   // until the layout is known; or the part of a binary row
    CsvParser *parser; // from then on
    CsvLayout layout;
    DatasetColumn *columns;
    DatasetInfo info;
    GArray *rows; // of double
    size_t hashed_count;
    uint64_t total_row; // the latest row of data, if its first cell labels it as a total; or 0
};

CsvImport *csv_import_new(CsvOptions options) {
    CsvImport *import = g_aligned_alloc0(1, sizeof *import, alignof(CsvImport));
    import->arena = arena_new();
    import->options = options;
    import->prefix = arena_new_string(import->arena);
    import->rows = g_array_new(false, false, sizeof(double));
    return import;
}

void csv_import_free(CsvImport *import) {
    if (!import)
        return;
    csv_parser_free(import->parser);
    g_array_unref(import->rows);
    arena_free(import->arena);
    g_aligned_free(import);
}

// Reads a cell of a field that has shown no decimal mark, and records any that this cell shows.
// If the cell is ambiguous, sets `value` to NaN and fails.
static bool read_undecided_cell(const CsvLayout *layout, CsvField *field, CsvCell cell,
                                uint64_t row, double *value, Error *error) {
    CsvReadings readings = csv_parse_readings(cell);
    *value = NAN;
    field->decimal_mark = csv_readings_get_mark(readings);
    if (!field->decimal_mark && islessgreater(readings.with_point, readings.with_comma)) {
        char mark = layout->default_decimal_mark;
        if (!mark || !memchr(cell.text, mark, cell.length))
            return fail_field(error, ERROR_INVALID_VALUE, "decimal",
                              "In row %" PRIu64 ", the column '%.200s' is \"%s\", which is "
                              "ambiguous. Pass decimal=point to read it as %s, or decimal=comma "
                              "to read it as %s.",
                              row, field->name, csv_cell_get_excerpt(cell).text,
                              text_number(readings.with_point).text,
                              text_number(readings.with_comma).text);
        field->decimal_mark = mark;
    }
    *value = field->decimal_mark == ',' ? readings.with_comma : readings.with_point;
    return true;
}

static bool check_cell_positions(const CsvLayout *layout, const CsvRecord *record, Error *error) {
    if (record->cell_count < layout->min_cell_count) {
        size_t missing = record->cell_count;
        while (!layout->fields[missing].name)
            missing++;
        return fail(error, ERROR_INVALID_VALUE,
                    "Row %" PRIu64 " ends before the column '%.200s'. Complete it or, if the data "
                    "ends above it, pass last_row=%" PRIu64 ".",
                    record->row, layout->fields[missing].name, record->row - 1);
    }
    for (size_t k = 0; k < record->cell_count; k++)
        if ((k >= layout->field_count || !layout->fields[k].name) && record->cells[k].length > 0)
            return fail(error, ERROR_INVALID_VALUE,
                        "In row %" PRIu64 ", column %zu is \"%s\", but has no name in the header. "
                        "Put quotes around a cell that contains the delimiter, or pass the file's "
                        "`delimiter`, `header_row` or `last_row`.",
                        record->row, k + 1, csv_cell_get_excerpt(record->cells[k]).text);
    return true;
}

// A CsvRecordHandler.
static bool read_record(void *context, const CsvRecord *record, Error *error) {
    CsvImport *import = context;
    const CsvLayout *layout = &import->layout;
    bool is_empty = record->cell_count == 1 && record->cells[0].length == 0;
    if (record->row < layout->first_row || record->row > layout->last_row ||
        (is_empty && layout->field_count > 1))
        return true;
    if (!check_cell_positions(layout, record, error))
        return false;
    size_t first_index = import->rows->len;
    g_array_set_size(import->rows, (guint)(first_index + layout->column_count));
    double *value = &g_array_index(import->rows, double, first_index);
    DatasetColumn *column = import->columns;
    for (size_t k = 0; k < layout->field_count; k++) {
        CsvField *field = &layout->fields[k];
        if (!field->name)
            continue;
        CsvCell cell = csv_record_get_cell(record, k);
        if (field->decimal_mark)
            *value = csv_parse_number(cell, field->decimal_mark);
        else if (!read_undecided_cell(layout, field, cell, record->row, value, error) &&
                 column->invalid_row == 0) // otherwise its meaning does not matter
            return false;
        if (isnan(*value) && column->invalid_row == 0) {
            column->invalid_row = record->row;
            column->invalid_cell =
                arena_copy_string(import->arena, csv_cell_get_excerpt(cell).text);
        }
        value++;
        column++;
    }
    bool is_total = isnan(g_array_index(import->rows, double, first_index)) &&
                    csv_cell_is_one_of(record->cells[0], total_labels);
    import->total_row = is_total ? record->row : 0;
    import->info.row_count++;
    return true;
}

// An id hashes each name with its NUL, one more NUL, and the little-endian doubles by rows. Ids are
// stored, so this encoding never changes.
static void create_columns(CsvImport *import) {
    const CsvLayout *layout = &import->layout;
    import->columns = ARENA_NEW(import->arena, DatasetColumn, layout->column_count);
    import->info.columns = import->columns;
    crypto_generichash_init(&import->hash, nullptr, 0, DATASET_ID_LENGTH / 2);
    for (size_t k = 0; k < layout->field_count; k++) {
        const char *name = layout->fields[k].name;
        if (!name)
            continue;
        import->columns[import->info.column_count++].name = name;
        crypto_generichash_update(&import->hash, (const unsigned char *)name, strlen(name) + 1);
    }
    crypto_generichash_update(&import->hash, (const unsigned char *)"", 1);
}

static bool start_parser(CsvImport *import, bool is_whole_file, Error *error) {
    size_t offset = g_str_has_prefix(import->prefix->str, CSV_BYTE_ORDER_MARK)
                        ? strlen(CSV_BYTE_ORDER_MARK)
                        : 0;
    CsvPrefix prefix = {import->prefix->str + offset, import->prefix->len - offset, is_whole_file};
    if (!csv_detect_layout(prefix, import->options, import->arena, &import->layout, error))
        return false;
    create_columns(import);
    import->parser = csv_parser_new(import->layout.delimiter, read_record, import);
    return csv_parser_feed(import->parser, prefix.text, prefix.length, error);
}

// A CsvRecordHandler.
static bool read_binary_header(void *context, const CsvRecord *record, Error *error) {
    CsvImport *import = context;
    if (import->columns)
        return fail_field(error, ERROR_INVALID_VALUE, "header_bytes",
                          "The first `header_bytes` bytes have more than one row.");
    if (!csv_name_columns(record, import->arena, &import->layout, error))
        return false;
    create_columns(import);
    return true;
}

// Moves the whole rows of doubles from `prefix` to `rows`.
static void convert_binary_rows(CsvImport *import) {
    size_t width = import->layout.column_count, first_index = import->rows->len;
    size_t row_count = import->prefix->len / sizeof(double) / width, count = row_count * width;
    g_array_append_vals(import->rows, import->prefix->str, (guint)count);
    g_string_erase(import->prefix, 0, (gssize)(count * sizeof(double)));
    for (size_t i = 0; i < count; i++) {
        double *value = &g_array_index(import->rows, double, first_index + i);
        if (isfinite(*value))
            continue;
        DatasetColumn *column = &import->columns[i % width];
        if (column->invalid_row == 0) {
            column->invalid_row = import->layout.first_row + import->info.row_count + i / width;
            column->invalid_cell = isnan(*value) ? "nan" : *value > 0 ? "inf" : "-inf";
        }
        *value = NAN;
    }
    import->info.row_count += row_count;
}

static bool read_binary(CsvImport *import, const char *bytes, size_t size, bool is_last,
                        Error *error) {
    size_t header_bytes = import->options.header_bytes;
    GString *pending = g_string_append_len(import->prefix, bytes, (gssize)size);
    if (!import->parser && pending->len >= header_bytes) {
        if (memchr(pending->str, '\0', header_bytes))
            return fail_field(
                error, ERROR_INVALID_VALUE, "header_bytes",
                "The first `header_bytes` bytes have a NUL, so they are not a header.");
        import->parser = csv_parser_new(',', read_binary_header, import);
        if (!csv_parser_feed(import->parser, pending->str, header_bytes, error) ||
            !csv_parser_finish(import->parser, error))
            return false;
        g_string_erase(pending, 0, (gssize)header_bytes);
    }
    if (import->columns)
        convert_binary_rows(import);
    else if (import->parser || is_last)
        return fail_field(error, ERROR_INVALID_VALUE, "header_bytes",
                          "The body has no header of `header_bytes` bytes.");
    return !is_last || pending->len == 0 ||
           fail_field(error, ERROR_INVALID_VALUE, "header_bytes",
                      "The last row has %zu bytes, but its %zu columns need 8 each.", pending->len,
                      import->layout.column_count);
}

static void hash_new_rows(CsvImport *import) {
    size_t count = import->rows->len - import->hashed_count;
    if (count > 0)
        crypto_generichash_update(
            &import->hash,
            (const unsigned char *)&g_array_index(import->rows, double, import->hashed_count),
            count * sizeof(double));
    import->hashed_count += count;
}

static bool finish_import(CsvImport *import, Error *error) {
    if (import->info.row_count == 0)
        return fail(error, ERROR_INVALID_VALUE, "The file has no data from row %" PRIu64 " on.",
                    import->layout.first_row);
    if (import->total_row && !import->options.last_row)
        return fail_field(
            error, ERROR_INVALID_VALUE, "last_row",
            "In row %" PRIu64
            ", the column '%.200s' labels the last row as a total. Pass last_row=%" PRIu64
            " to omit it, or last_row=%" PRIu64 " if it is data.",
            import->total_row, import->columns[0].name, import->total_row - 1, import->total_row);
    unsigned char digest[DATASET_ID_LENGTH / 2];
    crypto_generichash_final(&import->hash, digest, sizeof digest);
    import->info.id = sodium_bin2hex(ARENA_NEW(import->arena, char, DATASET_ID_LENGTH + 1),
                                     DATASET_ID_LENGTH + 1, digest, sizeof digest);
    return true;
}

static bool read_text(CsvImport *import, const char *bytes, size_t size, bool is_last,
                      Error *error) {
    if (!import->parser) {
        size_t prefix_size = MIN(size, CSV_SAMPLE_BYTES - import->prefix->len);
        g_string_append_len(import->prefix, bytes, (gssize)prefix_size);
        bytes += prefix_size;
        size -= prefix_size;
        if (size == 0 && !is_last)
            return true;
        if (!start_parser(import, size == 0, error))
            return false;
    }
    return csv_parser_feed(import->parser, bytes, size, error) &&
           (!is_last || csv_parser_finish(import->parser, error));
}

bool csv_import_read(CsvImport *import, const char *bytes, size_t size, bool is_last,
                     Error *error) {
    if (!(import->options.header_bytes ? read_binary : read_text)(import, bytes, size, is_last,
                                                                  error))
        return false;
    hash_new_rows(import);
    return !is_last || finish_import(import, error);
}

GBytes *csv_import_take_rows(CsvImport *import) {
    size_t count;
    void *values = g_array_steal(import->rows, &count);
    import->hashed_count = 0;
    return g_bytes_new_take(values, count * sizeof(double));
}

const DatasetInfo *csv_import_get_info(const CsvImport *import) {
    return &import->info;
}
