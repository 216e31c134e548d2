// The encoding of an EvaluationStatus, shared by encoded chunks and checkpoints: a header, and then
// the failure's reason with no terminator.
#include "engine/evaluation_status.h"

#include "engine/units.h"

// A field that is written from, and read into, the uint64_t `variable`.
#define VARIABLE_FIELD(name, size, variable) {name, size, variable, &(variable)}

#define STATUS_HEADER(status, reason_length)                                                       \
    (HeaderField[]) {                                                                              \
        VARIABLE_FIELD("retry_count", 8, (status).retry_count),                                    \
            VARIABLE_FIELD("substituted_unit_count", 8, (status).substituted_unit_count),          \
            VARIABLE_FIELD("nanoseconds", 8, (status).nanoseconds),                                \
            VARIABLE_FIELD("partial_net_status", 1, (status).partial_net_status),                  \
            VARIABLE_FIELD("excluded_weight", 8, (status).excluded_weight_bits),                   \
            VARIABLE_FIELD("failure_kind", 1, (status).failure.kind),                              \
            VARIABLE_FIELD("row", 8, (status).failure.row),                                        \
            VARIABLE_FIELD("member", 4, (status).failure.member),                                  \
            VARIABLE_FIELD("output", 4, (status).failure.output),                                  \
            VARIABLE_FIELD("simulator", 4, (status).failure.simulator),                            \
            VARIABLE_FIELD("reason_length", 2, reason_length), {}                                  \
    }

void evaluation_status_encode(const EvaluationStatus *status, GByteArray *out) {
    EvaluationStatus copy = *status;
    uint64_t reason_length = strlen(status->failure.reason);
    header_append(out, STATUS_HEADER(copy, reason_length));
    bytes_append(out, status->failure.reason, reason_length);
}

static bool is_possible(const EvaluationStatus *status, const Stage *stage, RowRange rows) {
    const EvaluationFailure *failure = &status->failure;
    if (status->partial_net_status >= UNIT_FAILED || status->substituted_unit_count > rows.count ||
        !(status->excluded_weight >= 0 && status->excluded_weight <= (double)rows.count))
        return false;
    return failure->kind == FAILURE_NONE ||
           (failure->kind <= FAILURE_EXTERNAL_CALL && failure->row - rows.first < rows.count &&
            failure->member < estimator_count_members(&stage->config) &&
            failure->output < stage->config.output_count);
}

bool evaluation_status_decode(EvaluationStatus *status, ByteReader *reader, const Stage *stage,
                              RowRange rows, Error *error) {
    *status = (EvaluationStatus){};
    uint64_t reason_length = 0;
    if (!header_read(reader, STATUS_HEADER(*status, reason_length), "Evaluation status",
                     ERROR_STORAGE, error))
        return false;
    return (reason_length < sizeof status->failure.reason &&
            bytes_read(reader, status->failure.reason, reason_length) &&
            is_possible(status, stage, rows)) ||
           fail(error, ERROR_STORAGE, "The evaluation status is corrupt: a field is out of range.");
}
