// The blocking composition of the job driver's steps.
#include "job/run.h"

typedef struct {
    const Plan *plan;
    const JobObserver *observer;
} ObservedPlan;

static void report_progress(void *context, const ChunkReducer *reducer, const UnitBatch *units) {
    const ObservedPlan *observed = context;
    const JobObserver *observer = observed->observer;
    if (observer && observer->on_progress)
        observer->on_progress(observer->context, job_count_evaluations(observed->plan, reducer),
                              units);
}

static bool accept_plan(const Plan *plan, const JobObserver *observer, Error *error) {
    if (plan_get_info(plan)->has_external_calls)
        return fail_field(error, ERROR_INVALID_VALUE, "evaluator",
                          "This job calls an external evaluator, which requires a daemon. Use "
                          "'estimand submit'.");
    return !observer || !observer->on_plan || observer->on_plan(observer->context, plan, error);
}

bool job_run(Pool *pool, Spec *spec, const PlanContext *context, const JobObserver *observer,
             FinishedJob *job, Error *error) {
    *job = (FinishedJob){};
    while (spec) {
        finished_job_clear(job);
        job->plan = plan_new(spec, context, error);
        if (!job->plan || !accept_plan(job->plan, observer, error))
            return false;
        ObservedPlan observed = {job->plan, observer};
        job->outcome = pool_run(
            pool, job->plan, &(ExecutionHooks){.on_merge = report_progress, .context = &observed});
        spec = job_get_next_spec(job->plan, job->outcome);
    }
    return true;
}

void finished_job_clear(FinishedJob *job) {
    g_clear_pointer(&job->outcome, outcome_free);
    g_clear_pointer(&job->plan, plan_unref);
}
