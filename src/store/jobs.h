// Queries on jobs. schema/migrations describes each column. Protocols and results go in and come
// out as whole JSON text; documents.h describes how they are stored.
#pragma once

#include "engine/units.h"
#include "store/job_id.h"
#include "store/tokens.h"

// The store does not distinguish the first two, and reports both as JOB_QUEUED.
typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED } JobState;

extern const char *const job_state_names[]; // null-terminated

// Returns whether `state` is terminal.
static inline bool job_state_has_ended(JobState state) {
    return state >= JOB_DONE;
}

// A serialized protocol, with the properties that readers need without compiling it.
typedef struct {
    const char *text, *hash;
    uint64_t evaluations;
    UnitKind unit;
    NameList outputs; // also null-terminated
} ProtocolRecord;

// The committed work of a job.
typedef struct {
    uint64_t evaluations, units, unit_bytes;
} JobProgress;

typedef enum { REPLAY_UNKNOWN, REPLAY_IDENTICAL, REPLAY_DIFFERENT } ReplayStatus;

// A job's terminal state, with its result or error.
typedef struct {
    JobState state;
    const char *result, *timings, *error; // JSON, or null
    ReplayStatus replay;
    const char *replay_note;
} JobCompletion;

// Writes. Those that store or delete data also update the owner's `stored_bytes`.

typedef struct {
    OwnerId owner;
    const char *name;
    NameList tags;
    const char *problem_hash;
    uint64_t seed;
    JobId replay_of;
    ProtocolRecord protocol;
    uint64_t reserved_bytes;
    const char *idempotency_key, *fingerprint; // both null if there is no key
} NewJob;

// Inserts `job` as unfinished, and returns its id.
JobId jobs_add(Db *db, const NewJob *job);

// Sets the number of recoveries of job `id` since it last made progress.
void jobs_set_recovery_count(Db *db, JobId id, unsigned recovery_count);

// Sets the recovery count of job `id` to 0, and its start time to `started_at`, which may be 0.
void jobs_reset_recovery_count(Db *db, JobId id, int64_t started_at);

// Appends `batch` to the units of the unfinished job `id`.
void jobs_add_units(Db *db, JobId id, const UnitBatch *batch);

// Replaces the progress and the checkpoint, which may be null, of the unfinished job `id`.
void jobs_set_progress(Db *db, JobId id, JobProgress progress, GBytes *checkpoint);

// Restarts the unfinished job `id` under `protocol`, with no units and no checkpoint.
void jobs_replace_protocol(Db *db, JobId id, const ProtocolRecord *protocol,
                           uint64_t evaluations_done, uint64_t reserved_bytes);

// Ends the unfinished job `id`, at its stored progress, and deletes its checkpoint.
void jobs_end(Db *db, JobId id, const JobCompletion *completion);

// Marks the units of the ended job `id` as deleted, for reclamation.h to remove. It is idempotent.
void jobs_delete_units(Db *db, JobId id);

// As jobs_delete_units, and erases the model, the params and any other large value of the spec from
// the job's protocols, result and error. Its hashes remain. It is idempotent.
void jobs_purge(Db *db, JobId id);

// Reads. Each verifies the checksums of the rows that it returns.

typedef struct {
    JobId id, replay_of;
    OwnerId owner;
    const char *owner_name, *name;
    NameList tags;
    int64_t created_at, started_at, ended_at;
    JobProgress progress;
    bool units_deleted, is_purged;
    const char *problem_hash;
    uint64_t seed, runs_of_problem;
    ProtocolRecord protocol;    // the latest
    const char *first_protocol; // null if it equals the latest
    JobCompletion completion;
    size_t document_size; // the total length of its protocols, result and error, when unpacked
} JobRecord;

// Reads job `id`, with its strings in `arena`. Returns false if there is no such job.
bool jobs_get(Db *db, JobId id, Arena *arena, JobRecord *job);

// As jobs_get, but reads no large values: the protocols' and the result's text stays packed.
bool jobs_get_metadata(Db *db, JobId id, Arena *arena, JobRecord *job);

// Completes `job`, which jobs_get_metadata read in the same transaction, as jobs_get would.
void jobs_unpack_documents(Db *db, Arena *arena, JobRecord *job);

// Returns the text, owned by `arena`, of the protocol that `job` froze as its `number`-th, from 1;
// or of its latest, if it has fewer or `number` is 0. jobs_get_metadata read `job` in this
// transaction.
const char *jobs_get_protocol(Db *db, const JobRecord *job, uint64_t number, Arena *arena);

// Returns the owner of job `id`, or 0 if there is no such job.
OwnerId jobs_get_owner(Db *db, JobId id);

// Returns whether the units of job `id` have been deleted.
bool jobs_is_deleted(Db *db, JobId id);

// Writes to `ids` the newest other jobs with the problem and seed of `job`, excluding replays.
// Returns their number, at most `max_count`.
size_t jobs_list_sharing_stream(Db *db, const JobRecord *job, JobId *ids, size_t max_count);

// Returns the job that `owner` created with `key`, or 0. If there is one, sets `is_same_request` to
// whether its request had `fingerprint`.
JobId jobs_find_by_idempotency_key(Db *db, OwnerId owner, const char *key, const char *fingerprint,
                                   bool *is_same_request);

// Returns the last batch of job `id` that starts at or before `unit`, and sets `first_unit`; or
// returns null. The caller owns the bytes.
GBytes *jobs_get_units(Db *db, JobId id, uint64_t unit, uint64_t *first_unit);

// Returns the checkpoint of job `id`, which the caller owns, or null. A checksum mismatch is an
// ERROR_CORRUPT that leaves the store healthy, because the job can be recomputed from its start.
GBytes *jobs_get_checkpoint(Db *db, JobId id);

typedef struct {
    JobId id, replay_of;
    OwnerId owner;
    int64_t started_at;
    uint64_t reserved_bytes, unit_bytes;
    unsigned recoveries;
} UnfinishedJob;

// Returns a new array of UnfinishedJob, ordered by recovery count and then by id.
GArray *jobs_list_unfinished(Db *db);

// A null member matches every job.
typedef struct {
    const JobState *state;
    const char *name, *problem_hash, *owner_name;
    NameList tags; // a job must have all of them
    SweepId sweep;
} JobFilter;

// Returns whether the job `id`, which exists, matches `filter`.
bool jobs_match_filter(Db *db, const JobFilter *filter, JobId id);

// Returns the greatest id below `before` of a job that matches `filter`, or 0.
JobId jobs_search(Db *db, const JobFilter *filter, JobId before);
