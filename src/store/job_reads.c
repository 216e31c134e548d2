// The queries that read jobs, their units and their checkpoints.
#include <string.h>

#include "store/checksum.h"
#include "store/documents.h"
#include "store/jobs.h"
#include "store/sql.h"

const char *const job_state_names[] = {"queued", "running", "done", "failed", "cancelled", nullptr};

// Reads the next column as a sequence of NUL-terminated names.
static NameList read_names(RowCursor *rows, Arena *arena) {
    size_t size, name_count = 0;
    const char *encoded = rows_borrow_bytes(rows, &size);
    const char *name = arena_copy(arena, encoded, size, 1);
    for (size_t i = 0; i < size; i++)
        name_count += name[i] == '\0';
    const char **items = ARENA_NEW(arena, const char *, name_count + 1);
    for (size_t i = 0; i < name_count; i++, name += strlen(name) + 1)
        items[i] = name;
    return (NameList){items, name_count};
}

// Returns the row id of the job's first protocol, or 0 if there is no such job.
static int64_t read_job_row(Db *db, Arena *arena, JobRecord *job) {
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT " JOB_IS_INTACT ", "
                  "owner, owners.name, jobs.name, tags, created_at, problem_hash, seed, replay_of, "
                  "(SELECT runs FROM jobs AS latest WHERE problem_hash = jobs.problem_hash "
                  " ORDER BY id DESC LIMIT 1), protocol "
                  "FROM jobs LEFT JOIN owners ON owners.id = owner WHERE jobs.id = ?",
                  sql_integer(job->id));
    if (!rows_next_intact(&rows, "record", job->id))
        return 0;
    job->owner = rows_read_integer(&rows);
    job->owner_name = rows_read_text(&rows, arena);
    job->name = rows_read_text(&rows, arena);
    job->tags = read_names(&rows, arena);
    job->created_at = rows_read_integer(&rows);
    job->problem_hash = rows_read_text(&rows, arena);
    job->seed = rows_read_integer(&rows);
    job->replay_of = rows_read_integer(&rows);
    job->runs_of_problem = rows_read_integer(&rows);
    return rows_read_integer(&rows);
}

#define PROGRESS_COLUMNS "started_at, evaluations_done, units, unit_bytes, protocol"

// Reads PROGRESS_COLUMNS. Returns the row id of the job's latest protocol.
static int64_t read_progress(RowCursor *rows, JobRecord *job) {
    job->started_at = rows_read_integer(rows);
    job->progress.evaluations = rows_read_integer(rows);
    job->progress.units = rows_read_integer(rows);
    job->progress.unit_bytes = rows_read_integer(rows);
    return rows_read_integer(rows);
}

// Returns the row id of the job's latest protocol, or 0 if the job has not ended.
static int64_t read_completion(Db *db, Arena *arena, JobRecord *job) {
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT " ENDING_IS_INTACT ", state, ended_at, deleted_at, purged_at, "
        "replay_identical IS NOT NULL, replay_identical, replay_note, timings, error, "
        "result, " PROGRESS_COLUMNS " FROM endings LEFT JOIN deletions USING (job) WHERE job = ?",
        sql_integer(job->id));
    if (!rows_next_intact(&rows, "result", job->id))
        return 0;
    JobCompletion *completion = &job->completion;
    completion->state = rows_read_choice(&rows, job_state_names);
    job->ended_at = rows_read_integer(&rows);
    job->units_deleted = rows_read_integer(&rows);
    job->is_purged = rows_read_integer(&rows);
    bool is_compared = rows_read_integer(&rows);
    ReplayStatus replay = rows_read_integer(&rows) ? REPLAY_IDENTICAL : REPLAY_DIFFERENT;
    completion->replay = is_compared ? replay : REPLAY_UNKNOWN;
    completion->replay_note = rows_read_text(&rows, arena);
    completion->timings = rows_read_text(&rows, arena);
    completion->error = rows_read_text(&rows, arena);
    completion->result = rows_read_text(&rows, arena);
    return read_progress(&rows, job);
}

// Returns the row id of the job's latest protocol, or 0 if the job is not unfinished.
static int64_t read_unfinished_row(Db *db, JobRecord *job) {
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT " PROGRESS_COLUMNS " FROM unfinished WHERE job = ?", sql_integer(job->id));
    return rows_next(&rows) ? read_progress(&rows, job) : 0;
}

static ProtocolRecord read_protocol(Db *db, JobId id, int64_t protocol_id, Arena *arena) {
    ProtocolRecord protocol = {};
    g_auto(RowCursor) rows = sql_query(db,
                                       "SELECT " PROTOCOL_IS_INTACT ", hash, evaluations, unit, "
                                       "outputs, text FROM protocols WHERE id = ? AND job = ?",
                                       sql_integer(protocol_id), sql_integer(id));
    if (!rows_next_intact(&rows, "protocol", id)) {
        db_report_corruption(db, CORRUPTION_ROW, "the protocol or the state of job %s is missing",
                             job_id_to_text(id).text);
        return protocol;
    }
    protocol.hash = rows_read_text(&rows, arena);
    protocol.evaluations = rows_read_integer(&rows);
    protocol.unit = rows_read_choice(&rows, unit_kind_names);
    protocol.outputs = read_names(&rows, arena);
    protocol.text = rows_read_text(&rows, arena);
    return protocol;
}

bool jobs_get_metadata(Db *db, JobId id, Arena *arena, JobRecord *job) {
    *job = (JobRecord){.id = id};
    int64_t first_protocol_id = read_job_row(db, arena, job);
    if (!first_protocol_id)
        return false;
    int64_t latest_protocol_id = read_completion(db, arena, job);
    if (!latest_protocol_id)
        latest_protocol_id = read_unfinished_row(db, job);
    job->protocol = read_protocol(db, id, latest_protocol_id, arena);
    if (latest_protocol_id != first_protocol_id) {
        ProtocolRecord first = read_protocol(db, id, first_protocol_id, arena);
        job->first_protocol = g_strcmp0(first.hash, job->protocol.hash) != 0 ? first.text : nullptr;
    }
    const char *documents[] = {job->protocol.text, job->first_protocol, job->completion.result,
                               job->completion.error};
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++)
        job->document_size += document_get_unpacked_size(documents[i]);
    return !db_has_error(db);
}

void jobs_unpack_documents(Db *db, Arena *arena, JobRecord *job) {
    job->protocol.text = documents_unpack(db, job->id, job->protocol.text, arena);
    job->first_protocol = documents_unpack(db, job->id, job->first_protocol, arena);
    job->completion.result = documents_unpack(db, job->id, job->completion.result, arena);
}

bool jobs_get(Db *db, JobId id, Arena *arena, JobRecord *job) {
    if (jobs_get_metadata(db, id, arena, job))
        jobs_unpack_documents(db, arena, job);
    return job->protocol.text && !db_has_error(db);
}

// A job's protocols lie between its first and its last.
const char *jobs_get_protocol(Db *db, const JobRecord *job, uint64_t number, Arena *arena) {
    int64_t protocol_id =
        number == 0
            ? 0
            : sql_get(db,
                      "SELECT id FROM protocols WHERE job = ?1 AND id BETWEEN "
                      "(SELECT protocol FROM jobs WHERE id = ?1) AND "
                      "(SELECT protocol FROM endings WHERE job = ?1) ORDER BY id LIMIT 1 OFFSET ?2",
                      sql_integer(job->id), sql_integer(MIN(number - 1, INT64_MAX)));
    const char *packed =
        protocol_id ? read_protocol(db, job->id, protocol_id, arena).text : job->protocol.text;
    return documents_unpack(db, job->id, packed, arena);
}

OwnerId jobs_get_owner(Db *db, JobId id) {
    return sql_get(db, "SELECT owner FROM jobs WHERE id = ?", sql_integer(id));
}

bool jobs_is_deleted(Db *db, JobId id) {
    return sql_get(db, "SELECT 1 FROM deletions WHERE job = ?", sql_integer(id));
}

size_t jobs_list_sharing_stream(Db *db, const JobRecord *job, JobId *ids, size_t max_count) {
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT id FROM jobs INDEXED BY jobs_by_stream "
                  "WHERE problem_hash = ? AND seed = ? AND replay_of IS NULL AND id != ? "
                  "ORDER BY id DESC",
                  sql_text(job->problem_hash), sql_integer(job->seed), sql_integer(job->id));
    size_t count = 0;
    while (count < max_count && rows_next(&rows))
        ids[count++] = rows_read_integer(&rows);
    return count;
}

JobId jobs_find_by_idempotency_key(Db *db, OwnerId owner, const char *key, const char *fingerprint,
                                   bool *is_same_request) {
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT fingerprint = ?, job FROM idempotency_keys WHERE owner = ? AND key = ?",
        sql_text(fingerprint), sql_integer(owner), sql_text(key));
    if (!rows_next(&rows))
        return 0;
    *is_same_request = rows_read_integer(&rows);
    return rows_read_integer(&rows);
}

GBytes *jobs_get_units(Db *db, JobId id, uint64_t unit, uint64_t *first_unit) {
    g_auto(RowCursor) rows = sql_query(db,
                                       "SELECT " UNITS_ARE_INTACT ", first, bytes FROM units "
                                       "WHERE job = ? AND first <= ? ORDER BY first DESC LIMIT 1",
                                       sql_integer(id), sql_integer(unit));
    if (!rows_next_intact(&rows, "units", id))
        return nullptr;
    *first_unit = rows_read_integer(&rows);
    return rows_read_bytes(&rows);
}

GBytes *jobs_get_checkpoint(Db *db, JobId id) {
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT " CHECKPOINT_IS_INTACT ", checkpoint FROM unfinished WHERE job = ?",
                  sql_integer(id));
    if (!rows_next(&rows))
        return nullptr;
    if (rows_read_integer(&rows))
        return rows_read_bytes(&rows);
    fail(&db->error, ERROR_CORRUPT, "Checksum mismatch in the checkpoint of job %s.",
         job_id_to_text(id).text);
    return nullptr;
}

GArray *jobs_list_unfinished(Db *db) {
    GArray *jobs = g_array_new(false, false, sizeof(UnfinishedJob));
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT job, replay_of, owner, started_at, reserved_bytes, unit_bytes, recoveries "
            "FROM unfinished CROSS JOIN jobs ON id = job ORDER BY recoveries, job");
    while (rows_next(&rows)) {
        UnfinishedJob job = {.id = rows_read_integer(&rows)};
        job.replay_of = rows_read_integer(&rows);
        job.owner = rows_read_integer(&rows);
        job.started_at = rows_read_integer(&rows);
        job.reserved_bytes = rows_read_integer(&rows);
        job.unit_bytes = rows_read_integer(&rows);
        job.recoveries = rows_read_integer(&rows);
        g_array_append_val(jobs, job);
    }
    return jobs;
}
