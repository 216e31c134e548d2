// The writes that create, advance and end a job.
#include <string.h>

#include "store/documents.h"
#include "store/events.h"
#include "store/jobs.h"
#include "store/sql.h"
#include "store/sweeps.h"

// Returns the concatenation of `names`, each with its terminating NUL.
static GBytes *encode_names(NameList names) {
    GString *encoded = g_string_new(nullptr);
    for (size_t i = 0; i < names.count; i++)
        g_string_append_len(encoded, names.items[i], strlen(names.items[i]) + 1);
    return g_string_free_to_bytes(encoded);
}

// Returns the id of the new row.
static int64_t insert_protocol(Db *db, OwnerId owner, JobId id, const ProtocolRecord *protocol) {
    g_autoptr(GBytes) outputs = encode_names(protocol->outputs);
    g_autofree char *packed = documents_pack(db, owner, id, DOCUMENT_PROTOCOL, protocol->text);
    sql_run(db,
            "INSERT INTO protocols (job, hash, evaluations, unit, outputs, text, checksum) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum(?1, ?2, ?3, ?4, ?5, ?6))",
            sql_integer(id), sql_text(protocol->hash), sql_integer(protocol->evaluations),
            sql_text(unit_kind_names[protocol->unit]), sql_bytes(outputs), sql_text(packed));
    return sqlite3_last_insert_rowid(db->connection);
}

JobId jobs_add(Db *db, const NewJob *job) {
    int64_t now = store_get_time();
    JobId id = job_id_generate(sql_get(db, "SELECT max(id) FROM jobs"), now);
    int64_t protocol_id = insert_protocol(db, job->owner, id, &job->protocol);
    int64_t run_count =
        sql_get(db, "SELECT runs FROM jobs WHERE problem_hash = ? ORDER BY id DESC LIMIT 1",
                sql_text(job->problem_hash));
    g_autoptr(GBytes) tags = encode_names(job->tags);
    sql_run(db,
            "INSERT INTO jobs (id, owner, created_at, protocol, problem_hash, seed, runs, "
            "replay_of, name, tags, checksum) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, "
            "checksum(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10))",
            sql_integer(id), sql_integer(job->owner), sql_integer(now), sql_integer(protocol_id),
            sql_text(job->problem_hash), sql_integer(job->seed),
            sql_integer(run_count + !job->replay_of), sql_nonzero(job->replay_of),
            sql_text(job->name), sql_bytes(tags));
    sql_run(db, "INSERT INTO unfinished (job, protocol, reserved_bytes) VALUES (?, ?, ?)",
            sql_integer(id), sql_integer(protocol_id), sql_integer(job->reserved_bytes));
    for (size_t i = 0; i < job->tags.count; i++)
        sql_run(db, "INSERT OR IGNORE INTO tags (tag, job) VALUES (?, ?)",
                sql_text(job->tags.items[i]), sql_integer(id));
    if (job->idempotency_key)
        sql_run(db,
                "INSERT INTO idempotency_keys (owner, key, fingerprint, job) VALUES (?, ?, ?, ?)",
                sql_integer(job->owner), sql_text(job->idempotency_key), sql_text(job->fingerprint),
                sql_integer(id));
    return id;
}

void jobs_set_recovery_count(Db *db, JobId id, unsigned recovery_count) {
    sql_run(db, "UPDATE unfinished SET recoveries = ? WHERE job = ?", sql_integer(recovery_count),
            sql_integer(id));
}

void jobs_reset_recovery_count(Db *db, JobId id, int64_t started_at) {
    sql_run(db,
            "UPDATE unfinished SET recoveries = 0, started_at = ?1 "
            "WHERE job = ?2 AND (recoveries > 0 OR started_at IS NOT ?1)",
            sql_nonzero(started_at), sql_integer(id));
}

void jobs_add_units(Db *db, JobId id, const UnitBatch *batch) {
    sql_run(db,
            "INSERT INTO units (job, first, bytes, checksum) "
            "VALUES (?1, ?2, ?3, checksum(?1, ?2, ?3))",
            sql_integer(id), sql_integer(batch->first), sql_bytes(batch->bytes));
}

void jobs_set_progress(Db *db, JobId id, JobProgress progress, GBytes *checkpoint) {
    sql_run(db,
            "UPDATE unfinished SET evaluations_done = ?2, units = ?3, unit_bytes = ?4, "
            "checkpoint = ?5, checksum = checksum(?1, ?2, ?3, ?4, ?5) WHERE job = ?1",
            sql_integer(id), sql_integer(progress.evaluations), sql_integer(progress.units),
            sql_integer(progress.unit_bytes), sql_bytes(checkpoint));
}

void jobs_replace_protocol(Db *db, JobId id, const ProtocolRecord *protocol,
                           uint64_t evaluations_done, uint64_t reserved_bytes) {
    int64_t protocol_id = insert_protocol(db, jobs_get_owner(db, id), id, protocol);
    sql_run(db, "DELETE FROM units WHERE job = ?", sql_integer(id));
    jobs_set_progress(db, id, (JobProgress){.evaluations = evaluations_done}, nullptr);
    sql_run(db, "UPDATE unfinished SET protocol = ?, reserved_bytes = ? WHERE job = ?",
            sql_integer(protocol_id), sql_integer(reserved_bytes), sql_integer(id));
}

#define PROGRESS_COLUMNS "job, protocol, started_at, evaluations_done, units, unit_bytes"

void jobs_end(Db *db, JobId id, const JobCompletion *completion) {
    OwnerId owner = jobs_get_owner(db, id);
    int64_t now = store_get_time();
    g_autofree char *result = documents_pack(db, owner, id, DOCUMENT_RESULT, completion->result);
    SqlValue is_identical = completion->replay == REPLAY_UNKNOWN
                                ? sql_null()
                                : sql_integer(completion->replay == REPLAY_IDENTICAL);
    sql_run(db,
            "INSERT INTO endings (" PROGRESS_COLUMNS ", "
            "state, ended_at, replay_identical, replay_note, timings, error, result, checksum) "
            "SELECT " PROGRESS_COLUMNS ", ?1, ?2, ?3, ?4, ?5, ?6, ?7, "
            "checksum(" PROGRESS_COLUMNS ", ?1, ?2, ?3, ?4, ?5, ?6, ?7) "
            "FROM unfinished WHERE job = ?8",
            sql_text(job_state_names[completion->state]), sql_integer(now), is_identical,
            sql_text(completion->replay_note), sql_text(completion->timings),
            sql_text(completion->error), sql_text(result), sql_integer(id));
    sweeps_count_job_end(db, id, completion->state);
    events_add(db, id, now);
    sql_run(db, "DELETE FROM unfinished WHERE job = ?", sql_integer(id));
    owners_add_stored_bytes(
        db, owner, sql_get(db, "SELECT unit_bytes FROM endings WHERE job = ?", sql_integer(id)));
}
