// The ask request: leases inputs to a client, and replies once the leases are durable.
#include <math.h>

#include "base/text.h"
#include "evaluators/client/attempt_id.h"
#include "evaluators/client/clients.h"
#include "evaluators/client/job_handle.h"
#include "evaluators/external/input_json.h"
#include "json/reader.h"
#include "json/writer.h"

enum { DEFAULT_LEASE_SECONDS = 3600, MAX_LEASE_SECONDS = 366 * 86400 };

// These limit the reply, and the corresponding tell, to a few megabytes.
enum { MAX_BATCH_EVALUATIONS = 100000, MAX_BATCH_NUMBERS = 300000 };

typedef struct {
    uint64_t count;
    double lease_seconds;
    const CallAttempt *renewals;
    size_t renewal_count;
} AskParameters;

typedef struct {
    ClientJobHandle job;
    GArray *attempts; // of CallAttempt: those renewed, and then those leased
    size_t renewed_count;
    int64_t expires_at;
    uint64_t committed_evaluation_count; // leases before this evaluation are obsolete
    AskTellRequest request;
} AskOperation;

static bool read_renewals(const JsonReader *reader, const Json *value, void *out) {
    AskParameters *parameters = out;
    parameters->renewals = json_read_list(reader, value, json_read_attempt_id, sizeof(CallAttempt),
                                          &parameters->renewal_count);
    return parameters->renewals;
}

static bool parse_parameters(const GString *body, Arena *arena, AskParameters *parameters,
                             Error *error) {
    static const JsonField fields[] = {
        {"count", json_read_count, offsetof(AskParameters, count), nullptr},
        {"lease_seconds", json_read_number, offsetof(AskParameters, lease_seconds), nullptr},
        {"renew", read_renewals, 0, nullptr},
        {},
    };
    *parameters = (AskParameters){.count = 1, .lease_seconds = DEFAULT_LEASE_SECONDS};
    if (body->len > 0 &&
        !json_read_body(body->str, body->len, JSON_STRICT, fields, parameters, arena, error))
        return false;
    if (parameters->count == 0 && parameters->renewal_count == 0)
        return fail_field(error, ERROR_INVALID_VALUE, "count",
                          "`count` must be at least 1, unless `renew` lists some ids.");
    return (parameters->lease_seconds > 0 && parameters->lease_seconds <= MAX_LEASE_SECONDS) ||
           fail_field(error, ERROR_INVALID_VALUE, "lease_seconds",
                      "`lease_seconds` must be more than 0, and at most %d (a year).",
                      MAX_LEASE_SECONDS);
}

static void append_evaluation(void *context, CallAttempt attempt, const ExternalCall *call) {
    AskOperation *ask = context;
    g_array_append_val(ask->attempts, attempt);
    json_begin_object(ask->request.reply, nullptr);
    json_write_string(ask->request.reply, "id", attempt_id_format(attempt).text);
    json_write_input_vector(ask->request.reply, "input", call->input, call->input_count);
    json_end_object(ask->request.reply);
}

// Returns at least 1. A batch is shortened if its reply does not fit in the memory budget.
static size_t choose_batch_size(const AskOperation *ask, uint64_t requested_count) {
    const Program *program = plan_get_info(broker_get_plan(ask->job.broker))->program;
    size_t input_count = program_count_call_inputs(program);
    size_t number_count = MAX(input_count, program_count_call_results(program) + 2);
    size_t size = CLAMP(MAX_BATCH_NUMBERS / number_count, 1, MAX_BATCH_EVALUATIONS);
    size = MIN(size, requested_count);
    uint64_t evaluation_bytes = sizeof(AttemptId) + (input_count + 1) * NUMBER_TEXT_SIZE;
    const AskTellRequest *request = &ask->request;
    while (!request->try_reserve_reply(request->done.context, size * evaluation_bytes) && size > 1)
        size /= 2;
    return size;
}

// Renews before any other lease, so that an expired one is not leased to its own client again. It
// polls, because after a restart the broker may not yet have reloaded the leased calls.
static void renew_leases(AskOperation *ask, AskParameters parameters) {
    for (size_t i = 0; i < parameters.renewal_count; i++) {
        CallAttempt attempt = parameters.renewals[i];
        bool is_renewed;
        do
            is_renewed =
                ask->job.broker && broker_set_lease_end(ask->job.broker, attempt, ask->expires_at);
        while (!is_renewed && job_handle_poll(&ask->job));
        if (is_renewed)
            g_array_append_val(ask->attempts, attempt);
    }
    ask->renewed_count = ask->attempts->len;
}

// Workers may still be computing inputs, so this polls until the batch is full or the job is
// quiescent.
static void lease_batch(AskOperation *ask, AskParameters parameters) {
    LeaseRequest lease = {.now = store_get_time(), .on_lease = append_evaluation, .context = ask};
    lease.expires_at = ask->expires_at = lease.now + (int64_t)ceil(1000 * parameters.lease_seconds);
    renew_leases(ask, parameters);
    if (parameters.count == 0)
        return;
    size_t batch_size = 0;
    do {
        CallBroker *broker = ask->job.broker;
        if (!broker)
            continue;
        if (batch_size == 0)
            batch_size = choose_batch_size(ask, parameters.count);
        lease.remaining_count = batch_size - (ask->attempts->len - ask->renewed_count);
        broker_lease_calls(broker, &lease);
        if (lease.remaining_count == 0)
            return;
    } while (job_handle_poll(&ask->job));
}

static void write_leases(Db *db, void *context) {
    const AskOperation *ask = context;
    const CallAttempt *attempts = (const void *)ask->attempts->data;
    leases_delete_before(db, ask->job.id, attempts->is_pilot, ask->committed_evaluation_count);
    leases_add(db, ask->job.id, attempts, ask->attempts->len, ask->expires_at);
}

static void finish_ask(void *context, const Error *error) {
    g_autofree AskOperation *ask = context;
    for (size_t i = ask->renewed_count; error && ask->job.broker && i < ask->attempts->len; i++)
        broker_set_lease_end(ask->job.broker, g_array_index(ask->attempts, CallAttempt, i), 0);
    g_array_unref(ask->attempts);
    job_handle_close(&ask->job);
    completion_invoke(ask->request.done, error);
}

// Returns 0 if the run has stopped, because the chunk count may then be that of the next run.
static uint64_t count_committed_evaluations(CallBroker *broker) {
    const Plan *plan = broker_get_plan(broker);
    uint64_t chunk_count = job_get_committed_chunk_count(broker_get_job(broker));
    bool is_current = chunk_count < plan_get_info(plan)->chunks && !broker_is_stopped(broker);
    return is_current ? chunk_get_evaluation_range(plan, chunk_count).first : 0;
}

void service_ask(Service *service, AskTellRequest request) {
    AskOperation *ask = g_new(AskOperation, 1);
    *ask = (AskOperation){.attempts = g_array_new(false, false, sizeof(CallAttempt)),
                          .request = request};
    g_autoptr(Arena) arena = arena_new();
    AskParameters parameters;
    Error error;
    if (!job_handle_open(&ask->job, service, request.job_id, &error) ||
        !parse_parameters(request.body, arena, &parameters, &error)) {
        finish_ask(ask, &error);
        return;
    }
    GString *out = request.reply;
    json_begin_object(out, nullptr);
    json_begin_array(out, "evaluations");
    lease_batch(ask, parameters);
    json_end_array(out);
    json_write_integer(out, "remaining", job_handle_count_remaining(&ask->job));
    json_end_object(out);
    if (ask->attempts->len == 0 || !ask->job.broker) {
        finish_ask(ask, nullptr);
        return;
    }
    ask->committed_evaluation_count = count_committed_evaluations(ask->job.broker);
    store_write(service_get_store(service),
                (StoreWrite){write_leases, finish_ask, ask, .bulk_bytes = 0});
}
