// Recomputes the single evaluations of a plan, with their inputs, for export. Values from
// simulators and clients come from a resolver. A reader is used by one thread at a time.
#pragma once

#include "engine/chunk.h"

// What the evaluations of one stage consist of. Stages with the same model share a layout.
typedef struct {
    const NamedArray *inputs; // their names and shapes
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    const Program *program; // which makes its external calls
    bool has_members;       // a row of the stage has several evaluations
    bool is_weighted;
} EvaluationLayout;

// The first four are those of UnitStatus.
typedef enum {
    EVALUATION_OK,
    EVALUATION_RETRIED,
    EVALUATION_SUBSTITUTED,
    EVALUATION_FAILED,
    EVALUATION_INCOMPLETE, // some of its calls were never answered
} EvaluationState;

extern const char *const evaluation_state_names[];

typedef struct {
    uint64_t index, unit; // a tuning stage numbers its own units from 0
    unsigned member;      // of a pair, or of a row of a sensitivity analysis
    EvaluationState state;
    size_t layout_index;
    const NamedArray *inputs;
    const double *outputs; // before controls and weights; NaN where there is none
    double weight;         // 1 unless the layout is weighted
} EvaluationRow;

typedef struct EvaluationReader EvaluationReader;

// Returns a reader that holds a reference to `plan`, whose dimension is at most
// MAX_REPORTED_DIMENSION.
EvaluationReader *evaluation_reader_new(Plan *plan);

// Frees `reader`, which may be null.
void evaluation_reader_free(EvaluationReader *reader);

// Returns a bound on the memory of a reader of `plan`, apart from a workspace.
size_t evaluation_reader_get_max_bytes(const Plan *plan);

// Returns the `*count` layouts of the plan's stages, which `reader` owns.
const EvaluationLayout *evaluation_reader_get_layouts(const EvaluationReader *reader,
                                                      size_t *count);

// Receives a row, which it borrows. Returns whether it wants the next one.
typedef bool EvaluationVisitor(void *context, const EvaluationRow *row);

// Visits the evaluations of chunk `index` in order, starting at `first_evaluation`, which is one of
// them. Returns false if `*stop` became true. `resolver` and `stop` may be null.
bool evaluation_reader_visit(EvaluationReader *reader, uint64_t index, uint64_t first_evaluation,
                             const ExternalResolver *resolver, const atomic_bool *stop,
                             EvaluationVisitor *visit, void *context);

// As chunk_run, in the reader's workspace.
Chunk *evaluation_reader_run_chunk(EvaluationReader *reader, uint64_t index,
                                   const ExternalResolver *resolver, const atomic_bool *stop);

// Returns the evaluations of `chunk` up to and including the one that failed the job; or none, if
// it has no such evaluation.
EvaluationRange chunk_get_failed_range(const Chunk *chunk);
