// The event loop. The dispatcher's lock is held except while libcurl polls and transfers.
#include "evaluators/simulator/dispatcher.h"

#include "evaluators/simulator/calls.h"
#include "evaluators/simulator/handshake.h"
#include "evaluators/simulator/request.h"
#include "evaluators/simulator/wait_reason.h"

enum { TIMER_MILLISECONDS = 100, IDLE_MILLISECONDS = 3600000 };

static void handle_replies(Dispatcher *dispatcher) {
    int queued_count;
    for (CURLMsg *message; (message = curl_multi_info_read(dispatcher->multi, &queued_count));) {
        void *user_data = nullptr;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&user_data);
        SimulatorRequest *request = user_data;
        UmbridgeReply reply = umbridge_decode_reply(&request->message, request->transfer,
                                                    message->data.result, request->arena);
        simulator_request_stop(request);
        if (request->broker)
            call_handle_reply(request, reply);
        else
            handshake_handle_reply(request, reply);
    }
}

// Cancels the calls that are no longer needed, or every request if the dispatcher is closing.
static void cancel_stale_requests(Dispatcher *dispatcher) {
    for (GList *link = dispatcher->in_flight.head, *next; link; link = next) {
        SimulatorRequest *request = link->data;
        next = link->next;
        if (request->broker && (dispatcher->is_closing || !call_is_needed(request))) {
            call_cancel(request);
        } else if (dispatcher->is_closing) {
            simulator_request_stop(request);
            handshake_free(request);
        }
    }
    dispatcher->has_stopped_run = false;
}

static void check_call_durations(Dispatcher *dispatcher) {
    for (GList *link = dispatcher->in_flight.head, *next; link; link = next) {
        SimulatorRequest *request = link->data;
        next = link->next;
        if (request->broker)
            call_check_duration(request);
    }
    dispatcher->next_timer_check = deadline_from_timeout(TIMER_MILLISECONDS / 1000.0);
}

// Returns the poll timeout in milliseconds, or -1 if the thread must exit.
static int process_events(Dispatcher *dispatcher) {
    LOCK_GUARD(&dispatcher->lock);
    handle_replies(dispatcher);
    bool is_timer_due = deadline_has_passed(dispatcher->next_timer_check);
    if (dispatcher->has_stopped_run || dispatcher->is_closing || is_timer_due)
        cancel_stale_requests(dispatcher);
    calls_retry_commits(dispatcher, dispatcher->is_closing ? NO_DEADLINE : g_get_monotonic_time());
    if (dispatcher->is_closing)
        return -1;
    if (is_timer_due)
        check_call_durations(dispatcher);
    bool has_timers = dispatcher->failed_commits.length > 0 || dispatcher->in_flight.length > 0;
    FOR_EACH_SIMULATOR (simulator, dispatcher) {
        handshakes_start(dispatcher, simulator);
        calls_dispatch(dispatcher, simulator);
        has_timers |= !fair_queue_is_empty(simulator->runs);
    }
    if (dispatcher->are_wait_reasons_stale)
        wait_reasons_update(dispatcher);
    return has_timers ? TIMER_MILLISECONDS : IDLE_MILLISECONDS;
}

void *run_dispatcher(void *argument) {
    Dispatcher *dispatcher = argument;
    for (int timeout, running_count; (timeout = process_events(dispatcher)) >= 0;) {
        curl_multi_poll(dispatcher->multi, nullptr, 0, timeout, nullptr);
        curl_multi_perform(dispatcher->multi, &running_count);
    }
    return nullptr;
}
