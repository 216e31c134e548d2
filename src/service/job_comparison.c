// Reads the results of two jobs and, if they may share a stream, their plans and units.
#include "service/job_comparison.h"

#include "service/internal.h"
#include "service/plan_loader.h"
#include "service/unit_source.h"
#include "store/documents.h"
#include "json/comparison_json.h"

enum {
    MEMORY_PER_DOCUMENT_BYTE = 48,   // the text, and cJSON's tree of it
    MAX_SHORT_TASK_BYTES = 64 << 20, // of stored units
};

typedef struct {
    Arena *arena; // owns this struct
    ComparisonQuery query;
    JobRecord jobs[2];
    PlanLoader loader;
    UnitSource sources[2];
    GString *out;
    Completion done;
} ComparisonTask;

static void finish_task(ComparisonTask *task, const Error *error) {
    Completion done = task->done;
    for (unsigned side = 0; side < 2; side++)
        unit_source_clear(&task->sources[side]);
    plan_loader_clear(&task->loader);
    arena_free(task->arena);
    completion_invoke(done, error);
}

static bool is_recomputed(const JobRecord *job) {
    return job->progress.unit_bytes == 0 || job->units_deleted;
}

static bool check_recomputable(const LoadedPlan *loaded, Error *error) {
    return plan_get_info(loaded->plan)->has_external_calls
               ? fail_units_deleted(loaded->job->id, error)
               : loaded_plan_check_numerics(loaded, "units", error);
}

typedef struct {
    UnitSource *source;
    const LoadedPlan *loaded;
} UnitAccess;

// The source is opened here, because runs that turn out to be independent need no units.
static bool read_unit(void *context, uint64_t unit, double *value, Error *error) {
    const UnitAccess *access = context;
    UnitSource *source = access->source;
    if (*source->stop)
        return fail_stopping(error);
    if (!source->workspace && is_recomputed(access->loaded->job)) {
        if (!check_recomputable(access->loaded, error))
            return false;
        source->workspace = workspace_new(access->loaded->plan);
    }
    if (!unit_source_seek(source, unit, error))
        return false;
    unit_reader_get_unit(&source->reader, unit - source->batch_first, value,
                         value + source->reader.output_count);
    return true;
}

static bool read_result(const ComparisonTask *task, JobId id, ComparedRun *run, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Store *store = task->loader.service->store;
    Db *db = store_begin_read(store);
    bool is_found = jobs_get_metadata(db, id, arena, &job);
    const char *result =
        is_found ? documents_unpack(db, id, job.completion.result, arena) : nullptr;
    if (!store_end_read(store, db, error))
        return false;
    // Without its model and params, the protocol is small.
    g_autofree char *protocol = document_purge(DOCUMENT_PROTOCOL, job.protocol.text);
    if (!compared_run_from_json(run, protocol, result, task->arena, error))
        return false;
    return run->output_count > 0 ||
           (job_check_not_purged(&job, error) &&
            fail(error, ERROR_CONFLICT, "Job %s is a pilot, which has no estimates to compare.",
                 job_id_to_text(id).text));
}

static bool write_comparison(ComparisonTask *task, Error *error) {
    ComparedRun runs[2] = {};
    UnitAccess accesses[2];
    for (unsigned side = 0; side < 2; side++) {
        JobId id = task->query.ids[side];
        task->sources[side] =
            (UnitSource){task->loader.service->store, id, .stop = task->query.stop};
        accesses[side] = (UnitAccess){&task->sources[side], &task->loader.plans[side]};
        runs[side] = (ComparedRun){.plan = task->loader.plans[side].plan,
                                   .read_unit = read_unit,
                                   .context = &accesses[side]};
        if (!read_result(task, id, &runs[side], error))
            return false;
    }
    Comparison comparison;
    if (!comparison_compute(runs, task->arena, &comparison, error))
        return false;
    comparison_to_json(task->out, &comparison);
    return true;
}

static void handle_plans_loaded(void *context, const Error *load_error) {
    Error error;
    finish_task(context, load_error                          ? load_error
                         : write_comparison(context, &error) ? nullptr
                                                             : &error);
}

static bool read_job(ComparisonTask *task, Service *service, unsigned side, Error *error) {
    JobRecord *job = &task->jobs[side];
    if (!service_get_job_metadata(service, task->query.ids[side], task->arena, job, error) ||
        !job_check_ended(job, "it cannot be compared", error))
        return false;
    return job->completion.state == JOB_DONE ||
           fail(error, ERROR_CONFLICT, "Job %s is %s, so it has no estimates to compare.",
                job_id_to_text(job->id).text, job_state_names[job->completion.state]);
}

// A quote within a string is escaped, so without the params this matches only the spec's member.
static bool has_draws(const JobRecord *job) {
    g_autofree char *protocol = document_purge(DOCUMENT_PROTOCOL, job->protocol.text);
    return strstr(protocol, "\"draws\":");
}

// If this is false, the jobs are independent, and need no plans: they may have been purged.
static bool may_share_stream(const JobRecord *a, const JobRecord *b) {
    unsigned draws_count = has_draws(a) + has_draws(b);
    if (draws_count > 0)
        return draws_count == 2;
    return a->seed == b->seed && (a->protocol.unit == UNIT_NET) == (b->protocol.unit == UNIT_NET);
}

static uint64_t estimate_plan_bytes(const Plan *plan) {
    return plan_estimate_recompute_bytes(plan) + comparison_get_max_bytes(plan);
}

void service_compare_jobs(Service *service, ComparisonQuery query, GString *out, Completion done) {
    Arena *arena = arena_new();
    ComparisonTask *task = ARENA_NEW(arena, ComparisonTask, 1);
    *task = (ComparisonTask){arena, query, .out = out, .done = done};
    Error error;
    if (!read_job(task, service, 0, &error) || !read_job(task, service, 1, &error)) {
        finish_task(task, &error);
        return;
    }
    PlanLoader *loader = &task->loader;
    *loader = (PlanLoader){.service = service,
                           .owner = query.owner,
                           .plan_count = may_share_stream(&task->jobs[0], &task->jobs[1]) ? 2 : 0,
                           .estimate_bytes = estimate_plan_bytes,
                           .task_kind = TASK_SHORT,
                           .done = {handle_plans_loaded, task}};
    for (unsigned side = 0; side < 2; side++) {
        const JobRecord *job = loader->plans[side].job = &task->jobs[side];
        loader->fixed_bytes +=
            MEMORY_PER_DOCUMENT_BYTE *
                (document_get_unpacked_size(job->completion.result) + strlen(job->protocol.text)) +
            unit_source_get_max_bytes(job, is_recomputed(job));
        if (loader->plan_count > 0 &&
            (is_recomputed(job) || job->progress.unit_bytes > MAX_SHORT_TASK_BYTES))
            loader->task_kind = TASK_LONG;
    }
    plan_loader_start(loader);
}
