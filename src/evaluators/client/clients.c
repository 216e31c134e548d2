// The descriptor of the client evaluator, and its table of running jobs.
#include "evaluators/client/clients.h"

#include "base/thread.h"
#include "evaluators/external/usage.h"

typedef struct {
    Service *service;
    pthread_mutex_t lock; // protects `brokers`
    GHashTable *brokers;  // by JobId; each entry is removed before its run releases the broker
} ClientEvaluator;

static void *configure_evaluator([[maybe_unused]] Config *config) {
    ClientEvaluator *evaluator = g_new0(ClientEvaluator, 1);
    pthread_mutex_init(&evaluator->lock, nullptr);
    evaluator->brokers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr);
    return evaluator;
}

static bool open_evaluator(void *self, Service *service, [[maybe_unused]] Error *error) {
    ((ClientEvaluator *)self)->service = service;
    return true;
}

static bool accepts_plan(const Plan *plan) {
    return plan_get_info(plan)->protocol->evaluator == EVALUATOR_CLIENT;
}

static bool start_run(void *self, Job *job, Plan *plan, uint64_t next_chunk, ChunkSource *source,
                      Error *error) {
    ClientEvaluator *evaluator = self;
    CallBroker *broker =
        broker_new(evaluator->service, job, plan, next_chunk, (CallListener){}, error);
    if (!broker)
        return false;
    *source = broker_get_source(broker);
    LOCK_GUARD(&evaluator->lock);
    g_hash_table_insert(evaluator->brokers, g_memdup2(&(JobId){job_get_id(job)}, sizeof(JobId)),
                        broker);
    return true;
}

static void stop_run(void *self, void *run, [[maybe_unused]] RunEndReason reason) {
    ClientEvaluator *evaluator = self;
    g_autoptr(CallBroker) broker = run;
    broker_stop(broker);
    LOCK_GUARD(&evaluator->lock);
    g_hash_table_remove(evaluator->brokers, &(JobId){job_get_id(broker_get_job(broker))});
}

static void close_evaluator(void *self) {
    ClientEvaluator *evaluator = self;
    g_hash_table_destroy(evaluator->brokers);
    pthread_mutex_destroy(&evaluator->lock);
    g_free(evaluator);
}

const EvaluatorKind client_evaluator = {
    .name = "client",
    .configure = configure_evaluator,
    .open = open_evaluator,
    .accepts_plan = accepts_plan,
    .validate_plan = external_validate_plan,
    .estimate_usage = external_estimate_usage,
    .start_run = start_run,
    .stop_run = stop_run,
    .close = close_evaluator,
};

CallBroker *client_evaluator_find_broker(Service *service, JobId id) {
    ClientEvaluator *evaluator = service_get_evaluator(service, &client_evaluator);
    LOCK_GUARD(&evaluator->lock);
    CallBroker *broker = g_hash_table_lookup(evaluator->brokers, &id);
    return broker ? broker_ref(broker) : nullptr;
}
