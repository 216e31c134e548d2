// Row checksums. The SQL function checksum(a, b, ...) chains XXH3-64 over the type and bytes of
// each argument. A checksum covers the row's key too, so a row that is found under another key does
// not match. It detects accidental damage, and is no defence against deliberate changes.
#pragma once

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

// Defines checksum() on `connection`. Returns SQLite's status.
int checksum_define_function(sqlite3 *connection);

// Returns `checksum`, which starts at 0, extended by one value of the SQLite `type`.
int64_t checksum_add_value(int64_t checksum, int type, const void *bytes, size_t size);

// For each table, the SQL condition that a row matches its checksum. An INSERT must pass the same
// columns to checksum(), in the same order.

#define JOB_IS_INTACT                                                                              \
    "jobs.checksum IS checksum(jobs.id, owner, created_at, protocol, problem_hash, seed, runs, "   \
    "replay_of, jobs.name, tags)"

#define PROTOCOL_CHECKSUM "checksum(job, hash, evaluations, unit, outputs, text)"
#define PROTOCOL_IS_INTACT "checksum IS " PROTOCOL_CHECKSUM

#define ENDING_CHECKSUM                                                                            \
    "checksum(job, protocol, started_at, evaluations_done, units, unit_bytes, state, "             \
    "ended_at, replay_identical, replay_note, timings, error, result)"
#define ENDING_IS_INTACT "checksum IS " ENDING_CHECKSUM

#define CHECKPOINT_IS_INTACT                                                                       \
    "(checkpoint IS NULL OR "                                                                      \
    "checksum IS checksum(job, evaluations_done, units, unit_bytes, checkpoint))"

#define UNITS_ARE_INTACT                                                                           \
    "coalesce(checksum, (SELECT checksum FROM migrated_unit_checksums AS migrated "                \
    "WHERE migrated.job = units.job AND migrated.first = units.first)) "                           \
    "IS checksum(job, first, bytes)"

#define ANSWERS_ARE_INTACT                                                                         \
    "checksum IS checksum(job, pilot, first, count, call, attempt, inputs, results, failure)"

#define BLOB_IS_INTACT "checksum IS checksum(hash, bytes)"

#define DATASET_IS_INTACT "checksum IS checksum(id, hash, row_count, column_count)"
#define DATASET_COLUMN_IS_INTACT                                                                   \
    "checksum IS checksum(dataset, position, name, invalid_row, invalid_cell)"
#define DATASET_CHUNK_IS_INTACT "checksum IS checksum(dataset, position, first_row, bytes)"

#define SWEEP_IS_INTACT                                                                            \
    "checksum IS checksum(id, owner, created_at, name, seed, param_names, point_count, "           \
    "request_bytes, point_bytes)"
#define SWEEP_SPEC_IS_INTACT "checksum IS checksum(sweep, text)"
#define SWEEP_POINT_IS_INTACT "checksum IS checksum(sweep, point, job)"

// For a join with `sweep_axes AS axes`.
#define SWEEP_VALUE_IS_INTACT                                                                      \
    "checksum IS checksum(axes.sweep, axes.axis, position, members, stride, length)"
