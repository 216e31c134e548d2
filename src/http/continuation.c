// Moves a request between its network thread, the task pools and the memory budget's queue.
#include "http/continuation.h"

#include "http/reply.h"

bool request_suspend(Request *request) {
    if (request_try_suspend(request))
        return true;
    reply_send_stopping(request);
    return false;
}

void request_resume(Request *request, RequestHandler *handler) {
    request->next_handler = handler;
    request_resume_connection(request);
}

static void resume_or_reply(void *request, const Error *error) {
    if (error)
        reply_send_error(request, error);
    else
        request_resume_connection(request);
}

Completion request_make_completion(Request *request, RequestHandler *handler) {
    request->next_handler = handler;
    return (Completion){resume_or_reply, request};
}

static void run_next_handler(void *context) {
    Request *request = context;
    request->next_handler(request);
}

static bool submit_next_handler(Request *request) {
    return service_submit_task(request->service, request->next_task_kind, request->caller.owner,
                               run_next_handler, request);
}

void request_continue_in_task(Request *request, TaskKind kind, RequestHandler *handler) {
    request->next_handler = handler;
    request->next_task_kind = kind;
    if (request_suspend(request) && !submit_next_handler(request))
        reply_send_stopping(request);
}

// A stopping service runs no tasks. A read then runs on the network thread, so that a job that was
// just accepted still gets its reply.
static void continue_after_reservation(void *context, const Error *error) {
    Request *request = context;
    if (error)
        reply_send_error(request, error);
    else if (submit_next_handler(request))
        return;
    else if (request->next_task_kind == TASK_READ)
        request_resume_connection(request);
    else
        reply_send_stopping(request);
}

void request_continue_with_memory(Request *request, uint64_t bytes, TaskKind kind,
                                  RequestHandler *handler) {
    request->next_handler = handler;
    request->next_task_kind = kind;
    if (!request_suspend(request))
        return;
    if (request_try_reserve(request, bytes))
        continue_after_reservation(request, nullptr);
    else
        request_wait_for_memory(request, bytes, (Completion){continue_after_reservation, request});
}

void request_reply_or_retry(Request *request, GString *body, const Error *error) {
    uint64_t bytes = request->body->len + body->len;
    if (error || request_try_reserve(request, bytes)) {
        reply_send_json_or_error(request, body, error);
        return;
    }
    g_string_free(body, true);
    request_continue_with_memory(request, bytes, TASK_SHORT, request->route->handler);
}
