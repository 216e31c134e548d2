// The handlers of ask and tell. Each reserves memory for the parse tree of its body first.
#include "evaluators/client/clients.h"
#include "http/reply.h"
#include "http/routes.h"

enum { PARSE_BYTES_PER_BODY_BYTE = 48 }; // for a body of one-digit numbers

typedef struct {
    AskTellHandler *handler;
    MemoryReservation *parse_memory; // null for a small body
    GString *reply;
} AskTellState;

static void send_reply(void *context, const Error *error) {
    Request *request = context;
    const AskTellState *state = request->handler_state;
    memory_reservation_free(state->parse_memory);
    reply_send_json_or_error(request, state->reply, error);
}

static bool try_reserve_reply(void *context, uint64_t bytes) {
    Request *request = context;
    return request_try_reserve(request, request->body->len + bytes);
}

static void run_handler(void *context) {
    Request *request = context;
    const AskTellState *state = request->handler_state;
    state->handler(
        request->service,
        (AskTellRequest){
            request->job, request->body, state->reply, try_reserve_reply, {send_reply, request}});
}

static void handle_memory_granted(void *context, const Error *error) {
    Request *request = context;
    Error stopping;
    if (error) {
        send_reply(request, error);
    } else if (!service_submit_task(request->service, TASK_SHORT, request->caller.owner,
                                    run_handler, request)) {
        fail_stopping(&stopping);
        send_reply(request, &stopping);
    }
}

static void start_request(Request *request, AskTellHandler *handler) {
    AskTellState *state = request->handler_state = ARENA_NEW(request->arena, AskTellState, 1);
    *state = (AskTellState){handler, .reply = g_string_new(nullptr)};
    uint64_t bytes = request->body->len * PARSE_BYTES_PER_BODY_BYTE;
    if (bytes > UNRESERVED_REQUEST_BYTES)
        state->parse_memory = memory_reservation_new(service_get_memory_budget(request->service),
                                                     MEMORY_COMPILE, request->caller.owner);
    if (!state->parse_memory || memory_reservation_try_acquire(state->parse_memory, bytes))
        run_handler(request);
    else
        memory_reservation_acquire(state->parse_memory, bytes,
                                   (Completion){handle_memory_granted, request});
}

void handle_ask(Request *request) {
    start_request(request, service_ask);
}

void handle_tell(Request *request) {
    start_request(request, service_tell);
}
