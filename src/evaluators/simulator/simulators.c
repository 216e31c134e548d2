// The descriptor of the simulator evaluator. Its hooks run on the service's threads, and take the
// dispatcher's lock.
#include "evaluators/simulator/simulators.h"

#include <string.h>

#include "evaluators/external/usage.h"
#include "evaluators/simulator/dispatcher.h"
#include "evaluators/simulator/endpoint.h"
#include "evaluators/simulator/reuse.h"

enum { HANDSHAKE_WAIT_SECONDS = 5 }; // for which validation waits for a simulator's sizes

static void request_handshake(RemoteSimulator *simulator) {
    simulator->is_handshake_requested = true;
    simulator->handshake_deadline = deadline_from_timeout(HANDSHAKE_WAIT_SECONDS);
}

static void init_simulator(RemoteSimulator *simulator, const SimulatorRegistration *registration,
                           uint32_t index, Arena *arena) {
    *simulator = (RemoteSimulator){
        .registration = registration,
        .index = index,
        .endpoints = ARENA_NEW(arena, SimulatorEndpoint, registration->url_count),
        .runs = arena_adopt(arena, fair_queue_new(), (GDestroyNotify)fair_queue_free),
    };
    for (size_t i = 0; i < registration->url_count; i++)
        simulator->endpoints[i] = (SimulatorEndpoint){
            .simulator = simulator,
            .url = registration->urls[i],
            .sockets_by_port = arena_adopt(arena, g_hash_table_new(nullptr, nullptr),
                                           (GDestroyNotify)g_hash_table_unref),
            .stalled_calls =
                arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
        };
    request_handshake(simulator);
}

static void *configure_dispatcher(Config *config) {
    g_autoptr(Arena) arena = arena_new();
    size_t count;
    const SimulatorRegistration *registrations = registry_read(config, arena, &count);
    if (count == 0)
        return nullptr;
    Dispatcher *dispatcher = ARENA_NEW(arena, Dispatcher, 1);
    dispatcher->simulators = ARENA_NEW(arena, RemoteSimulator, count);
    dispatcher->simulator_count = count;
    for (size_t i = 0; i < count; i++)
        init_simulator(&dispatcher->simulators[i], &registrations[i], i, arena);
    dispatcher->calls_by_key =
        arena_adopt(arena, reuse_table_new(), (GDestroyNotify)g_hash_table_unref);
    pthread_mutex_init(&dispatcher->lock, nullptr);
    condition_init(&dispatcher->handshake_finished);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    dispatcher->arena = g_steal_pointer(&arena);
    return dispatcher;
}

static bool open_dispatcher(void *self, Service *service, Error *error) {
    Dispatcher *dispatcher = self;
    dispatcher->multi = curl_multi_init();
    if (!dispatcher->multi)
        return fail(error, ERROR_INTERNAL, "libcurl could not be initialized.");
    long connection_count = 0;
    FOR_EACH_SIMULATOR (simulator, dispatcher)
        connection_count +=
            (long)simulator->registration->url_count * (simulator->registration->concurrency + 1);
    curl_multi_setopt(dispatcher->multi, CURLMOPT_MAXCONNECTS, connection_count);
    dispatcher->service = service;
    dispatcher->thread = thread_start("estimand-calls", run_dispatcher, dispatcher);
    return true;
}

// Requires no lock.
static void wake_dispatcher(Dispatcher *dispatcher) {
    curl_multi_wakeup(dispatcher->multi);
}

// A CallListener.
static void handle_new_calls(void *context, CallBroker *broker, uint64_t chunk_index) {
    reuse_answer_chunk(context, broker, chunk_index);
    wake_dispatcher(context);
}

static bool is_identifier_character(char character) {
    return g_ascii_isalnum(character) || character == '_';
}

// Searches the text of `model`, because the compiler needs the simulator's sizes.
static bool may_call_simulator(const char *model, const char *name) {
    for (const char *match = model; model && (match = strstr(match, name)); match++) {
        const char *end = match + strlen(name);
        if ((match == model || !is_identifier_character(match[-1])) &&
            end[strspn(end, " \t\r\n")] == '(')
            return true;
    }
    return false;
}

static bool is_handshake_pending(const RemoteSimulator *simulator) {
    bool is_pending = simulator->is_handshake_requested;
    FOR_EACH_ENDPOINT (endpoint, simulator)
        is_pending |= endpoint->is_in_handshake;
    return is_pending;
}

// The sizes cannot change while the simulator has runs.
static bool has_current_sizes(const RemoteSimulator *simulator) {
    return simulator->sizes_arena &&
           (!fair_queue_is_empty(simulator->runs) || !deadline_has_passed(simulator->sizes_expiry));
}

static Simulator describe_simulator(const RemoteSimulator *simulator, Arena *arena) {
    const SimulatorRegistration *registration = simulator->registration;
    Simulator description = {.name = registration->name,
                             .version = registration->version,
                             .config = registration->frozen_config,
                             .deterministic = registration->is_deterministic};
    if (!simulator->sizes_arena) {
        const char *last_error = simulator_get_last_error(simulator);
        description.last_error =
            arena_copy_string(arena, last_error ? last_error : "it has not answered yet");
        return description;
    }
    description.input_count = simulator->input_sizes.count;
    description.input_sizes = vector_sizes_copy(simulator->input_sizes, arena).lengths;
    description.output_size = vector_sizes_sum(simulator->output_sizes);
    return description;
}

// Lists every simulator in registration order, so a call's simulator index is that of `simulators`.
static const Simulator *list_simulators(void *self, const Spec *spec, Arena *arena, size_t *count) {
    Dispatcher *dispatcher = self;
    *count = dispatcher->simulator_count;
    Simulator *descriptions = ARENA_NEW(arena, Simulator, *count);
    bool *is_needed = ARENA_NEW(arena, bool, *count);
    FOR_EACH_SIMULATOR (simulator, dispatcher)
        is_needed[simulator->index] =
            may_call_simulator(spec->model, simulator->registration->name);
    LOCK_GUARD(&dispatcher->lock);
    FOR_EACH_SIMULATOR (simulator, dispatcher) {
        if (is_needed[simulator->index] && !has_current_sizes(simulator) &&
            !is_handshake_pending(simulator)) {
            request_handshake(simulator);
            wake_dispatcher(dispatcher);
        }
    }
    FOR_EACH_SIMULATOR (simulator, dispatcher) {
        if (is_needed[simulator->index])
            CONDITION_WAIT_FOR(has_current_sizes(simulator) || !is_handshake_pending(simulator),
                               &dispatcher->handshake_finished, &dispatcher->lock,
                               simulator->handshake_deadline);
        descriptions[simulator->index] = describe_simulator(simulator, arena);
    }
    return descriptions;
}

static bool accepts_plan(const Plan *plan) {
    return plan_get_info(plan)->protocol->frozen.simulator_count > 0;
}

// A handshake may have replaced the sizes since the plan was compiled.
static bool check_frozen_sizes(const Dispatcher *dispatcher, const Plan *plan, Error *error) {
    const Simulator *frozen = plan_get_info(plan)->protocol->frozen.simulators;
    FOR_EACH_SIMULATOR (simulator, dispatcher) {
        if (!plan_calls_simulator(plan, simulator))
            continue;
        VectorSizes frozen_input_sizes = {frozen->input_sizes, frozen->input_count};
        if (!vector_sizes_equal(simulator->input_sizes, frozen_input_sizes) ||
            vector_sizes_sum(simulator->output_sizes) != frozen->output_size)
            return fail(error, ERROR_VERSION_MISMATCH,
                        "The simulator '%s' changed its sizes after the job was validated.",
                        frozen->name);
        frozen++;
    }
    return true;
}

static bool start_run(void *self, Job *job, Plan *plan, uint64_t next_chunk, ChunkSource *source,
                      Error *error) {
    Dispatcher *dispatcher = self;
    g_autoptr(CallBroker) broker = broker_new(dispatcher->service, job, plan, next_chunk,
                                              (CallListener){handle_new_calls, dispatcher}, error);
    LOCK_GUARD(&dispatcher->lock);
    if (!broker || !check_frozen_sizes(dispatcher, plan, error))
        return false;
    FOR_EACH_SIMULATOR (simulator, dispatcher) {
        if (!plan_calls_simulator(plan, simulator))
            continue;
        SimulatorRun *run = g_new0(SimulatorRun, 1);
        run->broker = broker;
        fair_queue_push(simulator->runs, &run->entry, job_get_owner(job), run);
    }
    dispatcher->are_wait_reasons_stale = true;
    *source = broker_get_source(g_steal_pointer(&broker));
    return true;
}

static void remove_run(RemoteSimulator *simulator, const CallBroker *broker) {
    FOR_EACH_RUN_ENTRY (entry, simulator) {
        if (run_entry_get_broker(entry) == broker) {
            g_autofree SimulatorRun *run = fair_queue_entry_get_item(entry);
            fair_queue_remove(simulator->runs, &run->entry);
            return;
        }
    }
}

// A run that finishes with calls in flight has failed, and is likely to be posted again. UM-Bridge
// cannot stop a model, so those calls cost the same whether or not their values are kept.
static void keep_reusable_calls(Dispatcher *dispatcher, const CallBroker *broker) {
    for (const GList *link = dispatcher->in_flight.head; link; link = link->next) {
        SimulatorRequest *call = link->data;
        call->outlives_run |= call->broker == broker && call->answer.reuse_key;
    }
}

static void stop_run(void *self, void *run, RunEndReason reason) {
    Dispatcher *dispatcher = self;
    g_autoptr(CallBroker) broker = run;
    LOCK_GUARD(&dispatcher->lock);
    broker_stop(broker);
    if (reason == RUN_FINISHED)
        keep_reusable_calls(dispatcher, broker);
    FOR_EACH_SIMULATOR (simulator, dispatcher)
        remove_run(simulator, broker);
    job_set_wait_reason(broker_get_job(broker), nullptr);
    dispatcher->has_stopped_run = true;
    wake_dispatcher(dispatcher);
}

static void stop_thread(Dispatcher *dispatcher) {
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->is_closing = true;
    pthread_mutex_unlock(&dispatcher->lock);
    wake_dispatcher(dispatcher);
    pthread_join(dispatcher->thread, nullptr);
    store_flush(service_get_store(dispatcher->service));
    curl_multi_cleanup(dispatcher->multi);
}

static void close_dispatcher(void *self) {
    Dispatcher *dispatcher = self;
    if (dispatcher->multi)
        stop_thread(dispatcher);
    FOR_EACH_SIMULATOR (simulator, dispatcher)
        arena_free(simulator->sizes_arena);
    g_free(dispatcher->reuse_commit_error);
    curl_global_cleanup();
    pthread_cond_destroy(&dispatcher->handshake_finished);
    pthread_mutex_destroy(&dispatcher->lock);
    arena_free(dispatcher->arena);
}

const EvaluatorKind simulator_evaluator = {
    .name = "simulator",
    .configure = configure_dispatcher,
    .open = open_dispatcher,
    .list_simulators = list_simulators,
    .accepts_plan = accepts_plan,
    .validate_plan = external_validate_plan,
    .estimate_usage = external_estimate_usage,
    .start_run = start_run,
    .stop_run = stop_run,
    .close = close_dispatcher,
};
