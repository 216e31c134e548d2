// A dataset is a table of doubles with named columns. A cell that is not a number is stored as NaN,
// and makes its column unusable as a param.
//
// Its id is BLAKE2b-256 of the column names and the values, so it does not depend on the form of
// the file that it was read from.
#pragma once

#include "engine/dataset_params.h"

typedef struct {
    const char *name;
    // The file's first row, from 1, whose cell is not a number, and the start of that cell; or 0
    // and null.
    uint64_t invalid_row;
    const char *invalid_cell;
} DatasetColumn;

typedef struct {
    const char *id;
    uint64_t row_count;
    const DatasetColumn *columns;
    size_t column_count;
} DatasetInfo;

// Returns the size of the values of `dataset`.
static inline uint64_t dataset_get_bytes(const DatasetInfo *dataset) {
    return dataset->row_count * dataset->column_count * sizeof(double);
}

// Returns the index in `dataset` of each column of `param`, which the caller frees with g_free.
// Returns null if one is missing, or has a cell that is not a number.
size_t *dataset_find_columns(const DatasetInfo *dataset, const DatasetParam *param, Error *error);

// Fails with ERROR_INVALID_VALUE at the `member` of `param`, such as "params.x.dataset".
bool dataset_param_reject(const DatasetParam *param, const char *member, Error *error,
                          const char *format, ...) G_GNUC_PRINTF(4, 5);
