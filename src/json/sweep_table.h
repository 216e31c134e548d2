// The table of a sweep's results, as JSON rows and as CSV.
#pragma once

#include <stdint.h>

#include "base/arena.h"

// Members that end in _json are JSON text. Any member but `point` and `state` may be null.
typedef struct {
    uint64_t point;
    const char *params_json, *job, *state, *result_json, *error_json;
} SweepRow;

// Appends `row` as a JSON object. Its outputs are those of its result, without their histograms.
void sweep_row_to_json(GString *out, const SweepRow *row);

// The columns of the CSV: the point, each swept param, the job, its state, the codes of its
// diagnostics, its error, and the estimates. Not thread-safe.
typedef struct SweepColumns SweepColumns;

// Returns columns for the params in the JSON list `param_names`, and no estimate. `arena` owns
// them.
SweepColumns *sweep_columns_new(const char *param_names, Arena *arena);

// Adds columns for the estimates in `result_json` that have none yet: each output, and each of its
// quantiles, shortfalls and derivatives, with their standard errors and intervals.
void sweep_columns_add_result(SweepColumns *columns, const char *result_json);

// Appends the header row.
void sweep_columns_write_header(GString *out, const SweepColumns *columns);

// Appends `row`. A value that it lacks is an empty cell.
void sweep_columns_write_row(GString *out, SweepColumns *columns, const SweepRow *row);
