// The documents that the daemon and the command line return. Each function appends to `out`.
// Every double parses back to the same bits, and one that is not finite is null.
#pragma once

#include "engine/outcome.h"
#include "engine/units.h"

// Writes the `result` member of a job document.
void result_to_json(GString *out, const Result *result);

// Writes `interval` as the member `key`: [low, high], or null if it is withheld.
void interval_to_json(GString *out, const char *key, Interval interval);

// Writes the `timings` member of a job document.
void timings_to_json(GString *out, const PilotReport *pilot);

// Writes the `error` member of a job that a failed evaluation ended.
void failure_to_json(GString *out, const FailureReport *failure);

// Writes an RFC 9457 problem document, which is also the `error` of any other failed job.
void problem_to_json(GString *out, const Error *error);

// Members that end in _json are JSON text, which is copied verbatim. A null pointer is JSON null.
typedef struct {
    const char *id, *name, *owner, *state;
    NameList tags;
    int64_t created_at, started_at, ended_at; // milliseconds since 1970; 0 if not yet
    uint64_t evaluations_done, evaluations;
    uint64_t reused_values; // from other calls to deterministic simulators
    const char *device;     // the last that computed part of the job; null for the CPU
    const char *waiting;    // why a running job is blocked
    bool units_deleted, is_purged;
    const char *protocol_json, *protocol_hash, *problem_hash;
    const char *request_protocol_json; // the pilot's protocol, if a pilot chose `protocol_json`
    uint64_t runs_of_problem;
    NameList shares_stream_with;
    const char *sweep; // of which it is a point
    const char *replay_of;
    const bool *replay_identical; // null until it is known
    const char *replay_note;      // how the replay differs from the original
    const char *result_json, *timings_json, *error_json;
} JobDocument;

// Writes a job document.
void job_to_json(GString *out, const JobDocument *job);

// Writes the validation reply of `plan`. If `at` has values, checks that they are a point of the
// model, and adds its `variables`.
bool validation_to_json(GString *out, const Plan *plan, const Array *at, Error *error);

// Writes the batch's units [offset, offset + count), numbered from `first_index`, as
// comma-separated JSON objects.
void units_to_json(GString *out, const UnitReader *reader, uint64_t offset, uint64_t count,
                   uint64_t first_index);

// As units_to_json, with one CSV row per unit.
void units_to_csv(GString *out, const UnitReader *reader, uint64_t offset, uint64_t count,
                  uint64_t first_index);

// Writes the CSV header row for the null-terminated `output_names`. All column names are distinct:
// one that would repeat an earlier one gets the suffix ".value".
void units_write_csv_header(GString *out, UnitKind kind, const char *const *output_names);

// Writes a page of the points of `unit`, from `offset`. It has fewer than `limit` points if they
// would be too large.
void points_to_json(GString *out, const Plan *plan, uint64_t unit, uint64_t offset, uint64_t limit);
