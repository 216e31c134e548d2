// Queries on sweeps. schema/migrations describes each column. Reads verify the checksums of the
// rows that they return.
#pragma once

#include "store/jobs.h"

// Writes

typedef struct {
    OwnerId owner;
    const char *name;
    uint64_t seed;
    const char *spec, *param_names; // JSON
    // The points are the product of the axes, and the last axis varies fastest. Each value on an
    // axis is the members of a JSON object of params.
    const NameList *axes;
    size_t axis_count;
    uint64_t point_count, request_bytes, point_bytes;
    const char *idempotency_key, *fingerprint; // both null if there is no key
} NewSweep;

// Inserts `sweep` with no started point, charges its request to its owner, and returns its id.
SweepId sweeps_add(Db *db, const NewSweep *sweep);

// Records that `point` is the new `job` or, if that is 0, that it was rejected with the problem
// document `error`. It resets the sweep's recovery count.
void sweeps_add_point(Db *db, SweepId id, uint64_t point, JobId job, const char *error);

// Counts the end of `job` in its sweep, if it has one.
void sweeps_count_job_end(Db *db, JobId job, JobState state);

// Increments the recovery count of sweep `id`, and returns its previous value.
unsigned sweeps_count_recovery(Db *db, SweepId id);

// Records that no more points are to start, unless the sweep has ended.
void sweeps_cancel(Db *db, SweepId id);

// Ends the sweep `id`, whose jobs have ended, and releases its datasets.
void sweeps_end(Db *db, SweepId id);

// Records that the units of all its jobs are deleted. If `should_purge`, also erases its spec, its
// params and its errors, and credits them to its owner. It is idempotent.
void sweeps_mark_deleted(Db *db, SweepId id, bool should_purge);

// Reads

typedef struct {
    SweepId id;
    OwnerId owner;
    const char *owner_name, *name, *param_names;
    uint64_t seed, request_bytes, point_bytes;
    int64_t created_at, ended_at;
    JobState state; // JOB_RUNNING until it has ended
    uint64_t point_count, done_count, failed_count, cancelled_count;
    bool is_cancel_requested, units_deleted, is_purged;
} SweepRecord;

// Reads sweep `id`, with its strings in `arena`. Returns false if there is no such sweep.
bool sweeps_get(Db *db, SweepId id, Arena *arena, SweepRecord *sweep);

// Returns the greatest id below `before` of a sweep, of `owner_name` unless that is null; or 0.
SweepId sweeps_search(Db *db, const char *owner_name, SweepId before);

// Returns the least id above `after` of a sweep that has not ended, or 0.
SweepId sweeps_find_unfinished(Db *db, SweepId after);

// As jobs_find_by_idempotency_key.
SweepId sweeps_find_by_idempotency_key(Db *db, OwnerId owner, const char *key,
                                       const char *fingerprint, bool *is_same_request);

// Returns the sweep of which `job` is a point, or 0.
SweepId sweeps_find_by_job(Db *db, JobId job);

// Returns the spec of the sweep `id`, which is not purged, owned by `arena`.
const char *sweeps_get_spec(Db *db, SweepId id, Arena *arena);

// Returns the swept params of `point` as a JSON object, owned by `arena`. The sweep is not purged.
const char *sweeps_get_params(Db *db, SweepId id, uint64_t point, Arena *arena);

// A point that has been started.
typedef struct {
    uint64_t index;
    JobId job;                  // 0 if it was rejected
    JobState state;             // JOB_QUEUED until it has ended
    const char *result, *error; // JSON, or null
} SweepPointRecord;

// Sets the `index` and `job` of `point` to those of the first started point at or after
// `first_index`. Returns false if there is none.
bool sweeps_find_started_point(Db *db, SweepId id, uint64_t first_index, SweepPointRecord *point);

// Reads point `index`, with its strings in `arena`. Returns false if it has not been started.
bool sweeps_get_point(Db *db, SweepId id, uint64_t index, Arena *arena, SweepPointRecord *point);

// Returns a new array of uint64_t: for each distinct list of outputs, the first point that is done.
GArray *sweeps_list_output_shapes(Db *db, SweepId id);
