// The handlers that read a job's units, evaluations and points.
#include "evaluators/external/evaluation_cursor.h"
#include "http/continuation.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/reply_stream.h"
#include "http/routes.h"
#include "service/unit_cursor.h"

enum { DEFAULT_PAGE_ROW_COUNT = 1000, MAX_PAGE_ROW_COUNT = 10000 };

static uint64_t read_page_limit(Request *request) {
    uint64_t limit = query_get_count(request, "limit", 1, DEFAULT_PAGE_ROW_COUNT);
    return MIN(limit, MAX_PAGE_ROW_COUNT);
}

static TableQuery read_table_query(Request *request) {
    static const char *const format_names[] = {
        [TABLE_FORMAT_JSON] = "json", [TABLE_FORMAT_CSV] = "csv", nullptr};
    TableQuery query = {.owner = request->caller.owner,
                        .id = request->job,
                        .format =
                            query_get_choice(request, "format", format_names, TABLE_FORMAT_JSON),
                        .stop = &request->is_abandoned};
    query.offset = query_get_count(request, "offset", 0, 0);
    query.limit = query.format == TABLE_FORMAT_CSV
                      ? query_get_count(request, "limit", 1, UINT64_MAX)
                      : read_page_limit(request);
    return query;
}

static void send_csv(Request *request, ReplySource source, const Error *error) {
    if (error)
        reply_send_error(request, error);
    else
        reply_send_stream(request, "text/csv; charset=utf-8", source);
}

// The request's arena owns `page`, and the cursor's reservation covers it.
static void send_json_page(Request *request, GString *page, const Error *error) {
    if (error) {
        reply_send_error(request, error);
        return;
    }
    g_string_append_c(page, '\n');
    reply_send_borrowed(request, "application/json", page->str, page->len);
}

static bool write_unit_part(void *cursor, GString *out, bool *is_last, Error *error) {
    bool is_written = unit_cursor_to_csv(cursor, out, error);
    *is_last = unit_cursor_is_at_end(cursor);
    return is_written;
}

static void rewind_units(void *cursor) {
    unit_cursor_rewind(cursor);
}

static void send_unit_csv(void *context, const Error *error) {
    UnitCursor *cursor = ((Request *)context)->handler_state;
    send_csv(
        context,
        (ReplySource){write_unit_part, rewind_units, cursor, unit_cursor_get_task_kind(cursor)},
        error);
}

static void send_unit_page(void *context, const Error *open_error) {
    Request *request = context;
    Error error;
    GString *page = arena_new_string(request->arena);
    bool has_failed = !open_error && !unit_cursor_to_json(request->handler_state, page, &error);
    send_json_page(request, page, has_failed ? &error : open_error);
}

void handle_get_units(Request *request) {
    TableQuery query = read_table_query(request);
    if (!query_check(request))
        return;
    request_free_body(request); // no reservation may be held while the cursor waits for its own
    request->handler_state = arena_adopt(request->arena, unit_cursor_new(request->service, query),
                                         (GDestroyNotify)unit_cursor_free);
    bool is_csv = query.format == TABLE_FORMAT_CSV;
    unit_cursor_open(request->handler_state,
                     (Completion){is_csv ? send_unit_csv : send_unit_page, request});
}

static bool write_evaluation_part(void *cursor, GString *out, bool *is_last, Error *error) {
    bool is_written = evaluation_cursor_to_csv(cursor, out, error);
    *is_last = evaluation_cursor_is_at_end(cursor);
    return is_written;
}

static void rewind_evaluations(void *cursor) {
    evaluation_cursor_rewind(cursor);
}

static void send_evaluation_csv(void *context, const Error *error) {
    EvaluationCursor *cursor = ((Request *)context)->handler_state;
    send_csv(context,
             (ReplySource){write_evaluation_part, rewind_evaluations, cursor, EVALUATION_TASK_KIND},
             error);
}

static void send_evaluation_page(void *context, const Error *open_error) {
    Request *request = context;
    Error error;
    GString *page = arena_new_string(request->arena);
    bool has_failed =
        !open_error && !evaluation_cursor_to_json(request->handler_state, page, &error);
    send_json_page(request, page, has_failed ? &error : open_error);
}

void handle_get_evaluations(Request *request) {
    TableQuery query = read_table_query(request);
    uint64_t pilot_number = query_get_count(request, "pilot", 0, 0);
    if (!query_check(request))
        return;
    request_free_body(request); // as for units
    request->handler_state =
        arena_adopt(request->arena, evaluation_cursor_new(request->service, query, pilot_number),
                    (GDestroyNotify)evaluation_cursor_free);
    bool is_csv = query.format == TABLE_FORMAT_CSV;
    evaluation_cursor_open(
        request->handler_state,
        (Completion){is_csv ? send_evaluation_csv : send_evaluation_page, request});
}

static void send_points(void *context, const Error *error) {
    Request *request = context;
    request_reply_or_retry(request, request->handler_state, error);
}

void handle_get_points(Request *request) {
    if (!query_get_text(request, "unit"))
        query_reject(request, "unit", "given: it is the index of the unit whose points are read");
    PointsQuery query = {.owner = request->caller.owner, .id = request->job};
    query.unit = query_get_count(request, "unit", 0, 0);
    query.offset = query_get_count(request, "offset", 0, 0);
    query.limit = read_page_limit(request);
    if (!query_check(request))
        return;
    request->handler_state = g_string_new(nullptr);
    service_write_points(request->service, query, request->handler_state,
                         (Completion){send_points, request});
}
