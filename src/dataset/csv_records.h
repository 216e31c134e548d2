// Splits a stream of CSV text into records of cells. Every call to libcsv is in this module.
#pragma once

#include <glib.h>

#include "base/error.h"

enum { MAX_CSV_CELL_COUNT = 16384, MAX_CSV_RECORD_BYTES = 1 << 20 }; // of one record

// The text has no quotes, no surrounding spaces and no terminating NUL.
typedef struct {
    const char *text;
    size_t length;
} CsvCell;

typedef struct {
    uint64_t row; // from 1; empty rows count, and a line break within quotes does not
    const CsvCell *cells;
    size_t cell_count;
} CsvRecord;

// Receives a record, which it borrows. Returning false stops the parser.
typedef bool CsvRecordHandler(void *context, const CsvRecord *record, Error *error);

typedef struct CsvParser CsvParser;

// Returns a parser that passes each record to `handle`. It skips a record of empty cells, except
// the record "", which is how a table of one column has an empty cell.
CsvParser *csv_parser_new(char delimiter, CsvRecordHandler *handle, void *context);

// Frees `parser`, which may be null.
void csv_parser_free(CsvParser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvParser, csv_parser_free)

// Parses the next `size` bytes. Returns false, now and in every later call, if the text is invalid
// or the handler has returned false.
bool csv_parser_feed(CsvParser *parser, const char *bytes, size_t size, Error *error);

// Ends the text, as csv_parser_feed does for a last line without a line break.
bool csv_parser_finish(CsvParser *parser, Error *error);

// Returns the cell `index` of `record`, or an empty one if the record is shorter.
static inline CsvCell csv_record_get_cell(const CsvRecord *record, size_t index) {
    return index < record->cell_count ? record->cells[index] : (CsvCell){"", 0};
}

// Returns whether `cell` is one of the null-terminated, lower-case `words`, in any case.
bool csv_cell_is_one_of(CsvCell cell, const char *const *words);

typedef struct {
    char text[48];
} CsvExcerpt;

// Returns the start of `cell` as valid UTF-8, for a message.
CsvExcerpt csv_cell_get_excerpt(CsvCell cell);
