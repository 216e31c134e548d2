// A call holds a slot of its endpoint until its answer is durable. A crash therefore repeats only
// the calls in flight, and a full disk stops new calls instead of discarding their results.
#include "evaluators/simulator/calls.h"

#include "evaluators/simulator/endpoint.h"
#include "evaluators/simulator/request.h"
#include "evaluators/simulator/reuse.h"

enum {
    COMMIT_RETRY_SECONDS = 1,
    // The retry delay after a disconnect starts here, and doubles up to about an hour.
    MIN_DISCONNECT_DELAY_MILLISECONDS = 220,
    MAX_DISCONNECT_DOUBLINGS = 13,
    // A call is overdue after this multiple of `max_call_duration`, or MIN_OVERDUE_SECONDS if
    // longer.
    OVERDUE_FACTOR = 10,
    // With no successful call to compare with, an overdue call keeps its slot for this long.
    FIRST_CALL_SLOT_SECONDS = 60,
    FIRST_CALL_ORPHAN_SECONDS = 3600, // and outlives its run for this long
    DURATION_DECAY_CALLS = 100,       // the time constant of `max_call_duration`
};

static void free_call(SimulatorRequest *call) {
    if (call->is_stalled)
        g_ptr_array_remove_fast(call->endpoint->stalled_calls, call);
    else
        call->endpoint->used_slot_count--;
    call->dispatcher->are_wait_reasons_stale |=
        call->overdue_seconds > 0 || call->disconnect_count > 0 || call->commit_error;
    reuse_release_call(call);
    broker_unref(call->broker);
    arena_free(call->arena);
}

typedef struct {
    Dispatcher *dispatcher;
    SimulatorEndpoint *endpoint;
    CallBroker *broker;
} CallTarget;

static void send_call(void *context, CallAttempt attempt, const ExternalCall *leased) {
    const CallTarget *target = context;
    if (reuse_try_answer_call(target->dispatcher, target->broker, attempt, leased))
        return;
    SimulatorEndpoint *endpoint = target->endpoint;
    SimulatorRequest *call = simulator_request_new(target->dispatcher, endpoint);
    call->broker = broker_ref(target->broker);
    call->answer = (StoredAnswer){attempt, leased->input_hash, .value_count = leased->value_count};
    reuse_register_call(call, leased);
    call->disconnect_count = leased->disconnect_count;
    call->follows_abandoned_call = endpoint->abandoned_at > 0;
    if (!endpoint->simulator->test_input)
        call->input = arena_copy(call->arena, leased->input, leased->input_count, sizeof(double));
    endpoint->used_slot_count++;
    simulator_request_start(call, UMBRIDGE_EVALUATE, leased->input, 0);
}

// Returns whether any run had a call to send.
static bool dispatch_next_call(Dispatcher *dispatcher, RemoteSimulator *simulator) {
    FOR_EACH_RUN_ENTRY (entry, simulator) {
        CallBroker *broker = run_entry_get_broker(entry);
        CallTarget target = {dispatcher, simulator_select_endpoint(simulator, broker), broker};
        if (!target.endpoint)
            continue;
        LeaseRequest lease = {
            .simulator_index = simulator->index,
            .remaining_count = 1,
            .now = store_get_time(),
            .expires_at = NEVER_AVAILABLE,
            .on_lease = send_call,
            .context = &target,
        };
        broker_lease_calls(broker, &lease);
        if (lease.remaining_count == 0) {
            fair_queue_rotate(simulator->runs, entry);
            return true;
        }
    }
    return false;
}

void calls_dispatch(Dispatcher *dispatcher, RemoteSimulator *simulator) {
    while (simulator_has_free_slot(simulator) && dispatch_next_call(dispatcher, simulator))
        continue;
}

// Runs on the store's writer thread, without the dispatcher's lock.
static void write_answer(Db *db, void *context) {
    const SimulatorRequest *call = context;
    JobId job = job_get_id(broker_get_job(call->broker));
    if (!answers_add(db, job, &call->answer, 1) && call->answer.values && call->answer.reuse_key)
        answers_add_late(db, job, &call->answer);
}

// Runs on the store's writer thread.
static void on_commit_finished(void *context, const Error *error) {
    SimulatorRequest *call = context;
    Dispatcher *dispatcher = call->dispatcher;
    LOCK_GUARD(&dispatcher->lock);
    curl_multi_wakeup(dispatcher->multi);
    if (error && !broker_is_stopped(call->broker)) {
        if (!call->commit_error)
            call->commit_error = arena_copy_string(call->arena, error->detail);
        call->commit_retry_time = deadline_from_timeout(COMMIT_RETRY_SECONDS);
        g_queue_push_tail_link(&dispatcher->failed_commits, &call->link);
        dispatcher->are_wait_reasons_stale = true;
        return;
    }
    broker_add_answers(call->broker, &call->answer, 1);
    free_call(call);
}

static void submit_commit(SimulatorRequest *call) {
    store_write(service_get_store(call->dispatcher->service),
                (StoreWrite){write_answer, on_commit_finished, call, .bulk_bytes = 0});
}

void calls_retry_commits(Dispatcher *dispatcher, Deadline time) {
    const SimulatorRequest *call;
    while ((call = g_queue_peek_head(&dispatcher->failed_commits)) &&
           call->commit_retry_time <= time)
        submit_commit(g_queue_pop_head_link(&dispatcher->failed_commits)->data);
}

static void commit_failure(SimulatorRequest *call, const char *reason) {
    call->answer.value_count = 0;
    call->answer.failure = reason;
    submit_commit(call);
}

// Returns the retry delay in milliseconds: exponential backoff in `disconnect_count`, with jitter.
// A simulator crash disconnects every concurrent call; jitter separates the input that causes it
// from the others.
static int64_t get_disconnect_delay(unsigned disconnect_count) {
    int32_t min_delay = MIN_DISCONNECT_DELAY_MILLISECONDS
                        << MIN(disconnect_count, MAX_DISCONNECT_DOUBLINGS);
    return g_random_int_range(min_delay, 2 * min_delay);
}

// Requeues `call` after an infrastructure failure, which consumes none of `on_failure.retries`.
static void reschedule_call(SimulatorRequest *call, UmbridgeStatus status, const char *reason) {
    endpoint_record_failure(call->endpoint, reason);
    if (status == UMBRIDGE_DISCONNECTED)
        broker_record_disconnect(call->broker, call->answer.attempt,
                                 store_get_time() + get_disconnect_delay(call->disconnect_count));
    else
        broker_set_lease_end(call->broker, call->answer.attempt, 0);
    call->dispatcher->are_wait_reasons_stale = true;
    free_call(call);
}

static void record_success(SimulatorRequest *call) {
    RemoteSimulator *simulator = call->endpoint->simulator;
    int64_t duration = g_get_monotonic_time() - call->transfer->sent_at + 1;
    simulator->max_call_duration -= simulator->max_call_duration / DURATION_DECAY_CALLS;
    simulator->max_call_duration = MAX(simulator->max_call_duration, duration);
    if (!simulator->test_input && call->input &&
        vector_sizes_equal(call->message.input_sizes, simulator->input_sizes))
        simulator->test_input =
            arena_copy(simulator->sizes_arena, call->input,
                       vector_sizes_sum(simulator->input_sizes), sizeof(double));
}

// A lost host sends no reset, so it is indistinguishable from a slow model until a new connection
// is attempted. `reply` is the result of that attempt.
static void finish_timed_out_call(SimulatorRequest *call, UmbridgeReply reply) {
    if (reply.status == UMBRIDGE_OK)
        commit_failure(call,
                       arena_printf(call->arena,
                                    "it did not answer within `timeout_seconds` (%" PRIu64 ")",
                                    call->message.registration->timeout_seconds));
    else
        reschedule_call(
            call, UMBRIDGE_DISCONNECTED,
            arena_printf(call->arena, "a call timed out, and connecting failed: %s", reply.reason));
}

void call_handle_reply(SimulatorRequest *call, UmbridgeReply reply) {
    if (call->message.kind == UMBRIDGE_CONNECT) {
        finish_timed_out_call(call, reply);
        return;
    }
    if (reply.status == UMBRIDGE_UNREACHABLE || reply.status == UMBRIDGE_DISCONNECTED) {
        reschedule_call(call, reply.status, reply.reason);
        return;
    }
    SimulatorEndpoint *endpoint = call->endpoint;
    endpoint->retry_delay /= 2;
    if (call->transfer->sent_at >= endpoint->abandoned_at)
        endpoint->abandoned_at = 0;
    if (reply.status == UMBRIDGE_MODEL_FAILED) {
        commit_failure(call, reply.reason);
        return;
    }
    record_success(call);
    call->answer.values = reply.values;
    submit_commit(call);
}

static void abandon_transfer(SimulatorRequest *call) {
    simulator_request_stop(call);
    if (call->transfer->was_sent)
        call->endpoint->abandoned_at = g_get_monotonic_time();
}

static int64_t get_elapsed_seconds(const SimulatorRequest *call) {
    return (g_get_monotonic_time() - call->transfer->sent_at) / G_USEC_PER_SEC;
}

static int64_t get_expected_seconds(const RemoteSimulator *simulator) {
    return MAX(OVERDUE_FACTOR * simulator->max_call_duration / G_USEC_PER_SEC, MIN_OVERDUE_SECONDS);
}

bool call_is_needed(const SimulatorRequest *call) {
    if (!broker_is_stopped(call->broker))
        return true;
    const RemoteSimulator *simulator = call->endpoint->simulator;
    int64_t max_seconds = simulator->max_call_duration > 0 ? get_expected_seconds(simulator)
                                                           : FIRST_CALL_ORPHAN_SECONDS;
    return call->transfer->sent_at && get_elapsed_seconds(call) < max_seconds &&
           (call->outlives_run || reuse_has_duplicate(call, nullptr));
}

void call_cancel(SimulatorRequest *call) {
    abandon_transfer(call);
    free_call(call);
}

// A timeout is a model failure only if the model was computing this input. A call that followed an
// abandoned one may have spent its time in the server's queue, so it is sent again once a test call
// has shown that the server has a free worker.
static void time_out_call(SimulatorRequest *call) {
    abandon_transfer(call);
    if (call->follows_abandoned_call && call->endpoint->simulator->test_input) {
        call->endpoint->needs_test_call = true;
        reschedule_call(call, UMBRIDGE_UNREACHABLE, "it may still be computing an abandoned call");
    } else {
        simulator_request_start(call, UMBRIDGE_CONNECT, nullptr, 0);
    }
}

// Lets other runs use the slot of `call`. The call stays in flight, because it may only be slow.
static void release_slot(SimulatorRequest *call) {
    call->is_stalled = true;
    call->endpoint->used_slot_count--;
    g_ptr_array_add(call->endpoint->stalled_calls, call);
    call->dispatcher->are_wait_reasons_stale = true;
}

void call_check_duration(SimulatorRequest *call) {
    if (!call->transfer->sent_at)
        return;
    const RemoteSimulator *simulator = call->endpoint->simulator;
    int64_t seconds = get_elapsed_seconds(call);
    int64_t timeout_seconds = (int64_t)simulator->registration->timeout_seconds;
    if (timeout_seconds > 0 && seconds >= timeout_seconds) {
        time_out_call(call);
        return;
    }
    int64_t expected_seconds = get_expected_seconds(simulator);
    if (!call->overdue_seconds && seconds >= expected_seconds) {
        call->overdue_seconds = (unsigned)expected_seconds;
        call->dispatcher->are_wait_reasons_stale = true;
    }
    // With a timeout the slot is kept: an additional call could time out in the server's queue.
    if (call->overdue_seconds && !call->is_stalled && timeout_seconds == 0 &&
        (simulator->max_call_duration > 0 || seconds >= FIRST_CALL_SLOT_SECONDS))
        release_slot(call);
}
