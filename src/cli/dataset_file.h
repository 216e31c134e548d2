// Reads CSV files in this process, as a daemon reads an upload. The path "-" is standard input.
#pragma once

#include "cli/commands.h"
#include "dataset/csv_import.h"

// --delimiter, --decimal and the other flags that describe a CSV file.
extern const GOptionEntry csv_file_options[];

// --dataset, for the commands that run a job in this process.
extern const GOptionEntry dataset_file_options[];

// Appends the CSV flags that were given to the query of `path`, each after an '&'.
void append_csv_options(GString *path);

// Receives `row_count` further rows of `dataset`, which has its columns but no id yet.
typedef void DatasetRowHandler(void *context, const DatasetInfo *dataset, const double *values,
                               size_t row_count);

// Reads the file at `path` under the CSV flags, and passes its rows to `handle`, which may be null.
// Returns the finished import, which the caller frees; or null.
CsvImport *read_dataset_file(const char *path, DatasetRowHandler *handle, void *context,
                             Error *error);

// Binds the dataset params of `spec` from the --dataset files, each by the id of its content.
bool bind_dataset_files(Spec *spec, Error *error);
