// The first records of a CSV file under one delimiter, and which of their cells are numbers.
#pragma once

#include "base/arena.h"
#include "dataset/csv_options.h"
#include "dataset/csv_records.h"

// The form of a file is detected from at most this many of its first bytes and records.
enum { CSV_SAMPLE_BYTES = 1 << 20, MAX_SAMPLE_RECORD_COUNT = 1000 };

// The start of a file, after any byte order mark.
typedef struct {
    const char *text;
    size_t length;
    bool is_whole_file;
} CsvPrefix;

typedef struct {
    Arena *arena;       // owns the sample
    CsvOptions options; // with the delimiter
    CsvRecord *records;
    size_t record_count;
    Error syntax_error;   // what ended the sample early, if its code is set
    uint64_t digit_count; // in the cells that are numbers

    // The most frequent cell count of the records that have a number, and what those have in each
    // position.
    size_t width;
    bool *has_content, *has_number;
} CsvSample;

// Returns the sample of `prefix` under `options`, which has a delimiter.
CsvSample *csv_sample_new(CsvPrefix prefix, CsvOptions options);

// Frees `sample`, which may be null.
void csv_sample_free(CsvSample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvSample, csv_sample_free)

// Returns whether `cell` is a number with either decimal mark.
bool csv_cell_is_number(CsvCell cell);
