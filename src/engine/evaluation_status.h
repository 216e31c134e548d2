// The retries, substitutions and first failure in a range of rows. Private to the engine.
#pragma once

#include "base/bytes.h"
#include "engine/chunk.h"
#include "engine/stage.h"

enum { FAILURE_NONE, FAILURE_NON_FINITE, FAILURE_OVERFLOW, FAILURE_EXTERNAL_CALL };

// The evaluation that fails the job.
typedef struct {
    uint64_t kind; // one of the constants above
    uint64_t row, member, output;
    uint64_t simulator;             // only for FAILURE_EXTERNAL_CALL
    char reason[FAILURE_TEXT_SIZE]; // likewise
} EvaluationFailure;

typedef struct {
    uint64_t retry_count, substituted_unit_count;
    uint64_t nanoseconds;        // CPU time, if the stage is timed
    uint64_t partial_net_status; // the worst UnitStatus of the rows in an incomplete net
    // In a weighted stage, the sum of the weights of the failed evaluations that were excluded: the
    // number of failures expected in as many evaluations without the transform.
    union {
        double excluded_weight;
        uint64_t excluded_weight_bits;
    };
    EvaluationFailure failure;
} EvaluationStatus;

static inline bool evaluation_status_has_failure(const EvaluationStatus *status) {
    return status->failure.kind != FAILURE_NONE;
}

// Appends the encoding of `status`, at most sizeof(EvaluationStatus) bytes, to `out`.
void evaluation_status_encode(const EvaluationStatus *status, GByteArray *out);

// Reads `status` from `reader`. Fails with ERROR_STORAGE unless it is possible for `rows` of
// `stage`.
bool evaluation_status_decode(EvaluationStatus *status, ByteReader *reader, const Stage *stage,
                              RowRange rows, Error *error);
