// The writes that delete a job's units, and purge its model and params.
#include "store/checksum.h"
#include "store/documents.h"
#include "store/jobs.h"
#include "store/sql.h"

void jobs_delete_units(Db *db, JobId id) {
    sql_run(db, "INSERT OR IGNORE INTO deletions (job, deleted_at) VALUES (?, ?)", sql_integer(id),
            sql_integer(store_get_time()));
    if (sql_get_change_count(db) == 0)
        return;
    sql_run(db, "INSERT INTO unreclaimed_jobs (job) VALUES (?)", sql_integer(id));
    owners_add_stored_bytes(
        db, jobs_get_owner(db, id),
        -sql_get(db, "SELECT unit_bytes FROM endings WHERE job = ?", sql_integer(id)));
}

// Purges the first protocol of job `id` whose row id is in (previous_id, last_id]. Returns that row
// id, or 0 if there is none. The checksum is verified first, so that a new one hides no damage.
static int64_t purge_next_protocol(Db *db, JobId id, int64_t previous_id, int64_t last_id) {
    g_autoptr(Arena) arena = arena_new();
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT " PROTOCOL_IS_INTACT ", id, text FROM protocols "
                  "WHERE id > ? AND id <= ? AND job = ? ORDER BY id LIMIT 1",
                  sql_integer(previous_id), sql_integer(last_id), sql_integer(id));
    if (!rows_next_intact(&rows, "protocol", id))
        return 0;
    int64_t protocol_id = rows_read_integer(&rows);
    g_autofree char *text = document_purge(DOCUMENT_PROTOCOL, rows_read_text(&rows, arena));
    sql_run(db, "UPDATE protocols SET text = ? WHERE id = ?", sql_text(text),
            sql_integer(protocol_id));
    sql_run(db, "UPDATE protocols SET checksum = " PROTOCOL_CHECKSUM " WHERE id = ?",
            sql_integer(protocol_id));
    return protocol_id;
}

// A job's protocols lie between its first and its last, which saves every commit an index on `job`.
static void purge_protocols(Db *db, JobId id) {
    int64_t first_id = sql_get(db, "SELECT protocol FROM jobs WHERE id = ?", sql_integer(id));
    int64_t last_id = sql_get(db, "SELECT protocol FROM endings WHERE job = ?", sql_integer(id));
    for (int64_t previous_id = first_id - 1;
         (previous_id = purge_next_protocol(db, id, previous_id, last_id));)
        continue;
}

static void purge_completion(Db *db, JobId id) {
    g_autoptr(Arena) arena = arena_new();
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT " ENDING_IS_INTACT ", result, error FROM endings WHERE job = ?",
                  sql_integer(id));
    if (!rows_next_intact(&rows, "result", id))
        return;
    g_autofree char *result = document_purge(DOCUMENT_RESULT, rows_read_text(&rows, arena));
    g_autofree char *error = document_purge(DOCUMENT_ERROR, rows_read_text(&rows, arena));
    sql_run(db, "UPDATE endings SET result = ?, error = ? WHERE job = ?", sql_text(result),
            sql_text(error), sql_integer(id));
    sql_run(db, "UPDATE endings SET checksum = " ENDING_CHECKSUM " WHERE job = ?", sql_integer(id));
}

void jobs_purge(Db *db, JobId id) {
    jobs_delete_units(db, id);
    sql_run(db, "UPDATE deletions SET purged_at = ? WHERE job = ? AND purged_at IS NULL",
            sql_integer(store_get_time()), sql_integer(id));
    if (sql_get_change_count(db) == 0)
        return;
    purge_protocols(db, id);
    purge_completion(db, id);
    blobs_release_job(db, jobs_get_owner(db, id), id);
    // Reclamation ends by truncating the free pages from the file.
    sql_run(db, "INSERT OR IGNORE INTO unreclaimed_jobs (job) VALUES (?)", sql_integer(id));
    db->should_truncate_wal = true;
}
