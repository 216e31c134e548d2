// The queries that read sweeps, their requests and their points.
#include "store/checksum.h"
#include "store/documents.h"
#include "store/sql.h"
#include "store/sweeps.h"

static void report_damage(Db *db, const char *contents, SweepId id) {
    db_report_corruption(db, CORRUPTION_ROW, "checksum mismatch in the %s of sweep %s", contents,
                         job_id_to_text(id).text);
}

// As rows_next_intact, for a sweep.
static bool read_intact_row(RowCursor *rows, const char *contents, SweepId id) {
    if (!rows_next(rows))
        return false;
    if (!rows_read_integer(rows))
        report_damage(rows->db, contents, id);
    return !db_has_error(rows->db);
}

// A table with some failed points is still a table, so only a sweep with no result has failed.
static JobState derive_state(const SweepRecord *sweep) {
    if (!sweep->ended_at)
        return JOB_RUNNING;
    if (sweep->cancelled_count > 0 && (sweep->is_cancel_requested || sweep->done_count == 0))
        return JOB_CANCELLED;
    return sweep->done_count > 0 ? JOB_DONE : JOB_FAILED;
}

bool sweeps_get(Db *db, SweepId id, Arena *arena, SweepRecord *sweep) {
    *sweep = (SweepRecord){.id = id};
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT " SWEEP_IS_INTACT ", owner, (SELECT name FROM owners WHERE id = owner), name, "
        "param_names, seed, request_bytes, point_bytes, created_at, ended_at, point_count, "
        "done_count, "
        "failed_count, cancelled_count, cancelled_at, deleted_at, purged_at "
        "FROM sweeps WHERE id = ?",
        sql_integer(id));
    if (!read_intact_row(&rows, "record", id))
        return false;
    sweep->owner = rows_read_integer(&rows);
    sweep->owner_name = rows_read_text(&rows, arena);
    sweep->name = rows_read_text(&rows, arena);
    sweep->param_names = rows_read_text(&rows, arena);
    sweep->seed = rows_read_integer(&rows);
    sweep->request_bytes = rows_read_integer(&rows);
    sweep->point_bytes = rows_read_integer(&rows);
    sweep->created_at = rows_read_integer(&rows);
    sweep->ended_at = rows_read_integer(&rows);
    sweep->point_count = rows_read_integer(&rows);
    sweep->done_count = rows_read_integer(&rows);
    sweep->failed_count = rows_read_integer(&rows);
    sweep->cancelled_count = rows_read_integer(&rows);
    sweep->is_cancel_requested = rows_read_integer(&rows);
    sweep->units_deleted = rows_read_integer(&rows);
    sweep->is_purged = rows_read_integer(&rows);
    sweep->state = derive_state(sweep);
    return true;
}

SweepId sweeps_search(Db *db, const char *owner_name, SweepId before) {
    return sql_get(db,
                   "SELECT id FROM sweeps NOT INDEXED WHERE id < ?1 AND (?2 IS NULL OR "
                   "owner = (SELECT id FROM owners WHERE name = ?2)) ORDER BY id DESC",
                   sql_integer(before), sql_text(owner_name));
}

SweepId sweeps_find_unfinished(Db *db, SweepId after) {
    return sql_get(db,
                   "SELECT min(id) FROM sweeps INDEXED BY unfinished_sweeps "
                   "WHERE ended_at IS NULL AND id > ?",
                   sql_integer(after));
}

SweepId sweeps_find_by_idempotency_key(Db *db, OwnerId owner, const char *key,
                                       const char *fingerprint, bool *is_same_request) {
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT fingerprint = ?, id FROM sweeps WHERE owner = ? AND idempotency_key = ?",
        sql_text(fingerprint), sql_integer(owner), sql_text(key));
    if (!rows_next(&rows))
        return 0;
    *is_same_request = rows_read_integer(&rows);
    return rows_read_integer(&rows);
}

SweepId sweeps_find_by_job(Db *db, JobId job) {
    return sql_get(db, "SELECT sweep FROM sweep_points WHERE job = ?", sql_integer(job));
}

const char *sweeps_get_spec(Db *db, SweepId id, Arena *arena) {
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT " SWEEP_SPEC_IS_INTACT ", text FROM sweep_specs WHERE sweep = ?",
                  sql_integer(id));
    if (read_intact_row(&rows, "spec", id))
        return rows_read_text(&rows, arena);
    report_damage(db, "spec", id);
    return nullptr;
}

const char *sweeps_get_params(Db *db, SweepId id, uint64_t point, Arena *arena) {
    GString *params = arena_new_string(arena);
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT " SWEEP_VALUE_IS_INTACT ", members FROM sweep_axes AS axes "
        "LEFT JOIN sweep_values ON (sweep_values.sweep, sweep_values.axis, position) = "
        "(axes.sweep, axes.axis, ?2 / stride % length) WHERE axes.sweep = ?1 ORDER BY axes.axis",
        sql_integer(id), sql_integer(point));
    while (read_intact_row(&rows, "params", id)) {
        size_t size;
        const char *members = rows_borrow_bytes(&rows, &size);
        g_string_append_len(g_string_append_c(params, params->len ? ',' : '{'), members,
                            (gssize)size);
    }
    if (params->len == 0)
        report_damage(db, "params", id);
    return g_string_append_c(params, '}')->str;
}

static void read_completion(Db *db, Arena *arena, SweepPointRecord *point) {
    g_auto(RowCursor) rows = sql_query(
        db, "SELECT " ENDING_IS_INTACT ", state, error, result FROM endings WHERE job = ?",
        sql_integer(point->job));
    if (!rows_next_intact(&rows, "result", point->job))
        return;
    point->state = rows_read_choice(&rows, job_state_names);
    point->error = rows_read_text(&rows, arena);
    point->result = documents_unpack(db, point->job, rows_read_text(&rows, arena), arena);
}

bool sweeps_find_started_point(Db *db, SweepId id, uint64_t first_index, SweepPointRecord *point) {
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT " SWEEP_POINT_IS_INTACT ", point, job FROM sweep_points "
                  "WHERE sweep = ? AND point >= ? ORDER BY point LIMIT 1",
                  sql_integer(id), sql_integer(first_index));
    if (!read_intact_row(&rows, "points", id))
        return false;
    *point = (SweepPointRecord){.index = rows_read_integer(&rows)};
    point->job = rows_read_integer(&rows);
    return true;
}

bool sweeps_get_point(Db *db, SweepId id, uint64_t index, Arena *arena, SweepPointRecord *point) {
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT " SWEEP_POINT_IS_INTACT
                  ", job, error FROM sweep_points WHERE sweep = ? AND point = ?",
                  sql_integer(id), sql_integer(index));
    if (!read_intact_row(&rows, "points", id))
        return false;
    *point = (SweepPointRecord){.index = index, .job = rows_read_integer(&rows)};
    point->error = rows_read_text(&rows, arena);
    if (point->job)
        read_completion(db, arena, point);
    else
        point->state = JOB_FAILED;
    return !db_has_error(db);
}

GArray *sweeps_list_output_shapes(Db *db, SweepId id) {
    GArray *points = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GHashTable) shapes =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr);
    g_auto(RowCursor) rows =
        sql_query(db,
                  "SELECT point, outputs FROM sweep_points CROSS JOIN endings USING (job) "
                  "CROSS JOIN protocols ON protocols.id = protocol "
                  "WHERE sweep = ? AND state = 'done' ORDER BY point",
                  sql_integer(id));
    while (rows_next(&rows)) {
        uint64_t point = rows_read_integer(&rows);
        if (g_hash_table_add(shapes, rows_read_bytes(&rows)))
            g_array_append_val(points, point);
    }
    return points;
}
