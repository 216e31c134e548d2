// The engine and the results of the public C API.
#include <math.h>
#include <pthread.h>

#include "job/run.h"
#include "kernels/kernels.h"
#include "library/job.h"

struct EstimandEngine {
    Pool *pool;
};

struct EstimandResult {
    Error error;
    char *message; // null unless `error` is set
    uint64_t seed;
    Outcome *outcome;
    Result statistics; // all zero after an error
};

// Written once, under `kernels_once`. Every run reports it.
static Error kernels_error;
static pthread_once_t kernels_once = PTHREAD_ONCE_INIT;

static void select_kernels() {
    kernels_init(&kernels_error);
}

const char *estimand_version() {
    return ESTIMAND_VERSION;
}

EstimandEngine *estimand_engine_new(unsigned workers) {
    pthread_once(&kernels_once, select_kernels);
    EstimandEngine *engine = g_new(EstimandEngine, 1);
    engine->pool = pool_new(workers);
    return engine;
}

void estimand_engine_free(EstimandEngine *engine) {
    if (!engine)
        return;
    pool_free(engine->pool);
    g_free(engine);
}

// Sets the seed of `result`, and either its outcome or its error.
static void run_job(Pool *pool, const EstimandJob *job, EstimandResult *result) {
    PlanContext context = {.limits = &DEFAULT_LIMITS, .discards_units = true};
    g_auto(FinishedJob) finished = {};
    if (!job_run(pool, library_job_to_spec(job), &context, nullptr, &finished, &result->error))
        return;
    result->seed = plan_get_info(finished.plan)->protocol->seed;
    result->outcome = g_steal_pointer(&finished.outcome);
}

EstimandResult *estimand_run(EstimandEngine *engine, const EstimandJob *job) {
    EstimandResult *result = g_new0(EstimandResult, 1);
    result->error = kernels_error;
    if (result->error.code == ERROR_NONE)
        run_job(engine->pool, job, result);

    if (result->outcome && result->outcome->result) {
        result->statistics = *result->outcome->result;
        return result;
    }
    if (result->outcome)
        result->error = result->outcome->failure->error;
    const Error *error = &result->error;
    result->message =
        g_strjoin("\n", error->detail, *error->excerpt ? error->excerpt : nullptr, nullptr);
    return result;
}

void estimand_result_free(EstimandResult *result) {
    if (!result)
        return;
    g_clear_pointer(&result->outcome, outcome_free);
    g_free(result->message);
    g_free(result);
}

const char *estimand_result_error(const EstimandResult *result) {
    return result->message;
}

const char *estimand_result_error_code(const EstimandResult *result) {
    return result->message ? error_code_get_name(result->error.code) : nullptr;
}

uint64_t estimand_result_seed(const EstimandResult *result) {
    return result->seed;
}

uint64_t estimand_result_evaluations(const EstimandResult *result) {
    return result->statistics.evaluations;
}

const char *estimand_result_digest(const EstimandResult *result) {
    return result->statistics.digest;
}

size_t estimand_result_output_count(const EstimandResult *result) {
    return result->statistics.output_count;
}

const char *estimand_result_output_name(const EstimandResult *result, size_t output) {
    return output < result->statistics.output_count ? result->statistics.outputs[output].name
                                                    : nullptr;
}

double estimand_result_figure(const EstimandResult *result, size_t output, EstimandFigure figure) {
    if (output >= result->statistics.output_count)
        return NAN;
    const Estimate *estimate = &result->statistics.outputs[output];
    switch (figure) {
    case ESTIMAND_ESTIMATE:
        return estimate->estimate;
    case ESTIMAND_MCSE:
        return estimate->mcse;
    case ESTIMAND_INTERVAL_LOW:
        return estimate->interval.low;
    case ESTIMAND_INTERVAL_HIGH:
        return estimate->interval.high;
    case ESTIMAND_SD:
        return estimate->sd;
    case ESTIMAND_VARIANCE_RATIO:
        return estimate->variance_ratio;
    }
    return NAN;
}

size_t estimand_result_diagnostic_count(const EstimandResult *result) {
    return result->statistics.diagnostic_count;
}

static Diagnostic get_diagnostic(const EstimandResult *result, size_t index) {
    return index < result->statistics.diagnostic_count ? result->statistics.diagnostics[index]
                                                       : (Diagnostic){};
}

const char *estimand_result_diagnostic_code(const EstimandResult *result, size_t diagnostic) {
    return get_diagnostic(result, diagnostic).code;
}

const char *estimand_result_diagnostic_message(const EstimandResult *result, size_t diagnostic) {
    return get_diagnostic(result, diagnostic).message;
}
