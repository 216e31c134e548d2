// The planner: compile attempts under growing step limits, and the records that describe a plan.
#include "service/planner.h"

#include "engine/stage_calls.h"
#include "job/driver.h"
#include "service/dataset_binding.h"
#include "store/documents.h"
#include "json/spec_json.h"

enum {
    // Bounds on the peak memory of parsing and compiling. cJSON takes 42 bytes for each byte of
    // "0,0,0,...".
    COMPILE_BYTES_PER_STEP = 128,
    COMPILE_BYTES_PER_INPUT_BYTE = 48,

    INITIAL_STEP_LIMIT = 1 << 14, // plus one step for every INPUT_BYTES_PER_STEP
    INPUT_BYTES_PER_STEP = 4,
    STEP_LIMIT_GROWTH = 8, // so the failed attempts cost at most a seventh of the last limit
};

typedef struct {
    Service *service;
    PlanRequest request;
    Limits limits;
    uint64_t step_limit; // of the current attempt; at most `limits.steps`
    uint64_t dataset_value_count;
    MemoryReservation *memory;
} CompileTask;

void compiled_plan_clear(CompiledPlan *compiled) {
    g_clear_pointer(&compiled->plan, plan_unref);
    g_clear_pointer(&compiled->memory, memory_reservation_free);
}

// The limits on compiling still apply to an accepted protocol, as they bound the daemon's memory.
static Limits get_limits(const Service *service, PlanPurpose purpose) {
    if (purpose == PLAN_TO_ACCEPT)
        return service->limits;
    Limits limits = DEFAULT_LIMITS;
    limits.dimension = MAX(limits.dimension, service->limits.dimension);
    limits.outputs = MAX(limits.outputs, service->limits.outputs);
    limits.steps = MAX(limits.steps, service->limits.steps);
    limits.unit_bytes = limits.work_seconds = limits.cluster_seconds = INT64_MAX;
    return limits;
}

static const Simulator *copy_frozen_simulators(const Spec *spec, Arena *arena, size_t *count) {
    *count = spec->frozen.simulator_count;
    Simulator *simulators = ARENA_NEW(arena, Simulator, *count);
    for (size_t i = 0; i < *count; i++)
        simulators[i] = simulator_copy(arena, spec->frozen.simulators[i]);
    return simulators;
}

// Takes ownership of `spec`.
static Plan *compile_spec(const CompileTask *task, Spec *spec, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    Limits limits = task->limits;
    limits.steps = task->step_limit;
    PlanContext context = {.limits = &limits};
    context.simulators = task->request.purpose == PLAN_TO_READ
                             ? copy_frozen_simulators(spec, arena, &context.simulator_count)
                             : evaluator_set_list_simulators(task->service->evaluators, spec, arena,
                                                             &context.simulator_count);
    return plan_new(spec, &context, error);
}

static bool check_evaluator(const CompileTask *task, const Plan *plan, Error *error) {
    PlanPurpose purpose = task->request.purpose;
    if (purpose == PLAN_TO_READ)
        return true;
    EvaluatorInstance evaluator;
    if (!evaluator_set_find(task->service->evaluators, plan, &evaluator, error))
        return false;
    return purpose == PLAN_TO_RESUME || !evaluator.kind || !evaluator.kind->validate_plan ||
           evaluator.kind->validate_plan(evaluator.self, plan, error);
}

static void fail_task(CompileTask *task, const Error *error) {
    PlanRequest request = task->request;
    memory_reservation_free(task->memory);
    g_free(task);
    request.done(request.context, (CompiledPlan){}, error);
}

static void set_step_limit(CompileTask *task, uint64_t step_limit) {
    task->step_limit = step_limit < task->limits.steps / 2 ? step_limit : task->limits.steps;
}

static uint64_t estimate_attempt_bytes(const CompileTask *task) {
    return task->step_limit * COMPILE_BYTES_PER_STEP +
           task->request.input_bytes * COMPILE_BYTES_PER_INPUT_BYTE +
           task->dataset_value_count * sizeof(double);
}

// The size of a spec's datasets is known only once it is parsed. Extends the step limit and the
// reservation of `task` by that size, and sets `must_wait` if the memory is not available now.
static bool load_datasets(CompileTask *task, Spec *spec, bool *must_wait, Error *error) {
    Store *store = task->service->store;
    if (spec->dataset_param_count == 0)
        return true;
    if (task->dataset_value_count == 0) {
        if (!spec_measure_datasets(spec, store, task->limits.steps, &task->dataset_value_count,
                                   error))
            return false;
        set_step_limit(task,
                       task->step_limit + task->dataset_value_count / DATASET_VALUES_PER_STEP);
        *must_wait = !memory_reservation_try_acquire(task->memory, estimate_attempt_bytes(task));
    }
    return !*must_wait && spec_load_datasets(spec, store, error);
}

// Runs one attempt, whose memory is reserved. Returns false if it must be repeated under a higher
// limit, which it has set; otherwise it has finished and freed `task`.
static bool attempt_compile(CompileTask *task) {
    PlanRequest request = task->request;
    Error error;
    Spec *spec = request.create_spec(request.context, &error);
    bool must_wait = false;
    if (spec && !load_datasets(task, spec, &must_wait, &error))
        g_clear_pointer(&spec, spec_free);
    if (must_wait)
        return false;
    bool has_spec = spec;
    g_autoptr(Plan) plan = has_spec ? compile_spec(task, spec, &error) : nullptr;
    if (has_spec && !plan && error.code == ERROR_LIMIT_EXCEEDED &&
        task->step_limit < task->limits.steps) {
        set_step_limit(task, task->step_limit * STEP_LIMIT_GROWTH);
        return false;
    }
    if (!plan || !check_evaluator(task, plan, &error)) {
        fail_task(task, &error);
        return true;
    }
    CompiledPlan compiled = {g_steal_pointer(&plan), task->memory};
    g_free(task);
    request.done(request.context, compiled, nullptr);
    return true;
}

static void handle_memory_granted(void *context, const Error *error);

static void wait_for_memory(CompileTask *task) {
    memory_reservation_acquire(task->memory, estimate_attempt_bytes(task),
                               (Completion){handle_memory_granted, task});
}

// A repeated attempt is a new task, so the owner's smaller compiles do not wait for all of them.
static void run_attempt(void *context) {
    CompileTask *task = context;
    if (!attempt_compile(task))
        wait_for_memory(task);
}

static void handle_memory_granted(void *context, const Error *error) {
    CompileTask *task = context;
    Error stopping;
    if (error) {
        fail_task(task, error);
    } else if (!try_submit_task(task->service, TASK_SHORT, task->request.owner, run_attempt,
                                task)) {
        fail_stopping(&stopping);
        fail_task(task, &stopping);
    }
}

void planner_compile(Service *service, PlanRequest request) {
    CompileTask *task = g_new(CompileTask, 1);
    *task = (CompileTask){
        .service = service,
        .request = request,
        .limits = get_limits(service, request.purpose),
        .memory = memory_reservation_new(service->memory, MEMORY_COMPILE, request.owner),
    };
    set_step_limit(task, INITIAL_STEP_LIMIT + request.input_bytes / INPUT_BYTES_PER_STEP);
    if (memory_reservation_try_acquire(task->memory, estimate_attempt_bytes(task)))
        run_attempt(task);
    else
        wait_for_memory(task);
}

Spec *planner_load_numbered_spec(Service *service, JobId id, uint64_t number, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Db *db = store_begin_read(service->store);
    bool is_found = jobs_get_metadata(db, id, arena, &job);
    const char *text = is_found ? jobs_get_protocol(db, &job, number, arena) : nullptr;
    if (!store_end_read(service->store, db, error))
        return nullptr;
    if (!is_found) {
        fail_job_not_found(id, error);
        return nullptr;
    }
    return job_check_not_purged(&job, error) ? protocol_from_json(text, strlen(text), error)
                                             : nullptr;
}

Spec *planner_load_spec(Service *service, JobId id, Error *error) {
    return planner_load_numbered_spec(service, id, 0, error);
}

ProtocolRecord planner_freeze_protocol(const Plan *plan, Arena *arena) {
    const PlanInfo *info = plan_get_info(plan);
    const ModelInfo *model = model_get_info(info->model);
    const char **outputs = ARENA_NEW(arena, const char *, model->output_count + 1);
    for (size_t i = 0; i < model->output_count; i++)
        outputs[i] = arena_copy_string(arena, model->outputs[i]);
    FrozenProtocol frozen = job_freeze_protocol(plan, arena);
    return (ProtocolRecord){.text = frozen.json,
                            .hash = frozen.hash,
                            .evaluations = frozen.evaluation_count,
                            .unit = info->unit,
                            .outputs = {outputs, model->output_count}};
}

// Returns the disk space for the external calls of `plan` and of its pilot. A pilot runs only some
// of its stages, so each of its evaluations counts as one of the whole model.
static double estimate_call_bytes(const Plan *plan, EvaluatorUsage usage) {
    const PlanInfo *info = plan_get_info(plan);
    uint64_t pilot_evaluations =
        info->protocol->frozen.pilot_evaluations + (info->is_tuning ? info->evaluations : 0);
    double bytes =
        (double)pilot_evaluations * (double)usage_get_evaluation_bytes(usage, info->program);
    for (size_t i = 0; !info->is_tuning && i < plan_count_stages(plan); i++) {
        StageCalls stage = plan_get_stage_calls(plan, i);
        bytes += (double)stage.evaluation_count *
                 (double)usage_get_evaluation_bytes(usage, stage.program);
    }
    return bytes;
}

// Returns the size of the result, if it may be large enough to be charged. The sizes are typical
// ones, and the actual size is charged when the job ends.
static uint64_t estimate_result_bytes(const Plan *plan) {
    enum { OUTPUT_BYTES = 512, QUANTILE_BYTES = 128 };
    const PlanInfo *info = plan_get_info(plan);
    const ModelInfo *model = model_get_info(info->model);
    uint64_t bytes =
        model->output_count * (OUTPUT_BYTES + info->protocol->quantile_count * QUANTILE_BYTES);
    return bytes >= MIN_LARGE_RESULT_BYTES ? bytes : 0;
}

// A plan of one chunk ends without a checkpoint, unless it is a pilot.
JobUsage planner_estimate_usage(Service *service, const Plan *plan) {
    const PlanInfo *info = plan_get_info(plan);
    PlanMemory memory = plan_estimate_memory(plan);
    EvaluatorUsage evaluator = evaluator_set_estimate_usage(service->evaluators, plan);
    return (JobUsage){
        .unit_bytes = info->unit_bytes + estimate_result_bytes(plan) +
                      (uint64_t)MIN(estimate_call_bytes(plan, evaluator), 0x1p62),
        .checkpoint_bytes = info->chunks > 1 || info->is_tuning ? memory.checkpoint_bytes : 0,
        .plan_bytes = memory.plan_bytes + evaluator.memory_bytes,
    };
}

bool planner_add_value_usage(Service *service, OwnerId owner, const ProtocolRecord *protocol,
                             JobUsage *usage, Error *error) {
    usage->value_bytes = 0;
    if (strnlen(protocol->text, MIN_BLOB_BYTES) < MIN_BLOB_BYTES)
        return true;
    Db *db = store_begin_read(service->store);
    usage->value_bytes = documents_get_uncharged_bytes(db, owner, protocol->text);
    return store_end_read(service->store, db, error);
}
