// The handlers that create, list, read, tabulate, cancel and delete sweeps. In these, the request's
// `job` is the id of a sweep.
#include <microhttpd.h>

#include "http/continuation.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/reply_stream.h"
#include "http/routes.h"
#include "http/submission.h"
#include "service/sweeps.h"

enum {
    DEFAULT_PAGE_SWEEP_COUNT = 50,
    MAX_PAGE_SWEEP_COUNT = 1000,
    DEFAULT_PAGE_POINT_COUNT = 1000,
    MAX_PAGE_POINT_COUNT = 10000,
    TABLE_MEMORY_BYTES = 5 * SWEEP_PAGE_BYTES / 2, // a page in a growing buffer, and one result
};

typedef struct {
    Service *service;
    SweepRecord sweep;
    SweepColumns *columns;
    uint64_t first_point;
    SweepRowRange range;
    bool is_header_written;
} SweepTableReply;

// Reads the request's sweep. Replies with an error, and returns false, if that fails.
static bool read_sweep(Request *request, SweepRecord *sweep) {
    Error error;
    if (service_get_sweep(request->service, request->job, request->arena, sweep, &error))
        return true;
    reply_send_error(request, &error);
    return false;
}

static void send_sweep_with_status(Request *request, unsigned status) {
    SweepRecord sweep;
    if (!read_sweep(request, &sweep))
        return;
    GString *out = g_string_new(nullptr);
    service_write_sweep(request->service, &sweep, out);
    reply_send_json(request, status, out);
}

static void send_sweep(Request *request) {
    send_sweep_with_status(request, MHD_HTTP_OK);
}

static void send_created_sweep(Request *request) {
    send_sweep_with_status(request, MHD_HTTP_CREATED);
}

// Runs `handler` on the network thread, once the sweep has ended or the request's `wait` has
// passed.
static void wait_for_sweep(Request *request, RequestHandler *handler) {
    if (request_suspend(request))
        service_wait_for_sweep(request->service, request->job, request->wait_seconds,
                               request_create_waiter(request, handler));
}

static bool should_wait(Request *request) {
    return request_may_wait(request) && service_sweep_is_unfinished(request->service, request->job);
}

void handle_get_sweep(Request *request) {
    if (should_wait(request))
        wait_for_sweep(request, send_sweep);
    else
        send_sweep(request);
}

static void complete_sweep_submission(void *context, const Error *error) {
    Request *request = context;
    if (!submission_finish(request, "/v1/sweeps", error))
        return;
    if (should_wait(request))
        wait_for_sweep(request, send_created_sweep);
    else
        request_resume(request, send_created_sweep);
}

void handle_submit_sweep(Request *request) {
    Submission *submission = submission_new(request, complete_sweep_submission);
    if (submission)
        service_submit_sweep(request->service, submission, request->body->str, request->body->len);
}

void handle_list_sweeps(Request *request) {
    const char *owner_name = query_get_text(request, "owner");
    uint64_t limit = query_get_count(request, "limit", 1, DEFAULT_PAGE_SWEEP_COUNT);
    SweepId cursor = query_get_cursor(request);
    if (!query_check(request))
        return;
    Error error;
    GString *out = g_string_new(nullptr);
    bool is_read = service_write_sweep_list(request->service, owner_name, cursor,
                                            MIN(limit, MAX_PAGE_SWEEP_COUNT), out, &error);
    request_reply_or_retry(request, out, is_read ? nullptr : &error);
}

// Cancels the request's sweep if the caller may, and then runs `next_handler`.
static void cancel_sweep(Request *request, RequestHandler *next_handler) {
    SweepRecord sweep;
    if (!read_sweep(request, &sweep))
        return;
    if (sweep.owner != request->caller.owner && request->caller.role != ROLE_ADMIN) {
        Error error;
        fail(&error, ERROR_FORBIDDEN, "Only the owner of sweep %s, or an admin, may do this.",
             job_id_to_text(sweep.id).text);
        reply_send_error(request, &error);
    } else if (sweep.ended_at) {
        next_handler(request);
    } else if (request_suspend(request)) {
        service_cancel_sweep(request->service, sweep.id,
                             request_create_waiter(request, next_handler));
    }
}

void handle_cancel_sweep(Request *request) {
    cancel_sweep(request, send_sweep);
}

static void delete_ended_sweep(Request *request) {
    SweepRecord sweep;
    if (read_sweep(request, &sweep) && request_suspend(request))
        service_delete_sweep(request->service, &sweep, query_get_bool(request, "purge"),
                             request_make_completion(request, send_sweep));
}

void handle_delete_sweep(Request *request) {
    query_get_bool(request, "purge"); // so that an invalid value cancels nothing
    if (query_check(request))
        cancel_sweep(request, delete_ended_sweep);
}

static void send_page(Request *request) {
    const SweepTableReply *table = request->handler_state;
    Error error;
    GString *out = g_string_new(nullptr);
    bool is_read = service_write_sweep_page(request->service, table->range,
                                            table->sweep.point_count, out, &error);
    reply_send_json_or_error(request, out, is_read ? nullptr : &error);
}

static bool write_table_part(void *context, GString *out, bool *is_last, Error *error) {
    SweepTableReply *table = context;
    if (!table->is_header_written)
        sweep_columns_write_header(out, table->columns);
    table->is_header_written = true;
    bool is_written =
        service_write_sweep_csv(table->service, table->columns, &table->range, out, error);
    *is_last = table->range.next_point == table->range.end_point;
    return is_written;
}

static void rewind_table(void *context) {
    SweepTableReply *table = context;
    table->range.next_point = table->first_point;
    table->is_header_written = false;
}

// The columns depend on every result, so the sweep must have ended.
static void send_table(Request *request) {
    SweepTableReply *table = request->handler_state;
    Error error;
    if (table->sweep.ended_at)
        table->columns =
            service_get_sweep_columns(request->service, &table->sweep, request->arena, &error);
    else
        fail(&error, ERROR_JOB_NOT_ENDED,
             "Sweep %s has not ended, so its CSV has no final columns yet. Wait for it, cancel it, "
             "or read the JSON pages.",
             job_id_to_text(table->sweep.id).text);
    if (table->columns)
        reply_send_stream(request, "text/csv; charset=utf-8",
                          (ReplySource){write_table_part, rewind_table, table, TASK_READ});
    else
        reply_send_error(request, &error);
}

static void send_results(Request *request) {
    bool is_csv = query_get_choice(request, "format", (const char *[]){"json", "csv", nullptr}, 0);
    uint64_t offset = query_get_count(request, "offset", 0, 0);
    uint64_t limit =
        query_get_count(request, "limit", 1, is_csv ? UINT64_MAX : DEFAULT_PAGE_POINT_COUNT);
    SweepTableReply *table = ARENA_NEW(request->arena, SweepTableReply, 1);
    if (!query_check(request) || !read_sweep(request, &table->sweep))
        return;
    uint64_t point_count = table->sweep.point_count;
    table->service = request->service;
    table->first_point = MIN(offset, point_count);
    limit =
        MIN(is_csv ? limit : MIN(limit, MAX_PAGE_POINT_COUNT), point_count - table->first_point);
    table->range = (SweepRowRange){request->job, table->first_point, table->first_point + limit};
    request->handler_state = table;
    request_continue_with_memory(request, TABLE_MEMORY_BYTES, TASK_READ,
                                 is_csv ? send_table : send_page);
}

void handle_get_sweep_results(Request *request) {
    if (should_wait(request))
        wait_for_sweep(request, send_results);
    else
        send_results(request);
}
