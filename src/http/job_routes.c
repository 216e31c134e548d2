// The handlers that create, read, list, cancel and delete jobs.
#include <microhttpd.h>

#include "http/continuation.h"
#include "http/job_filter.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes.h"
#include "http/submission.h"
#include "service/job_documents.h"

enum {
    DEFAULT_PAGE_JOB_COUNT = 50,
    MAX_PAGE_JOB_COUNT = 1000,
    TYPICAL_DOCUMENT_BYTES = 2000,
    LIST_MEMORY_PER_JOB = 8 << 10, // reserved at first; a page of larger jobs reserves again
};

static DocumentOutput make_document_output(const Request *request) {
    return (DocumentOutput){.text = g_string_sized_new(TYPICAL_DOCUMENT_BYTES),
                            .available_bytes = request_get_available_bytes(request)};
}

// Returns true if `output` is complete. Otherwise frees its text, and either replies with `error`
// or runs `retry` once the request has enough memory.
static bool check_document(Request *request, const DocumentOutput *output, const Error *error,
                           RequestHandler *retry) {
    if (!error && output->required_bytes == 0)
        return true;
    g_string_free(output->text, true);
    if (error)
        reply_send_error(request, error);
    else
        request_continue_with_memory(request, output->required_bytes, TASK_READ, retry);
    return false;
}

static void send_job_with_status(Request *request, unsigned status, RequestHandler *retry) {
    Error error;
    DocumentOutput output = make_document_output(request);
    bool is_read = service_write_job(request->service, request->job, &output, &error);
    if (check_document(request, &output, is_read ? nullptr : &error, retry))
        reply_send_json(request, status, output.text);
}

static void send_job(Request *request) {
    send_job_with_status(request, MHD_HTTP_OK, send_job);
}

static void send_created_job(Request *request) {
    send_job_with_status(request, MHD_HTTP_CREATED, send_created_job);
}

static bool should_wait(Request *request) {
    return request_may_wait(request) && service_job_is_unfinished(request->service, request->job);
}

static void wait_for_job(Request *request, RequestHandler *handler) {
    service_wait_for_job(request->service, request->job, request->wait_seconds,
                         request_create_waiter(request, handler));
}

void handle_get_job(Request *request) {
    if (!should_wait(request))
        send_job(request);
    else if (request_suspend(request))
        wait_for_job(request, send_job);
}

static void complete_submission(void *context, const Error *error) {
    Request *request = context;
    if (!submission_finish(request, "/v1/jobs", error))
        return;
    if (should_wait(request))
        wait_for_job(request, send_created_job);
    else
        request_resume(request, send_created_job);
}

void handle_submit_job(Request *request) {
    Submission *submission = submission_new(request, complete_submission);
    if (submission)
        service_submit_job(request->service, submission, request->body->str, request->body->len);
}

void handle_replay_job(Request *request) {
    Submission *submission = submission_new(request, complete_submission);
    if (submission)
        service_replay_job(request->service, submission, request->job);
}

static void complete_validation(void *context, const Error *error) {
    Request *request = context;
    request_reply_or_retry(request, request->handler_state, error);
}

void handle_validate_job(Request *request) {
    request->handler_state = g_string_new(nullptr);
    service_validate(request->service, request->caller.owner, request->body->str,
                     request->body->len, request->handler_state,
                     (Completion){complete_validation, request});
}

void handle_list_jobs(Request *request) {
    JobFilter filter = query_get_job_filter(request);
    uint64_t limit = query_get_count(request, "limit", 1, DEFAULT_PAGE_JOB_COUNT);
    limit = MIN(limit, MAX_PAGE_JOB_COUNT);
    JobId cursor = query_get_cursor(request);
    if (!query_check(request))
        return;
    if (!request_try_reserve(request, limit * LIST_MEMORY_PER_JOB)) {
        request_continue_with_memory(request, limit * LIST_MEMORY_PER_JOB, TASK_READ,
                                     handle_list_jobs);
        return;
    }
    Error error;
    DocumentOutput output = make_document_output(request);
    bool is_read =
        service_write_job_list(request->service, &filter, cursor, limit, &output, &error);
    if (check_document(request, &output, is_read ? nullptr : &error, handle_list_jobs))
        reply_send_json(request, MHD_HTTP_OK, output.text);
}

void handle_get_protocol(Request *request) {
    Error error;
    DocumentOutput output = make_document_output(request);
    bool is_read = service_write_protocol(request->service, request->job, &output, &error);
    if (check_document(request, &output, is_read ? nullptr : &error, handle_get_protocol))
        reply_send_text(request, MHD_HTTP_OK, "application/json", output.text);
}

static void cancel_job(Request *request, RequestHandler *next_handler) {
    if (request_suspend(request))
        service_cancel_job(request->service, request->job,
                           request_create_waiter(request, next_handler));
}

void handle_cancel_job(Request *request) {
    cancel_job(request, send_job);
}

static void delete_ended_job(Request *request) {
    if (request_suspend(request))
        service_delete_job(request->service, request->job, query_get_bool(request, "purge"),
                           request_make_completion(request, send_job));
}

void handle_delete_job(Request *request) {
    query_get_bool(request, "purge"); // so that an invalid value cancels nothing
    if (query_check(request))
        cancel_job(request, delete_ended_job);
}
