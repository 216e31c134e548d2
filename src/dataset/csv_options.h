// The options that describe a CSV file where its form cannot be detected. They have the same names
// in a query, on the command line and in Python.
#pragma once

#include "base/error.h"

#define CSV_OPTION_NAMES "delimiter", "decimal", "header_row", "first_row", "last_row"

// Rows are numbered from 1 as a spreadsheet shows them, so empty rows count. A zero member is
// detected, or has no limit.
typedef struct {
    char delimiter, decimal_mark;
    bool has_no_header;
    uint64_t header_row, first_row, last_row;
    // If not 0, only this many bytes are CSV: the header. Rows of little-endian doubles follow it.
    uint64_t header_bytes;
} CsvOptions;

// The form of an exported dataset. It is not always detected, since its header may be numbers.
constexpr CsvOptions EXPORTED_CSV_OPTIONS = {
    .delimiter = ',', .decimal_mark = '.', .header_row = 1};

// Sets `header_bytes` from its text `value`. It is last, since it excludes every other option.
bool csv_options_set_header_bytes(CsvOptions *options, const char *value, Error *error);

// Sets the option `name`, one of CSV_OPTION_NAMES, from its text `value`, which may be null.
bool csv_options_set(CsvOptions *options, const char *name, const char *value, Error *error);
