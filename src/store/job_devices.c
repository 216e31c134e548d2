// Reads and writes the table `job_devices`.
#include "store/job_devices.h"

#include "store/sql.h"

void jobs_set_device(Db *db, JobId id, const char *name) {
    sql_run(db,
            "INSERT INTO job_devices (job, name) VALUES (?1, ?2) "
            "ON CONFLICT DO UPDATE SET name = ?2 WHERE name <> ?2",
            sql_integer(id), sql_text(name));
}

const char *jobs_get_device(Db *db, JobId id, Arena *arena) {
    g_auto(RowCursor) rows =
        sql_query(db, "SELECT name FROM job_devices WHERE job = ?", sql_integer(id));
    return rows_next(&rows) ? rows_read_text(&rows, arena) : nullptr;
}
