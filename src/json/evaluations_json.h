// Exported evaluations, as JSON objects and as CSV rows.
#pragma once

#include "engine/evaluation_reader.h"

// One call that an evaluation made to a simulator or a client.
typedef struct {
    uint32_t simulator;           // its index in the protocol's `frozen.simulators`; 0 for a client
    const double *input, *values; // `values` is null unless it succeeded
    size_t input_count, value_count;
    const char *failure; // null unless it failed
} ExportedCall;

typedef struct {
    const EvaluationRow *row;
    const ExportedCall *calls;
    size_t call_count;
} ExportedEvaluation;

// The columns of a plan's evaluations: the union of those of its layouts. It is used by one thread
// at a time.
typedef struct EvaluationTable EvaluationTable;

// Returns the table of `plan` and its `count` `layouts`, which must outlive it.
EvaluationTable *evaluation_table_new(const Plan *plan, const EvaluationLayout *layouts,
                                      size_t count);

// Frees `table`, which may be null.
void evaluation_table_free(EvaluationTable *table);

// Appends the CSV header row to `out`.
void evaluation_table_write_header(const EvaluationTable *table, GString *out);

// Appends `evaluation` to `out` as a CSV row.
void evaluation_to_csv(GString *out, EvaluationTable *table, const ExportedEvaluation *evaluation);

// Appends `evaluation` to `out` as an element of a JSON array.
void evaluation_to_json(GString *out, EvaluationTable *table, const ExportedEvaluation *evaluation);
