// Reads sweeps from the store, and writes their documents and tables.
#include "service/internal.h"
#include "service/sweeps.h"
#include "json/writer.h"

bool service_get_sweep(Service *service, SweepId id, Arena *arena, SweepRecord *sweep,
                       Error *error) {
    Db *db = store_begin_read(service->store);
    bool is_found = sweeps_get(db, id, arena, sweep);
    if (!store_end_read(service->store, db, error))
        return false;
    if (!id)
        return fail(error, ERROR_NOT_FOUND,
                    "There is no such sweep. An id has %d letters and digits.", JOB_ID_LENGTH);
    return is_found ||
           fail(error, ERROR_NOT_FOUND, "There is no sweep %s.", job_id_to_text(id).text);
}

void service_write_sweep(Service *service, const SweepRecord *sweep, GString *out) {
    g_autoptr(Arena) arena = arena_new();
    json_begin_object(out, nullptr);
    json_write_string(out, "id", job_id_to_text(sweep->id).text);
    json_write_string(out, "name", sweep->name);
    json_write_string(out, "owner", sweep->owner_name);
    json_write_string(out, "state", job_state_names[sweep->state]);
    json_write_time(out, "created_at", sweep->created_at);
    json_write_time(out, "ended_at", sweep->ended_at);
    json_begin_object(out, "progress");
    json_write_integer(out, "points_done", sweep->done_count);
    json_write_integer(out, "points_failed", sweep->failed_count);
    json_write_integer(out, "points_cancelled", sweep->cancelled_count);
    json_write_integer(out, "points", sweep->point_count);
    json_end_object(out);
    json_write_string(out, "waiting",
                      sweep_runner_get_wait_reason(service->sweeps, sweep->id, arena));
    json_write_raw(out, "swept_params", sweep->param_names);
    json_write_string(out, "seed", arena_printf(arena, "%" PRIu64, sweep->seed));
    json_write_bool(out, "units_deleted", sweep->units_deleted);
    json_write_bool(out, "purged", sweep->is_purged);
    json_end_object(out);
}

bool service_write_sweep_list(Service *service, const char *owner_name, SweepId cursor,
                              size_t limit, GString *out, Error *error) {
    json_begin_object(out, nullptr);
    json_begin_array(out, "sweeps");
    Db *db = store_begin_read(service->store);
    SweepId id = sweeps_search(db, owner_name, cursor ? cursor : INT64_MAX);
    for (size_t count = 0; id && count < limit && out->len < SWEEP_PAGE_BYTES; count++) {
        g_autoptr(Arena) arena = arena_new();
        SweepRecord sweep;
        if (sweeps_get(db, id, arena, &sweep))
            service_write_sweep(service, &sweep, out);
        cursor = id;
        id = sweeps_search(db, owner_name, cursor);
    }
    json_end_array(out);
    json_write_string(out, "next", id ? job_id_to_text(cursor).text : nullptr);
    json_end_object(out);
    return store_end_read(service->store, db, error);
}

// Returns the row of point `index`, with its strings in `arena`.
static SweepRow read_row(Service *service, Db *db, const SweepRecord *sweep, uint64_t index,
                         Arena *arena) {
    SweepPointRecord point;
    if (!sweeps_get_point(db, sweep->id, index, arena, &point))
        point = (SweepPointRecord){.state = sweep->ended_at ? JOB_CANCELLED : JOB_QUEUED};
    JobStatus status;
    if (point.job && !job_state_has_ended(point.state) &&
        (!service_get_job_status(service, point.job, arena, &status) || status.started_at))
        point.state = JOB_RUNNING;
    return (SweepRow){
        .point = index,
        .params_json = sweep->is_purged ? nullptr : sweeps_get_params(db, sweep->id, index, arena),
        .job = point.job ? arena_copy_string(arena, job_id_to_text(point.job).text) : nullptr,
        .state = job_state_names[point.state],
        .result_json = point.result,
        .error_json = point.error};
}

// Appends the first rows of `range`, as CSV with `columns` or else as JSON, and advances it.
static bool write_rows(Service *service, SweepColumns *columns, SweepRowRange *range, GString *out,
                       Error *error) {
    g_autoptr(Arena) sweep_arena = arena_new();
    SweepRecord sweep;
    Db *db = store_begin_read(service->store);
    bool is_found = sweeps_get(db, range->id, sweep_arena, &sweep);
    for (; is_found && range->next_point < range->end_point && out->len < SWEEP_PAGE_BYTES;
         range->next_point++) {
        g_autoptr(Arena) arena = arena_new();
        SweepRow row = read_row(service, db, &sweep, range->next_point, arena);
        if (columns)
            sweep_columns_write_row(out, columns, &row);
        else
            sweep_row_to_json(out, &row);
    }
    return store_end_read(service->store, db, error);
}

bool service_write_sweep_page(Service *service, SweepRowRange range, uint64_t point_count,
                              GString *out, Error *error) {
    json_begin_object(out, nullptr);
    json_begin_array(out, "rows");
    if (!write_rows(service, nullptr, &range, out, error))
        return false;
    json_end_array(out);
    if (range.next_point < point_count)
        json_write_integer(out, "next", range.next_point);
    else
        json_write_raw(out, "next", nullptr);
    json_end_object(out);
    return true;
}

SweepColumns *service_get_sweep_columns(Service *service, const SweepRecord *sweep, Arena *arena,
                                        Error *error) {
    SweepColumns *columns = sweep_columns_new(sweep->param_names, arena);
    Db *db = store_begin_read(service->store);
    g_autoptr(GArray) indices = sweeps_list_output_shapes(db, sweep->id);
    for (size_t i = 0; i < indices->len; i++) {
        g_autoptr(Arena) point_arena = arena_new();
        SweepPointRecord point;
        if (sweeps_get_point(db, sweep->id, g_array_index(indices, uint64_t, i), point_arena,
                             &point))
            sweep_columns_add_result(columns, point.result);
    }
    return store_end_read(service->store, db, error) ? columns : nullptr;
}

bool service_write_sweep_csv(Service *service, SweepColumns *columns, SweepRowRange *range,
                             GString *out, Error *error) {
    return write_rows(service, columns, range, out, error);
}
