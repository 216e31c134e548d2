// What the requests that create a job or a sweep, and those that wait for one, have in common.
#pragma once

#include "http/request.h"

// Returns the request's submission, which is also its `handler_state`, and whose completion is
// `done(request, error)`. Replies with an error, and returns null, if it cannot create anything.
Submission *submission_new(Request *request, void (*done)(void *request, const Error *error));

// Frees the body of a request whose submission has completed with `error`. If that is null, sets
// the request's `job` and the reply's headers, for a resource under `collection_path`. Otherwise
// replies, and returns false.
bool submission_finish(Request *request, const char *collection_path, const Error *error);

// Returns whether the request has a `wait` that the server can afford. When long polls would use up
// the connections, a new one is answered at once, and its client polls again.
bool request_may_wait(const Request *request);

// Returns a waiter that continues the suspended request in `handler`. It also frees the body, so
// that the request holds no memory while it waits.
JobWaiter *request_create_waiter(Request *request, RequestHandler *handler);
