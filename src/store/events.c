// SQL for events.h.
#include "store/events.h"

#include "store/sql.h"

enum {
    IDS_PER_MILLISECOND = 1024,
    MAX_EXAMINED_COUNT = 20000, // in one read, which then takes tens of milliseconds
};

EventId events_get_latest(Db *db) {
    return sql_get(db, "SELECT max(id) FROM events");
}

void events_add(Db *db, JobId job, int64_t ended_at) {
    EventId next_id = events_get_latest(db) + 1;
    sql_run(db, "INSERT INTO events (id, job) VALUES (?, ?)",
            sql_integer(MAX(next_id, ended_at * IDS_PER_MILLISECOND)), sql_integer(job));
}

bool events_read(Db *db, const JobFilter *filter, EventId *cursor, size_t max_count,
                 GArray *events) {
    g_auto(RowCursor) rows = sql_query(
        db,
        "SELECT id, job, state FROM events CROSS JOIN endings USING (job) WHERE id > ? ORDER BY id",
        sql_integer(*cursor));
    for (size_t examined_count = 0; rows_next(&rows); examined_count++) {
        if (events->len == max_count || examined_count == MAX_EXAMINED_COUNT)
            return false;
        *cursor = rows_read_integer(&rows);
        EventRecord event = {.job = rows_read_integer(&rows)};
        event.state = rows_read_choice(&rows, job_state_names);
        if (jobs_match_filter(db, filter, event.job))
            g_array_append_val(events, event);
    }
    return true;
}
