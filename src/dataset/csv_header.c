// A header is a record above the numbers that names most of their columns. A title fills too few
// columns, starts with '#', or is followed by an empty row.
#include "dataset/csv_header.h"

#include <inttypes.h>
#include <string.h>

// What a record has in the positions where the sample has numbers.
typedef struct {
    size_t position_count, number_count, word_count;
} RecordContents;

static const char *const missing_values[] = {"",     "na",  "n/a",  "#n/a", "nan",
                                             "null", "inf", "-inf", nullptr};

static RecordContents classify_record(const CsvSample *sample, const CsvRecord *record) {
    RecordContents contents = {};
    for (size_t k = 0; k < sample->width; k++) {
        if (!sample->has_number[k])
            continue;
        CsvCell cell = csv_record_get_cell(record, k);
        contents.position_count++;
        if (csv_cell_is_number(cell))
            contents.number_count++;
        else if (!csv_cell_is_one_of(cell, missing_values))
            contents.word_count++;
    }
    return contents;
}

static bool is_mostly_numbers(const CsvSample *sample, const CsvRecord *record) {
    RecordContents contents = classify_record(sample, record);
    return record->cell_count >= sample->width &&
           2 * contents.number_count > contents.position_count;
}

// The first column does not count unless it is the only one: a title fills it, and the header of an
// index does not.
static bool names_majority_of_columns(const CsvSample *sample, const CsvRecord *record) {
    size_t column_count = 0, named_count = 0;
    bool is_first_named = false;
    for (size_t k = 0; k < sample->width; k++) {
        if (!sample->has_content[k])
            continue;
        if (k >= record->cell_count)
            return false;
        if (column_count++ == 0)
            is_first_named = record->cells[k].length > 0;
        else
            named_count += record->cells[k].length > 0;
    }
    return column_count == 1 ? is_first_named : 2 * named_count >= column_count;
}

// Returns whether `record` has only words above the numbers, apart from that of an index column.
static bool is_all_words(const CsvSample *sample, const CsvRecord *record) {
    RecordContents contents = classify_record(sample, record);
    bool has_unnamed_index = sample->has_number[0] && record->cells[0].length == 0;
    return contents.word_count > 0 &&
           contents.word_count + has_unnamed_index == contents.position_count &&
           names_majority_of_columns(sample, record);
}

static bool is_comment(const CsvRecord *record) {
    return record->cells[0].length > 0 && record->cells[0].text[0] == '#';
}

static bool reject_lack_of_numbers(const CsvSample *sample, Error *error) {
    if (sample->syntax_error.code != ERROR_NONE) {
        *error = sample->syntax_error;
        return false;
    }
    if (sample->record_count < 2)
        return fail(error, ERROR_INVALID_VALUE,
                    "The file has no rows of data. It needs a header row, and numbers below it.");
    const CsvRecord *record = &sample->records[1];
    return fail(error, ERROR_INVALID_VALUE,
                "The file has no numbers in its first %zu rows: in row %" PRIu64 ", the column "
                "'%s' is \"%s\". Write numbers without units, or pass the file's `delimiter`.",
                sample->record_count, record->row,
                csv_cell_get_excerpt(sample->records[0].cells[0]).text,
                csv_cell_get_excerpt(record->cells[0]).text);
}

static size_t find_first_number_position(const CsvSample *sample) {
    size_t position = 0;
    while (!sample->has_number[position])
        position++;
    return position;
}

static bool reject_missing_header(const CsvSample *sample, const CsvRecord *record, Error *error) {
    size_t position = find_first_number_position(sample);
    fail_field(error, ERROR_INVALID_VALUE, "header_row",
               "No header names the %zu columns of row %" PRIu64 ", whose column %zu is \"%s\". "
               "Pass header_row=%" PRIu64 " if that row is the header, or header_row=0 if there "
               "is none.",
               record->cell_count, record->row, position + 1,
               csv_cell_get_excerpt(csv_record_get_cell(record, position)).text, record->row);
    if (record > sample->records && record[-1].cell_count < record->cell_count)
        error_append(error,
                     " Row %" PRIu64 " has only %zu: if the numbers contain the `delimiter`, put "
                     "them in quotes.",
                     record[-1].row, record[-1].cell_count);
    return false;
}

static bool reject_two_headers(const CsvSample *sample, const CsvRecord *first, Error *error) {
    const CsvRecord *second = first + 1;
    size_t position = sample->width - 1;
    while (!sample->has_number[position])
        position--;
    return fail_field(error, ERROR_INVALID_VALUE, "header_row",
                      "In row %" PRIu64 ", the column '%s' is \"%s\", not a number, so either that "
                      "row or row %" PRIu64 " may be the header. Pass header_row=%" PRIu64
                      " if a title is above the header, or first_row=%" PRIu64
                      " to skip a row below it.",
                      second->row, csv_cell_get_excerpt(first->cells[position]).text,
                      csv_cell_get_excerpt(second->cells[position]).text, first->row, second->row,
                      second->row + 1);
}

static bool detect_header(const CsvSample *sample, CsvHeader *header, Error *error) {
    g_assert(sample->records && sample->record_count > 0);
    const CsvRecord *record = sample->records, *last = record + sample->record_count - 1;
    const CsvRecord *found = nullptr;
    for (; record < last && !is_mostly_numbers(sample, record); record++) {
        bool is_skipped = found && record->row < sample->options.first_row;
        bool ends_title = found && (is_comment(found) || record->row > record[-1].row + 1);
        if (found ? !is_skipped && ends_title && is_all_words(sample, record)
                  : names_majority_of_columns(sample, record))
            found = record;
    }
    // pandas numbers the columns of an array, and leaves the header of its index empty.
    if (!found && record < last && record->cells[0].length == 0 && sample->has_content[0])
        found = record;
    if (!found)
        return reject_missing_header(sample, record, error);
    if (found[1].row >= sample->options.first_row && is_all_words(sample, found + 1))
        return reject_two_headers(sample, found, error);
    header->record = *found;
    return true;
}

// R names the rows "1", "2" and so on, in quotes.
static bool has_headerless_row_names(const CsvSample *sample, CsvPrefix prefix) {
    char start[] = {'\n', '"', '1', '"', sample->options.delimiter};
    return sample->records[0].cell_count + 1 == sample->width && prefix.text[0] == '"' &&
           memmem(prefix.text, prefix.length, start, sizeof start);
}

bool csv_find_header(const CsvSample *sample, CsvPrefix prefix, CsvHeader *header, Error *error) {
    const CsvOptions *options = &sample->options;
    *header = (CsvHeader){};
    if (sample->width == 0)
        return reject_lack_of_numbers(sample, error);
    if (options->has_no_header)
        return true;
    header->first_position = has_headerless_row_names(sample, prefix);
    if (!options->header_row && !header->first_position)
        return detect_header(sample, header, error);
    header->record = sample->records[0];
    return !options->header_row || header->record.row == options->header_row ||
           fail_field(error, ERROR_INVALID_VALUE, "header_row",
                      "`header_row` is %" PRIu64 ", but that row is empty.", options->header_row);
}
