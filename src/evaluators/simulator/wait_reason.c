// Describes why a run is blocked. Each describe_* function returns a string for g_free, or null if
// its cause does not apply. The text does not vary with time, because every change is logged.
#include "evaluators/simulator/wait_reason.h"

#include "evaluators/simulator/endpoint.h"
#include "evaluators/simulator/reuse.h"

enum { MIN_REPORTED_DISCONNECTS = 3 };

static char *describe_commit_failure(const Dispatcher *dispatcher) {
    const GList *first = dispatcher->failed_commits.head;
    return g_strdup(first ? ((const SimulatorRequest *)first->data)->commit_error
                          : dispatcher->reuse_commit_error);
}

static char *describe_repeated_disconnects(const Dispatcher *dispatcher, CallBroker *broker) {
    DisconnectedCall call = broker_find_most_disconnected(broker);
    if (call.disconnect_count < MIN_REPORTED_DISCONNECTS)
        return nullptr;
    return g_strdup_printf("The connection to the simulator '%s' was lost %u times during "
                           "evaluation %" PRIu64 ", whose input may crash it. That call is retried "
                           "with exponential backoff until it is answered.",
                           dispatcher->simulators[call.simulator_index].registration->name,
                           call.disconnect_count, call.evaluation);
}

static char *describe_unreachable_simulator(const Dispatcher *dispatcher, CallBroker *broker) {
    FOR_EACH_SIMULATOR (simulator, dispatcher) {
        const char *last_error = simulator_get_last_error(simulator);
        if (last_error && plan_calls_simulator(broker_get_plan(broker), simulator))
            return g_strdup_printf("The simulator '%s' is unreachable (%s). The job resumes when "
                                   "it is available.",
                                   simulator->registration->name, last_error);
    }
    return nullptr;
}

static char *describe_overdue_call(const GPtrArray *overdue_calls, const CallBroker *broker) {
    for (size_t i = 0; i < overdue_calls->len; i++) {
        const SimulatorRequest *call = overdue_calls->pdata[i];
        if (call->broker == broker)
            return g_strdup_printf("The simulator '%s' has not answered the call of evaluation "
                                   "%" PRIu64 " in over %u seconds. The job waits for the answer.",
                                   call->message.registration->name,
                                   call->answer.attempt.evaluation, call->overdue_seconds);
        if (reuse_has_duplicate(call, broker))
            return g_strdup_printf(
                "The simulator '%s' has not answered another job's call with the "
                "same input in over %u seconds. The job waits for the answer.",
                call->message.registration->name, call->overdue_seconds);
    }
    return nullptr;
}

// Returns whether the run of `broker` gets no slot at `simulator` until an overdue call ends.
static bool is_blocked_by_overdue_calls(RemoteSimulator *simulator, const GPtrArray *overdue_calls,
                                        const CallBroker *broker) {
    size_t overdue_count = 0, call_count = 0;
    for (size_t i = 0; i < overdue_calls->len; i++)
        overdue_count +=
            ((const SimulatorRequest *)overdue_calls->pdata[i])->endpoint->simulator == simulator;
    FOR_EACH_ENDPOINT (endpoint, simulator)
        call_count += endpoint->used_slot_count + endpoint->stalled_calls->len;
    return overdue_count > 0 && overdue_count == call_count &&
           !simulator_select_endpoint(simulator, broker);
}

static char *describe_blocked_slots(Dispatcher *dispatcher, const GPtrArray *overdue_calls,
                                    const CallBroker *broker) {
    FOR_EACH_SIMULATOR (simulator, dispatcher)
        if (plan_calls_simulator(broker_get_plan(broker), simulator) &&
            is_blocked_by_overdue_calls(simulator, overdue_calls, broker))
            return g_strdup_printf("The simulator '%s' is at its `concurrency` limit with calls of "
                                   "other jobs that it has not answered in over %d seconds.",
                                   simulator->registration->name, MIN_OVERDUE_SECONDS);
    return nullptr;
}

static void update_wait_reason(Dispatcher *dispatcher, const GPtrArray *overdue_calls,
                               CallBroker *broker) {
    g_autofree char *reason = describe_commit_failure(dispatcher);
    if (!reason)
        reason = describe_repeated_disconnects(dispatcher, broker);
    if (!reason)
        reason = describe_unreachable_simulator(dispatcher, broker);
    if (!reason)
        reason = describe_overdue_call(overdue_calls, broker);
    if (!reason)
        reason = describe_blocked_slots(dispatcher, overdue_calls, broker);
    job_set_wait_reason(broker_get_job(broker), reason);
}

void wait_reasons_update(Dispatcher *dispatcher) {
    g_autoptr(GPtrArray) overdue_calls = g_ptr_array_new();
    for (const GList *link = dispatcher->in_flight.head; link; link = link->next)
        if (((const SimulatorRequest *)link->data)->overdue_seconds)
            g_ptr_array_add(overdue_calls, link->data);
    FOR_EACH_SIMULATOR (simulator, dispatcher)
        FOR_EACH_RUN_ENTRY (entry, simulator)
            update_wait_reason(dispatcher, overdue_calls, run_entry_get_broker(entry));
    dispatcher->are_wait_reasons_stale = false;
}
