// A handshake reads the model's capabilities, input sizes and output sizes. A server returns those
// even while all its workers are blocked, so if that is suspected a test call follows.
#include "evaluators/simulator/handshake.h"

#include "evaluators/simulator/endpoint.h"
#include "evaluators/simulator/request.h"

// Behind the HPC load balancer, even a request for sizes waits in the cluster's queue.
enum { HANDSHAKE_TIMEOUT_SECONDS = 3600 };

void handshakes_start(Dispatcher *dispatcher, RemoteSimulator *simulator) {
    FOR_EACH_ENDPOINT (endpoint, simulator) {
        bool is_retry_due = !endpoint->is_ready && !fair_queue_is_empty(simulator->runs) &&
                            deadline_has_passed(endpoint->next_handshake_time);
        if (endpoint->is_in_handshake || !(is_retry_due || simulator->is_handshake_requested))
            continue;
        endpoint->is_in_handshake = true;
        simulator_request_start(simulator_request_new(dispatcher, endpoint), UMBRIDGE_MODEL_INFO,
                                nullptr, HANDSHAKE_TIMEOUT_SECONDS);
    }
    simulator->is_handshake_requested = false;
}

void handshake_free(SimulatorRequest *handshake) {
    handshake->endpoint->is_in_handshake = false;
    arena_free(handshake->arena);
}

// `failure` is null on success.
static void finish_handshake(SimulatorRequest *handshake, const char *failure) {
    if (failure)
        endpoint_record_failure(handshake->endpoint, failure);
    else
        endpoint_record_sizes(handshake->endpoint, handshake->input_sizes, handshake->output_sizes);
    handshake->dispatcher->are_wait_reasons_stale = true;
    pthread_cond_broadcast(&handshake->dispatcher->handshake_finished);
    handshake_free(handshake);
}

static void start_test_call_or_finish(SimulatorRequest *handshake) {
    const RemoteSimulator *simulator = handshake->endpoint->simulator;
    if (handshake->endpoint->needs_test_call && simulator->test_input &&
        simulator_has_sizes(simulator, handshake->input_sizes, handshake->output_sizes))
        simulator_request_start(handshake, UMBRIDGE_EVALUATE, simulator->test_input,
                                (long)simulator->registration->timeout_seconds);
    else
        finish_handshake(handshake, nullptr);
}

// Any response from the model, even a failure, shows that the server has a free worker.
static void finish_test_call(SimulatorRequest *handshake, UmbridgeReply reply) {
    if (reply.status != UMBRIDGE_OK && reply.status != UMBRIDGE_MODEL_FAILED) {
        finish_handshake(handshake, "it has answered no call since one was abandoned, and may "
                                    "have to be restarted");
        return;
    }
    handshake->endpoint->needs_test_call = false;
    handshake->endpoint->abandoned_at = 0;
    finish_handshake(handshake, nullptr);
}

void handshake_handle_reply(SimulatorRequest *handshake, UmbridgeReply reply) {
    UmbridgeRequestKind kind = handshake->message.kind;
    if (kind == UMBRIDGE_EVALUATE) {
        finish_test_call(handshake, reply);
    } else if (reply.status != UMBRIDGE_OK) {
        finish_handshake(handshake, reply.reason);
    } else if (kind == UMBRIDGE_OUTPUT_SIZES) {
        handshake->output_sizes = reply.sizes;
        start_test_call_or_finish(handshake);
    } else {
        handshake->input_sizes = reply.sizes;
        simulator_request_start(handshake, kind + 1, nullptr, HANDSHAKE_TIMEOUT_SECONDS);
    }
}
