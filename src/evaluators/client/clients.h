// Ask/tell: the evaluator of jobs whose model is computed by a client of the HTTP API.
#pragma once

#include "evaluators/external/broker.h"

extern const EvaluatorKind client_evaluator;

// Returns a new reference to the broker of the job `id`, or null if it has no ask/tell run.
CallBroker *client_evaluator_find_broker(Service *service, JobId id);

// One ask or tell request. Its pointers are valid until `done` is invoked.
typedef struct {
    JobId job_id;
    const GString *body; // JSON
    GString *reply;      // to append to
    // Returns whether `reply` may grow to `bytes`, without blocking. `context` is that of `done`.
    bool (*try_reserve_reply)(void *context, uint64_t bytes);
    Completion done; // invoked once, on any thread, when the request's writes are durable
} AskTellRequest;

// Handles `request`, and may block for a few seconds.
typedef void AskTellHandler(Service *service, AskTellRequest request);

// Leases inputs to the client.
AskTellHandler service_ask;

// Stores the client's results: all of them or, on an error, none.
AskTellHandler service_tell;
