// The state of the simulator evaluator. One thread, the dispatcher, sends every request through
// libcurl's multi interface.
//
// The dispatcher's lock protects all of this state, and is taken before a broker's. Every function
// that takes one of these types requires it, unless its comment says otherwise. Times and durations
// are in microseconds, on the monotonic clock.
#pragma once

#include "base/fair_queue.h"
#include "base/thread.h"
#include "evaluators/external/broker.h"
#include "evaluators/simulator/umbridge.h"

// No call is considered overdue before this time.
enum { MIN_OVERDUE_SECONDS = 5 };

typedef struct RemoteSimulator RemoteSimulator;

// One URL of a simulator. It accepts calls after a handshake has returned the expected sizes. Every
// failure requires a new handshake, because a different program may have taken the address.
typedef struct {
    RemoteSimulator *simulator;
    const char *url;
    GHashTable *sockets_by_port; // see TransferOptions
    bool is_ready, is_in_handshake;
    char last_error[FAILURE_TEXT_SIZE]; // empty once it is ready
    int64_t retry_delay;
    Deadline next_handshake_time;

    unsigned used_slot_count; // calls that are in flight or uncommitted, except `stalled_calls`
    GPtrArray *stalled_calls; // of SimulatorRequest: overdue calls that have released their slots

    // When a call last timed out or was cancelled; 0 once a later call has been answered. UM-Bridge
    // cannot stop a model, so until then new calls may be queued behind the abandoned one.
    int64_t abandoned_at;
    bool needs_test_call; // as the last step of its next handshake
} SimulatorEndpoint;

// An entry of a simulator's `runs`.
typedef struct {
    FairQueueEntry entry;
    CallBroker *broker; // borrowed until the run stops
} SimulatorRun;

struct RemoteSimulator {
    const SimulatorRegistration *registration;
    uint32_t index;
    SimulatorEndpoint *endpoints;
    FairQueue *runs; // of SimulatorRun: the runs that call this simulator

    Arena *sizes_arena; // null until the first handshake; owns the sizes and `test_input`
    VectorSizes input_sizes, output_sizes;
    Deadline sizes_expiry;       // after which validation requests a new handshake
    Deadline handshake_deadline; // until which validation waits for that handshake
    bool is_handshake_requested; // and has not been started

    double *test_input;        // of the first successful call, or null
    int64_t max_call_duration; // a decaying maximum over successful calls; 0 before the first
};

typedef struct {
    Arena *arena; // owns this struct
    Service *service;
    RemoteSimulator *simulators;
    size_t simulator_count;
    CURLM *multi;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t handshake_finished;
    GQueue in_flight;         // of SimulatorRequest: those that libcurl is transferring
    GQueue failed_commits;    // of SimulatorRequest: those whose answers the store did not commit
    GHashTable *calls_by_key; // of SimulatorRequest, by ReuseKey: those that equal calls wait for
    char *reuse_commit_error; // of the latest commit of reused values, or null
    Deadline next_timer_check;
    bool has_stopped_run; // whose requests are still in flight
    bool are_wait_reasons_stale;
    bool is_closing;
} Dispatcher;

// A handshake or a call, each of which may consist of several transfers in sequence.
typedef struct {
    Arena *arena; // owns this struct
    Dispatcher *dispatcher;
    SimulatorEndpoint *endpoint;
    GList link; // in `in_flight` or `failed_commits`
    UmbridgeRequest message;
    HttpTransfer *transfer;

    // For a handshake: the sizes that it has received.
    VectorSizes input_sizes, output_sizes;

    // For a call. `broker` is an owned reference, and null for a handshake.
    CallBroker *broker;
    const double *input; // a copy while the simulator has no `test_input`, or null
    StoredAnswer answer;
    GArray *duplicates;        // the calls that wait for it; null unless it is in `calls_by_key`
    unsigned disconnect_count; // of earlier transmissions of this call
    bool follows_abandoned_call;
    bool outlives_run;        // its run has failed, and a later job may reuse its value
    unsigned overdue_seconds; // the expected maximum duration, once it is exceeded; or 0
    bool is_stalled;          // it is in its endpoint's `stalled_calls`
    const char *commit_error; // the first, or null
    Deadline commit_retry_time;
} SimulatorRequest;

#define FOR_EACH_SIMULATOR(simulator, dispatcher)                                                  \
    for (RemoteSimulator *simulator = (dispatcher)->simulators;                                    \
         (simulator) < (dispatcher)->simulators + (dispatcher)->simulator_count; (simulator)++)

#define FOR_EACH_ENDPOINT(endpoint, simulator)                                                     \
    for (SimulatorEndpoint *endpoint = (simulator)->endpoints;                                     \
         (endpoint) < (simulator)->endpoints + (simulator)->registration->url_count; (endpoint)++)

// Iterates over the entries of `simulator->runs`, in the order in which they are served.
#define FOR_EACH_RUN_ENTRY(entry, simulator)                                                       \
    for (FairQueueEntry *entry = fair_queue_get_first((simulator)->runs); entry;                   \
         (entry) = fair_queue_get_next(entry))

// Returns the broker of an entry of a simulator's `runs`.
static inline CallBroker *run_entry_get_broker(const FairQueueEntry *entry) {
    return ((SimulatorRun *)fair_queue_entry_get_item(entry))->broker;
}

// Returns whether the model of `plan` calls `simulator`. It requires no lock.
static inline bool plan_calls_simulator(const Plan *plan, const RemoteSimulator *simulator) {
    return model_get_info(plan_get_info(plan)->model)->simulator_used[simulator->index];
}
