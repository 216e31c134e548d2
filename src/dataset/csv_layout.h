// The form of a CSV file, as detected from its start: its delimiter, columns and decimal marks.
#pragma once

#include "dataset/csv_sample.h"

#define CSV_BYTE_ORDER_MARK "\xEF\xBB\xBF"

// One position in the records.
typedef struct {
    const char *name;  // null if the position has no header and no content, and so is no column
    char decimal_mark; // 0 if no cell has shown it yet
} CsvField;

typedef struct {
    char delimiter;
    uint64_t first_row, last_row; // of the data
    CsvField *fields;
    size_t field_count, column_count;
    size_t min_cell_count; // a record may omit trailing cells, if their columns are text
    // The decimal mark in a cell such as "1.234", if its column has shown none. A cell in which
    // this mark is absent is then ambiguous: thousands are never inferred from other columns.
    char default_decimal_mark;
} CsvLayout;

// Sets the columns of `layout`, whose memory `arena` owns, from the record `header` alone.
bool csv_name_columns(const CsvRecord *header, Arena *arena, CsvLayout *layout, Error *error);

// Sets `layout`, whose memory `arena` owns, from `prefix` and `options`. Fails, naming the option
// to pass, if the form is ambiguous.
bool csv_detect_layout(CsvPrefix prefix, CsvOptions options, Arena *arena, CsvLayout *layout,
                       Error *error);
