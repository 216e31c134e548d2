// The handler of the events route, which alternates between reading and waiting until it has an
// event to send or its deadline has passed.
#include "http/continuation.h"
#include "http/job_filter.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/routes.h"
#include "http/server_state.h"
#include "service/events.h"
#include "json/writer.h"

// A full page fits in UNRESERVED_REQUEST_BYTES.
enum { MAX_PAGE_EVENT_COUNT = 1000 };

typedef struct {
    EventQuery query;
    Deadline deadline;
    JobWaiter waiter;
} EventPoll;

static void send_events(Request *request, const EventRecord *events, size_t count, EventId cursor) {
    GString *out = g_string_new(nullptr);
    json_begin_object(out, nullptr);
    json_begin_array(out, "events");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(out, nullptr);
        json_write_string(out, "job", job_id_to_text(events[i].job).text);
        json_write_string(out, "state", job_state_names[events[i].state]);
        json_end_object(out);
    }
    json_end_array(out);
    json_write_string(out, "next", arena_printf(request->arena, "%" PRId64, cursor));
    json_end_object(out);
    reply_send_json(request, MHD_HTTP_OK, out);
}

// As for a job, a long poll is answered at once when such polls would use up the connections.
static bool should_wait(Request *request, const EventPoll *poll) {
    return !deadline_has_passed(poll->deadline) &&
           !connection_table_is_congested(request->server->connections);
}

static void poll_events(Request *request);

static void resume_poll(void *context, [[maybe_unused]] const Error *error) {
    Request *request = context;
    const EventPoll *poll = request->handler_state;
    if (service_is_stopping(request->service))
        send_events(request, nullptr, 0, poll->query.cursor);
    else
        request_continue_in_task(request, TASK_READ, poll_events);
}

static void poll_events(Request *request) {
    EventPoll *poll = request->handler_state;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(EventRecord));
    Error error;
    if (!service_read_events(request->service, &poll->query, events, &error))
        reply_send_error(request, &error);
    else if (events->len > 0 || request->is_abandoned ||
             (poll->query.is_at_end && !should_wait(request, poll)))
        send_events(request, (const void *)events->data, events->len, poll->query.cursor);
    else if (poll->query.is_at_end)
        service_wait_for_event(request->service, &poll->query, poll->deadline, &poll->waiter);
    else
        resume_poll(request, nullptr);
}

static EventId read_cursor(Request *request) {
    const char *text = query_get_text(request, "after");
    if (g_strcmp0(text, "latest") == 0)
        return AFTER_LATEST_EVENT;
    guint64 cursor = 0;
    if (text && *text && !g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, &cursor, nullptr))
        query_reject(request, "after", "the 'next' of an earlier reply, or 'latest'");
    return (EventId)cursor;
}

void handle_list_events(Request *request) {
    EventQuery query = {.filter = query_get_job_filter(request), .cursor = read_cursor(request)};
    if (query.filter.state && !job_state_has_ended(*query.filter.state))
        query_reject(request, "state", "done, failed or cancelled: an event is the end of a job");
    query.limit = query_get_count(request, "limit", 1, MAX_PAGE_EVENT_COUNT);
    query.limit = MIN(query.limit, MAX_PAGE_EVENT_COUNT);
    if (!query_check(request))
        return;
    request_free_body(request);
    EventPoll *poll = ARENA_NEW(request->arena, EventPoll, 1);
    *poll = (EventPoll){
        query, deadline_from_timeout(request->wait_seconds),
        .waiter = {.done = {resume_poll, request}, .abandoned = &request->is_abandoned}};
    request->handler_state = poll;
    poll_events(request);
}
