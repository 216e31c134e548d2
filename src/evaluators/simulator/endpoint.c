// Tracks the failures, sizes and call slots of each endpoint.
#include "evaluators/simulator/endpoint.h"

#include "base/log.h"
#include "base/text.h"

enum {
    MIN_RETRY_DELAY = 100000,
    MAX_RETRY_DELAY = 5000000,
    SIZES_LIFETIME_SECONDS = 60,
    // An owner with this many times `concurrency` stalled calls at an endpoint gets no slot there.
    MAX_STALLED_CALLS_FACTOR = 2,
};

static void log_endpoint_event(LogLevel level, const char *event, const SimulatorEndpoint *endpoint,
                               const char *detail) {
    log_event(level, event, LOG_TEXT("simulator", endpoint->simulator->registration->name),
              LOG_TEXT("url", endpoint->url), LOG_TEXT("detail", detail));
}

void endpoint_record_failure(SimulatorEndpoint *endpoint, const char *reason) {
    if (!*endpoint->last_error)
        log_endpoint_event(LOG_WARNING, "simulator_unreachable", endpoint, reason);
    text_copy(endpoint->last_error, reason, sizeof endpoint->last_error);
    endpoint->is_ready = false;
    if (deadline_has_passed(endpoint->next_handshake_time)) { // concurrent failures count once
        endpoint->retry_delay = CLAMP(2 * endpoint->retry_delay, MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        endpoint->next_handshake_time = g_get_monotonic_time() + endpoint->retry_delay;
    }
}

bool simulator_has_sizes(const RemoteSimulator *simulator, VectorSizes input_sizes,
                         VectorSizes output_sizes) {
    return simulator->sizes_arena && vector_sizes_equal(input_sizes, simulator->input_sizes) &&
           vector_sizes_equal(output_sizes, simulator->output_sizes);
}

// Every endpoint must then confirm the new sizes in a handshake.
static void replace_sizes(RemoteSimulator *simulator, VectorSizes input_sizes,
                          VectorSizes output_sizes) {
    arena_free(simulator->sizes_arena);
    simulator->sizes_arena = arena_new();
    simulator->input_sizes = vector_sizes_copy(input_sizes, simulator->sizes_arena);
    simulator->output_sizes = vector_sizes_copy(output_sizes, simulator->sizes_arena);
    simulator->test_input = nullptr;
    FOR_EACH_ENDPOINT (endpoint, simulator)
        endpoint->is_ready = false;
}

void endpoint_record_sizes(SimulatorEndpoint *endpoint, VectorSizes input_sizes,
                           VectorSizes output_sizes) {
    RemoteSimulator *simulator = endpoint->simulator;
    if (!simulator_has_sizes(simulator, input_sizes, output_sizes)) {
        if (!fair_queue_is_empty(simulator->runs)) {
            endpoint_record_failure(endpoint, "its sizes differ from those that were frozen");
            return;
        }
        replace_sizes(simulator, input_sizes, output_sizes);
    }
    if (!endpoint->is_ready)
        log_endpoint_event(LOG_INFO, "simulator_ready", endpoint, nullptr);
    endpoint->is_ready = true;
    endpoint->last_error[0] = '\0';
    simulator->sizes_expiry = deadline_from_timeout(SIZES_LIFETIME_SECONDS);
}

bool simulator_has_free_slot(const RemoteSimulator *simulator) {
    FOR_EACH_ENDPOINT (endpoint, simulator)
        if (endpoint->is_ready && endpoint->used_slot_count < simulator->registration->concurrency)
            return true;
    return false;
}

// A stalled call still counts against its own run, so a job whose inputs hang the model takes no
// more than `concurrency` of the server's threads, and leaves the slots to other jobs.
static bool has_slot_for_run(const SimulatorEndpoint *endpoint, const CallBroker *broker) {
    OwnerId owner = job_get_owner(broker_get_job(broker));
    unsigned run_stalled_count = 0, owner_stalled_count = 0;
    for (size_t i = 0; i < endpoint->stalled_calls->len; i++) {
        const SimulatorRequest *call = endpoint->stalled_calls->pdata[i];
        run_stalled_count += call->broker == broker;
        owner_stalled_count += job_get_owner(broker_get_job(call->broker)) == owner;
    }
    unsigned concurrency = endpoint->simulator->registration->concurrency;
    return endpoint->used_slot_count + run_stalled_count < concurrency &&
           owner_stalled_count < MAX_STALLED_CALLS_FACTOR * concurrency;
}

// Failures are compared before load, because an endpoint that drops every call is always idle.
static bool is_preferred(const SimulatorEndpoint *a, const SimulatorEndpoint *b) {
    if (a->retry_delay != b->retry_delay)
        return a->retry_delay < b->retry_delay;
    return a->used_slot_count + a->stalled_calls->len < b->used_slot_count + b->stalled_calls->len;
}

SimulatorEndpoint *simulator_select_endpoint(RemoteSimulator *simulator, const CallBroker *broker) {
    SimulatorEndpoint *best = nullptr;
    FOR_EACH_ENDPOINT (endpoint, simulator)
        if (endpoint->is_ready && has_slot_for_run(endpoint, broker) &&
            (!best || is_preferred(endpoint, best)))
            best = endpoint;
    return best;
}

const char *simulator_get_last_error(const RemoteSimulator *simulator) {
    const char *last_error = nullptr;
    FOR_EACH_ENDPOINT (endpoint, simulator) {
        if (endpoint->is_ready)
            return nullptr;
        if (*endpoint->last_error)
            last_error = endpoint->last_error;
    }
    return last_error;
}
