// Requests that compile a plan without running it: validation, and the points of a unit.
#include "service/planner.h"
#include "json/documents.h"
#include "json/spec_json.h"

typedef struct {
    const char *text;
    size_t length;
    Array at; // owned by the spec of the current attempt, which its plan keeps
    GString *out;
    Completion done;
} ValidationTask;

static Spec *parse_validation(void *context, Error *error) {
    ValidationTask *task = context;
    return validation_from_json(task->text, task->length, &task->at, error);
}

static void write_validation(void *context, CompiledPlan given, const Error *compile_error) {
    g_autofree ValidationTask *task = context;
    g_auto(CompiledPlan) compiled = given;
    Error error;
    if (compile_error)
        completion_invoke(task->done, compile_error);
    else if (validation_to_json(task->out, compiled.plan, &task->at, &error))
        completion_invoke(task->done, nullptr);
    else
        completion_invoke(task->done, &error);
}

void service_validate(Service *service, OwnerId owner, const char *text, size_t length,
                      GString *out, Completion done) {
    ValidationTask *task = g_new(ValidationTask, 1);
    *task = (ValidationTask){.text = text, .length = length, .out = out, .done = done};
    planner_compile(service, (PlanRequest){.owner = owner,
                                           .purpose = PLAN_TO_ACCEPT,
                                           .input_bytes = length,
                                           .create_spec = parse_validation,
                                           .done = write_validation,
                                           .context = task});
}

typedef struct {
    Service *service;
    PointsQuery query;
    GString *out;
    Completion done;
} PointsTask;

static Spec *load_points_spec(void *context, Error *error) {
    const PointsTask *task = context;
    return planner_load_spec(task->service, task->query.id, error);
}

static bool check_unit(const Plan *plan, uint64_t unit, Error *error) {
    const PlanInfo *info = plan_get_info(plan);
    if (info->is_tuning)
        return fail(error, ERROR_CONFLICT, "A pilot has no units, and so no points to show.");
    return unit < info->units ||
           fail_field(error, ERROR_NOT_FOUND, "unit",
                      "There is no unit %" PRIu64 ": this job has units 0 to %" PRIu64 ".", unit,
                      info->units - 1);
}

static void write_points(void *context, CompiledPlan given, const Error *compile_error) {
    g_autofree PointsTask *task = context;
    g_auto(CompiledPlan) compiled = given;
    PointsQuery query = task->query;
    Error error;
    if (compile_error || !check_unit(compiled.plan, query.unit, &error)) {
        completion_invoke(task->done, compile_error ? compile_error : &error);
        return;
    }
    points_to_json(task->out, compiled.plan, query.unit, query.offset, query.limit);
    completion_invoke(task->done, nullptr);
}

void service_write_points(Service *service, PointsQuery query, GString *out, Completion done) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Error error;
    if (!service_get_job_metadata(service, query.id, arena, &job, &error)) {
        completion_invoke(done, &error);
        return;
    }
    PointsTask *task = g_new(PointsTask, 1);
    *task = (PointsTask){service, query, out, done};
    planner_compile(service, (PlanRequest){.owner = query.owner,
                                           .purpose = PLAN_TO_READ,
                                           .input_bytes = job.document_size,
                                           .create_spec = load_points_spec,
                                           .done = write_points,
                                           .context = task});
}
