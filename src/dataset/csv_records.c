// Collects libcsv's fields into records. Its strict mode is on, because otherwise a missing quote
// silently joins two rows. A line with no quote is only split at its delimiters, which takes a
// tenth of libcsv's time.
#include "dataset/csv_records.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { INITIAL_CELL_CAPACITY = 32, TEXT_BLOCK_BYTES = 4096 };

struct CsvParser {
    struct csv_parser library;
    CsvRecordHandler *handle;
    void *context;
    bool has_failed;
    Error error;

    // The current record.
    uint64_t row;
    bool follows_carriage_return, has_null_field;
    bool is_at_start; // libcsv holds no part of it
    CsvCell *cells;   // their pointers are set at its end, since `text` may move until then
    char *text;       // of all its cells
    size_t cell_count, cell_capacity, text_length, text_capacity;
};

static bool reject_record_size(CsvParser *parser) {
    parser->has_failed = true;
    return fail(&parser->error, ERROR_LIMIT_EXCEEDED,
                "Row %" PRIu64 " exceeds the limit of %d cells or %d bytes. Check it for a quote "
                "that is not closed.",
                parser->row, MAX_CSV_CELL_COUNT, MAX_CSV_RECORD_BYTES);
}

static void reserve_cell(CsvParser *parser, size_t length) {
    if (parser->cell_count == parser->cell_capacity) {
        parser->cell_capacity = MAX(2 * parser->cell_capacity, INITIAL_CELL_CAPACITY);
        parser->cells = g_renew(CsvCell, parser->cells, parser->cell_capacity);
    }
    if (parser->text_length + length >= parser->text_capacity) {
        parser->text_capacity = 2 * parser->text_length + length + TEXT_BLOCK_BYTES;
        parser->text = g_realloc(parser->text, parser->text_capacity);
    }
}

// `field` is null if it is empty and has no quotes.
static void add_cell(void *field, size_t length, void *context) {
    CsvParser *parser = context;
    if (parser->has_failed)
        return;
    if (parser->cell_count == MAX_CSV_CELL_COUNT ||
        length > MAX_CSV_RECORD_BYTES - parser->text_length) {
        reject_record_size(parser);
        return;
    }
    parser->has_null_field = !field;
    const char *text = field ? field : "";
    for (; length > 0 && *text == ' '; length--)
        text++;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    reserve_cell(parser, length);
    memcpy(parser->text + parser->text_length, text, length);
    parser->cells[parser->cell_count++].length = length;
    parser->text_length += length;
}

// libcsv reports the CR and the LF of one line break separately.
static void end_record(int terminator, void *context) {
    CsvParser *parser = context;
    if (parser->has_failed)
        return;
    if (parser->text_length > 0 || (parser->cell_count == 1 && !parser->has_null_field)) {
        const char *text = parser->text;
        for (size_t i = 0; i < parser->cell_count; text += parser->cells[i++].length)
            parser->cells[i].text = text;
        CsvRecord record = {parser->row, parser->cells, parser->cell_count};
        parser->has_failed = !parser->handle(parser->context, &record, &parser->error);
    }
    parser->row +=
        !(terminator == CSV_LF && parser->follows_carriage_return && parser->cell_count == 0);
    parser->follows_carriage_return = terminator == CSV_CR;
    parser->cell_count = parser->text_length = 0;
    parser->is_at_start = true;
}

// A quote that is not closed would otherwise make libcsv's buffer as large as the file.
static void *allocate_field_buffer(void *buffer, size_t size) {
    return size <= MAX_CSV_RECORD_BYTES ? realloc(buffer, size) : nullptr;
}

CsvParser *csv_parser_new(char delimiter, CsvRecordHandler *handle, void *context) {
    CsvParser *parser = g_new0(CsvParser, 1);
    parser->handle = handle;
    parser->context = context;
    parser->row = 1;
    parser->is_at_start = true;
    csv_init(&parser->library, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser->library, (unsigned char)delimiter);
    csv_set_blk_size(&parser->library, TEXT_BLOCK_BYTES);
    csv_set_realloc_func(&parser->library, allocate_field_buffer);
    return parser;
}

void csv_parser_free(CsvParser *parser) {
    if (!parser)
        return;
    csv_free(&parser->library);
    g_free(parser->cells);
    g_free(parser->text);
    g_free(parser);
}

static bool check_status(CsvParser *parser, Error *error) {
    int status = csv_error(&parser->library);
    if (!parser->has_failed && status == CSV_EPARSE)
        fail(&parser->error, ERROR_INVALID_VALUE,
             "In row %" PRIu64 ", column %zu has a quote that is misplaced or not closed. Put "
             "quotes around the whole cell and double each quote within it, or pass the file's "
             "`delimiter`.",
             parser->row, parser->cell_count + 1);
    else if (!parser->has_failed && status != CSV_SUCCESS)
        reject_record_size(parser);
    parser->has_failed |= status != CSV_SUCCESS;
    if (parser->has_failed)
        *error = parser->error;
    return !parser->has_failed;
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t';
}

// If the `size` bytes of `line` are a whole record with no quote, reports its cells as libcsv
// would, and returns true.
static bool split_plain_line(CsvParser *parser, const char *line, size_t size) {
    if (!parser->is_at_start || size < 3 || size > MAX_CSV_RECORD_BYTES / 2 ||
        line[size - 1] != '\n')
        return false;
    const char *end = line + size - 1 - (line[size - 2] == '\r');
    if (is_blank(*line) || memchr(line, '"', size) || memchr(line, '\r', (size_t)(end - line)))
        return false;
    for (const char *next = line; next <= end;) {
        const char *first = next;
        const char *last = memchr(first, csv_get_delim(&parser->library), (size_t)(end - first));
        last = last ? last : end;
        next = last + 1;
        while (first < last && is_blank(*first))
            first++;
        while (first < last && is_blank(last[-1]))
            last--;
        add_cell(first < last ? (void *)first : nullptr, (size_t)(last - first), parser);
    }
    end_record(CSV_LF, parser);
    return true;
}

bool csv_parser_feed(CsvParser *parser, const char *bytes, size_t size, Error *error) {
    while (size > 0 && !parser->has_failed && csv_error(&parser->library) == CSV_SUCCESS) {
        const char *line_feed = memchr(bytes, '\n', size);
        size_t line_size = line_feed ? (size_t)(line_feed + 1 - bytes) : size;
        if (!split_plain_line(parser, bytes, line_size)) {
            // A carriage return may end a record within the line, so only its last byte counts.
            csv_parse(&parser->library, bytes, line_size - 1, add_cell, end_record, parser);
            parser->is_at_start = false;
            if (csv_error(&parser->library) == CSV_SUCCESS)
                csv_parse(&parser->library, bytes + line_size - 1, 1, add_cell, end_record, parser);
        }
        bytes += line_size;
        size -= line_size;
    }
    return check_status(parser, error);
}

bool csv_parser_finish(CsvParser *parser, Error *error) {
    if (!parser->has_failed)
        csv_fini(&parser->library, add_cell, end_record, parser);
    return check_status(parser, error);
}

bool csv_cell_is_one_of(CsvCell cell, const char *const *words) {
    for (; *words; words++)
        if (cell.length == strlen(*words) &&
            g_ascii_strncasecmp(cell.text, *words, cell.length) == 0)
            return true;
    return false;
}

CsvExcerpt csv_cell_get_excerpt(CsvCell cell) {
    char start[sizeof(CsvExcerpt) + 1] = {};
    memcpy(start, cell.text, MIN(cell.length, sizeof(CsvExcerpt)));
    CsvExcerpt excerpt = {};
    text_copy(excerpt.text, start, sizeof excerpt.text);
    return excerpt;
}
