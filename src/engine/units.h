// The stored form of consecutive units: little-endian and self-describing. Every later release
// reads every format.
#pragma once

#include "engine/chunk.h"

// In increasing order of severity.
typedef enum { UNIT_OK, UNIT_RETRIED, UNIT_SUBSTITUTED, UNIT_FAILED } UnitStatus;

// The names in JSON and CSV, indexed by UnitKind and by UnitStatus, and null-terminated.
extern const char *const unit_kind_names[];
extern const char *const unit_status_names[];

// The job's units [first, first + count).
typedef struct {
    uint64_t first, count;
    GBytes *bytes; // null if `count` is 0
} UnitBatch;

typedef struct {
    UnitKind kind;
    size_t output_count;
    uint64_t count;
    const unsigned char *data; // points into the batch's bytes
    size_t size;
} UnitReader;

// Validates the batch `bytes`, which must outlive `reader`, and opens `reader` on it.
bool unit_reader_open(UnitReader *reader, GBytes *bytes, Error *error);

// Reads the batch's unit at `offset`, and returns its status. Writes one number per output to
// `value` and, for a pair, the first member's outputs and then the second's to `members`.
UnitStatus unit_reader_get_unit(const UnitReader *reader, uint64_t offset, double *value,
                                double *members);

// Recomputes a batch that contains `unit`, for `keep: summaries`. The caller releases its bytes.
// The batch is empty if `*stop` became true; `stop` may be null.
UnitBatch units_recompute(Workspace *workspace, uint64_t unit, const atomic_bool *stop);
