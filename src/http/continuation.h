// Continues a request in another handler: after a wait, or on another thread. If the server is
// stopping, each of these replies with an error instead.
#pragma once

#include "http/request.h"

// Suspends the request, unless it is already suspended. Returns false if it has replied instead.
bool request_suspend(Request *request);

// Runs `handler` for the suspended request on its network thread.
void request_resume(Request *request, RequestHandler *handler);

// Returns a callback for the suspended request. It replies with its error if there is one, and
// otherwise acts as request_resume.
Completion request_make_completion(Request *request, RequestHandler *handler);

// Suspends the request, and runs `handler` in a task of `kind`.
void request_continue_in_task(Request *request, TaskKind kind, RequestHandler *handler);

// Suspends the request until it has reserved `bytes` of memory, and then runs `handler` in a task
// of `kind`. The request holds no reservation while it waits.
void request_continue_with_memory(Request *request, uint64_t bytes, TaskKind kind,
                                  RequestHandler *handler);

// As reply_send_json_or_error, for a reply whose size is known only once it has been built. If the
// memory budget cannot hold `body` now, frees it, and runs the route's handler again, in a
// TASK_SHORT, when it can. That handler must have no side effects.
void request_reply_or_retry(Request *request, GString *body, const Error *error);
