// Reads a dataset from a CSV file that arrives in parts, in memory that does not depend on the
// file's size. The result does not depend on how the file is divided. Not thread-safe.
#pragma once

#include "dataset/csv_options.h"
#include "dataset/dataset.h"

typedef struct CsvImport CsvImport;

// Returns an import that has read nothing.
CsvImport *csv_import_new(CsvOptions options);

// Frees `import`, which may be null.
void csv_import_free(CsvImport *import);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvImport, csv_import_free)

// Reads the next `size` bytes, which end the file if `is_last`. An error names the row, the column
// and any option that resolves it. After an error or the last part, it must not be called again.
bool csv_import_read(CsvImport *import, const char *bytes, size_t size, bool is_last, Error *error);

// Returns the values, by rows, that were read since the previous call. The caller owns them.
GBytes *csv_import_take_rows(CsvImport *import);

// Returns the dataset as read so far, which `import` owns. It has columns once it has rows, and an
// id after the last part.
const DatasetInfo *csv_import_get_info(const CsvImport *import);
