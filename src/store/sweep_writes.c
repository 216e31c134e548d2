// The writes that create, advance, end and purge a sweep.
#include "store/sql.h"
#include "store/sweeps.h"

static void add_axes(Db *db, SweepId id, const NewSweep *sweep) {
    uint64_t stride = sweep->point_count;
    for (size_t axis = 0; axis < sweep->axis_count; axis++) {
        NameList values = sweep->axes[axis];
        stride /= values.count;
        sql_run(db, "INSERT INTO sweep_axes (sweep, axis, stride, length) VALUES (?, ?, ?, ?)",
                sql_integer(id), sql_integer(axis), sql_integer(stride), sql_integer(values.count));
        for (size_t i = 0; i < values.count; i++)
            sql_run(db,
                    "INSERT INTO sweep_values (sweep, axis, position, members, checksum) "
                    "VALUES (?1, ?2, ?3, ?4, checksum(?1, ?2, ?3, ?4, ?5, ?6))",
                    sql_integer(id), sql_integer(axis), sql_integer(i), sql_text(values.items[i]),
                    sql_integer(stride), sql_integer(values.count));
    }
}

SweepId sweeps_add(Db *db, const NewSweep *sweep) {
    int64_t now = store_get_time();
    SweepId id = job_id_generate(sql_get(db, "SELECT max(id) FROM sweeps"), now);
    sql_run(db,
            "INSERT INTO sweeps (id, owner, created_at, name, seed, param_names, point_count, "
            "request_bytes, point_bytes, idempotency_key, fingerprint, checksum) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, "
            "checksum(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))",
            sql_integer(id), sql_integer(sweep->owner), sql_integer(now), sql_text(sweep->name),
            sql_integer(sweep->seed), sql_text(sweep->param_names), sql_integer(sweep->point_count),
            sql_integer(sweep->request_bytes), sql_integer(sweep->point_bytes),
            sql_text(sweep->idempotency_key), sql_text(sweep->fingerprint));
    sql_run(db, "INSERT INTO sweep_specs (sweep, text, checksum) VALUES (?1, ?2, checksum(?1, ?2))",
            sql_integer(id), sql_text(sweep->spec));
    add_axes(db, id, sweep);
    owners_add_stored_bytes(db, sweep->owner, (int64_t)sweep->request_bytes);
    return id;
}

void sweeps_add_point(Db *db, SweepId id, uint64_t point, JobId job, const char *error) {
    sql_run(db,
            "INSERT INTO sweep_points (sweep, point, job, error, checksum) "
            "VALUES (?1, ?2, ?3, ?4, checksum(?1, ?2, ?3))",
            sql_integer(id), sql_integer(point), sql_nonzero(job), sql_text(error));
    sql_run(db,
            "UPDATE sweeps SET recoveries = 0, failed_count = failed_count + ?1 "
            "WHERE id = ?2 AND (recoveries > 0 OR ?1)",
            sql_integer(job == 0), sql_integer(id));
}

void sweeps_count_job_end(Db *db, JobId job, JobState state) {
    SweepId id = sweeps_find_by_job(db, job);
    if (id)
        sql_run(db,
                "UPDATE sweeps SET done_count = done_count + ?, failed_count = failed_count + ?, "
                "cancelled_count = cancelled_count + ? WHERE id = ?",
                sql_integer(state == JOB_DONE), sql_integer(state == JOB_FAILED),
                sql_integer(state == JOB_CANCELLED), sql_integer(id));
}

unsigned sweeps_count_recovery(Db *db, SweepId id) {
    int64_t count = sql_get(db, "SELECT recoveries FROM sweeps WHERE id = ?", sql_integer(id));
    sql_run(db, "UPDATE sweeps SET recoveries = recoveries + 1 WHERE id = ?", sql_integer(id));
    return (unsigned)count;
}

void sweeps_cancel(Db *db, SweepId id) {
    sql_run(db,
            "UPDATE sweeps SET cancelled_at = ? "
            "WHERE id = ? AND cancelled_at IS NULL AND ended_at IS NULL",
            sql_integer(store_get_time()), sql_integer(id));
}

void sweeps_end(Db *db, SweepId id) {
    sql_run(db,
            "UPDATE sweeps SET ended_at = ?, "
            "cancelled_count = point_count - done_count - failed_count WHERE id = ?",
            sql_integer(store_get_time()), sql_integer(id));
    sql_run(db, "DELETE FROM dataset_uses WHERE job IS NULL AND sweep = ?", sql_integer(id));
}

void sweeps_mark_deleted(Db *db, SweepId id, bool should_purge) {
    sql_run(db, "UPDATE sweeps SET deleted_at = ? WHERE id = ? AND deleted_at IS NULL",
            sql_integer(store_get_time()), sql_integer(id));
    g_autoptr(Arena) arena = arena_new();
    SweepRecord sweep;
    if (!should_purge || !sweeps_get(db, id, arena, &sweep) || sweep.is_purged)
        return;
    sql_run(db, "UPDATE sweeps SET purged_at = ? WHERE id = ?", sql_integer(store_get_time()),
            sql_integer(id));
    sql_run(db, "DELETE FROM sweep_specs WHERE sweep = ?", sql_integer(id));
    sql_run(db, "DELETE FROM sweep_axes WHERE sweep = ?", sql_integer(id));
    sql_run(db, "DELETE FROM sweep_values WHERE sweep = ?", sql_integer(id));
    sql_run(db, "UPDATE sweep_points SET error = NULL WHERE sweep = ? AND job IS NULL",
            sql_integer(id));
    owners_add_stored_bytes(db, sweep.owner, -(int64_t)sweep.request_bytes);
    db->should_truncate_wal = true;
}
