// Idempotency keys, the headers of a created resource, and long polls.
#include "http/submission.h"

#include "http/continuation.h"
#include "http/reply.h"
#include "http/server_state.h"

enum { MAX_IDEMPOTENCY_KEY_LENGTH = 255 };

static bool check_idempotency_key(const char *key, Error *error) {
    return !key || (*key && strlen(key) <= MAX_IDEMPOTENCY_KEY_LENGTH) ||
           fail(error, ERROR_BAD_REQUEST, "An Idempotency-Key has from 1 to %d bytes.",
                MAX_IDEMPOTENCY_KEY_LENGTH);
}

Submission *submission_new(Request *request, void (*done)(void *request, const Error *error)) {
    const char *key = request_get_header(request, "Idempotency-Key");
    Error error;
    if (!check_idempotency_key(key, &error) ||
        !store_check_health(service_get_store(request->service), &error)) {
        reply_send_error(request, &error);
        return nullptr;
    }
    Submission *submission = ARENA_NEW(request->arena, Submission, 1);
    *submission = (Submission){&request->caller, key, request->id, .done = {done, request}};
    request->handler_state = submission;
    return submission;
}

bool submission_finish(Request *request, const char *collection_path, const Error *error) {
    request_free_body(request);
    if (error) {
        reply_send_error(request, error);
        return false;
    }
    const Submission *submission = request->handler_state;
    request->job = submission->id;
    reply_add_header(
        request, MHD_HTTP_HEADER_LOCATION,
        arena_printf(request->arena, "%s/%s", collection_path, job_id_to_text(request->job).text));
    if (submission->repeated)
        reply_add_header(request, "Idempotent-Replayed", "true");
    return true;
}

bool request_may_wait(const Request *request) {
    return request->wait_seconds > 0 &&
           !connection_table_is_congested(request->server->connections);
}

JobWaiter *request_create_waiter(Request *request, RequestHandler *handler) {
    request_free_body(request);
    JobWaiter *waiter = ARENA_NEW(request->arena, JobWaiter, 1);
    waiter->done = request_make_completion(request, handler);
    waiter->abandoned = &request->is_abandoned;
    return waiter;
}
