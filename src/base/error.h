// The one error type. A function that can fail returns false or null, and fills its last argument.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Each row: the constant, its name in JSON, and its HTTP status.
#define ERROR_CODES(X)                                                                             \
    X(ERROR_NONE, "none", 200)                                                                     \
    X(ERROR_INVALID_JSON, "invalid_json", 400)                                                     \
    X(ERROR_BAD_REQUEST, "bad_request", 400)                                                       \
    X(ERROR_UNAUTHORIZED, "unauthorized", 401)                                                     \
    X(ERROR_FORBIDDEN, "forbidden", 403)                                                           \
    X(ERROR_NOT_FOUND, "not_found", 404)                                                           \
    X(ERROR_METHOD_NOT_ALLOWED, "method_not_allowed", 405)                                         \
    X(ERROR_CONFLICT, "conflict", 409)                                                             \
    X(ERROR_JOB_NOT_ENDED, "job_not_ended", 409)                                                   \
    X(ERROR_IDEMPOTENCY_CONFLICT, "idempotency_conflict", 409)                                     \
    X(ERROR_VERSION_MISMATCH, "version_mismatch", 409)                                             \
    X(ERROR_UNITS_DELETED, "units_deleted", 410)                                                   \
    X(ERROR_JOB_PURGED, "job_purged", 410)                                                         \
    X(ERROR_BODY_TOO_LARGE, "limit_exceeded", 413)                                                 \
    X(ERROR_UNKNOWN_FIELD, "unknown_field", 422)                                                   \
    X(ERROR_DUPLICATE_FIELD, "duplicate_field", 422)                                               \
    X(ERROR_MISSING_FIELD, "missing_field", 422)                                                   \
    X(ERROR_INAPPLICABLE_FIELD, "inapplicable_field", 422)                                         \
    X(ERROR_INVALID_VALUE, "invalid_value", 422)                                                   \
    X(ERROR_ODD_BUDGET, "odd_budget", 422)                                                         \
    X(ERROR_INCOMPLETE_NET, "incomplete_net", 422)                                                 \
    X(ERROR_TOO_FEW_UNITS, "too_few_units", 422)                                                   \
    X(ERROR_MODEL, "model_error", 422)                                                             \
    X(ERROR_LIMIT_EXCEEDED, "limit_exceeded", 422)                                                 \
    X(ERROR_EVALUATION_FAILED, "evaluation_failed", 422)                                           \
    X(ERROR_QUEUE_FULL, "queue_full", 429)                                                         \
    X(ERROR_QUOTA_EXCEEDED, "quota_exceeded", 429)                                                 \
    X(ERROR_INTERNAL, "internal_error", 500)                                                       \
    X(ERROR_CORRUPT, "data_corrupt", 500)                                                          \
    X(ERROR_CRASH_LOOP, "crash_loop", 500)                                                         \
    X(ERROR_CLUSTER_TASK_FAILED, "cluster_task_failed", 500)                                       \
    X(ERROR_STORAGE, "storage_error", 503)                                                         \
    X(ERROR_UNAVAILABLE, "unavailable", 503)                                                       \
    X(ERROR_DISK_FULL, "disk_full", 507)

typedef enum {
#define X(constant, name, status) constant,
    ERROR_CODES(X)
#undef X
} ErrorCode;

enum { MAX_ERROR_SUGGESTIONS = 3 };

// A valid size, or a name if `name` is not empty.
typedef struct {
    uint64_t size;
    char name[64];
} Suggestion;

// A plain value that owns no memory. Its text is valid UTF-8, truncated to fit.
typedef struct Error {
    ErrorCode code;
    char detail[1024];
    char field[128];   // a path into the spec, such as "controls[0].mean"; or empty
    int line, column;  // in the model, from 1 and in characters; or 0
    char excerpt[512]; // that line of the model, a newline, and a caret; or empty
    Suggestion suggestions[MAX_ERROR_SUGGESTIONS];
    size_t suggestion_count;
} Error;

// Overwrites `error` and returns false, so that `return fail(...)` ends a function.
bool fail(Error *error, ErrorCode code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// As `fail`, and sets the path of the invalid `field`.
bool fail_field(Error *error, ErrorCode code, const char *field, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// Sets the `field` of an error that is already set.
void error_set_field(Error *error, const char *field);

// Appends formatted text to the `detail` of an error that is already set.
void error_append(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Suggests a valid `size`. Suggestions beyond MAX_ERROR_SUGGESTIONS are dropped.
void error_suggest_size(Error *error, uint64_t size);

// If `name` is a likely misspelling of one of the null-terminated `known` names, adds that name to
// the suggestions and to `detail`.
void error_suggest_similar(Error *error, const char *name, const char *const *known);

// Returns the name of `code` in JSON.
const char *error_code_get_name(ErrorCode code);

// Returns the HTTP status of `code`.
unsigned error_code_get_status(ErrorCode code);
