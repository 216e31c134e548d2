// Finds the header row of a CSV file, below any title.
#pragma once

#include "dataset/csv_sample.h"

typedef struct {
    CsvRecord record; // owned by the sample; zero if the file has no header
    // 1 if the header has no cell for the first column, as R's write.table leaves it; otherwise 0.
    size_t first_position;
} CsvHeader;

// Sets `header` from `sample`, which was taken from `prefix`. Fails, naming the option to pass, if
// the sample has no numbers, no header, or two rows that may be the header.
bool csv_find_header(const CsvSample *sample, CsvPrefix prefix, CsvHeader *header, Error *error);
