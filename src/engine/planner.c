// Turns a spec into a plan: checks it, compiles its model, lets its method lay out the stages,
// freezes the protocol and applies the limits.
#include "engine/planner.h"

#include <inttypes.h>
#include <string.h>

#include "base/version.h"
#include "engine/dataset_params.h"
#include "engine/spec_defaults.h"

static bool are_simulators_equal(const Simulator *a, const Simulator *b) {
    return g_str_equal(a->name, b->name) && g_strcmp0(a->version, b->version) == 0 &&
           g_strcmp0(a->config, b->config) == 0 && a->output_size == b->output_size &&
           a->deterministic == b->deterministic && a->input_count == b->input_count &&
           (!a->input_count ||
            memcmp(a->input_sizes, b->input_sizes, a->input_count * sizeof(size_t)) == 0);
}

static bool check_frozen_simulator(const Simulator *frozen, const PlanContext *context,
                                   Error *error) {
    for (size_t i = 0; i < context->simulator_count; i++) {
        const Simulator *registered = &context->simulators[i];
        // An unreachable simulator has no sizes to compare; compiling the model reports it.
        if (registered->input_sizes ? are_simulators_equal(frozen, registered)
                                    : g_str_equal(frozen->name, registered->name))
            return true;
    }
    return fail(
        error, ERROR_VERSION_MISMATCH,
        "The simulator '%s' is no longer registered with the version, config and sizes "
        "that the protocol froze. Restore that registration, or post the spec as a new job.",
        frozen->name);
}

static bool check_frozen_fields(const FrozenFields *frozen, const PlanContext *context,
                                Error *error) {
    if (frozen->stream_version && frozen->stream_version != STREAM_VERSION)
        return fail(
            error, ERROR_VERSION_MISMATCH,
            "The protocol has stream version %u, and this release supports only version %d.",
            frozen->stream_version, STREAM_VERSION);
    for (size_t i = 0; i < frozen->simulator_count; i++)
        if (!check_frozen_simulator(&frozen->simulators[i], context, error))
            return false;
    return true;
}

static void freeze_protocol(Plan *plan) {
    FrozenFields *frozen = &plan->spec->frozen;
    Simulator *called = ARENA_NEW(plan->spec->arena, Simulator, plan->simulator_count);
    frozen->simulators = called;
    frozen->simulator_count = 0;
    for (size_t i = 0; i < plan->simulator_count; i++)
        if (plan->simulators[i].name)
            called[frozen->simulator_count++] = plan->simulators[i];
    frozen->stream_version = STREAM_VERSION;
    frozen->numerics_version = NUMERICS_VERSION;
    frozen->dimension = plan->model->info->dimension;
}

static bool check_external_calls(const Plan *plan, Error *error) {
    const Spec *spec = plan->spec;
    if (!plan->info.has_external_calls)
        return true;
    if (spec->keep == KEEP_SUMMARIES)
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "keep",
                          "`keep: summaries` is for formulas, whose units can be recomputed. "
                          "Values from a simulator or a client cannot: omit `keep`.");
    if (spec->evaluator == EVALUATOR_SLURM)
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "evaluator",
                          "The cluster runs formulas, and this model calls a simulator. Omit "
                          "`evaluator`; the simulator itself may run on a cluster.");
    for (size_t i = 0; i < spec->frozen.simulator_count; i++)
        if (spec->on_failure.retries && !spec->frozen.simulators[i].deterministic)
            return fail_field(error, ERROR_INVALID_VALUE, "on_failure.retries",
                              "The simulator '%s' is not registered as deterministic, so a retry "
                              "could bias the estimate toward values that do not fail. Omit "
                              "`retries`, or ask the operator to register it as deterministic.",
                              spec->frozen.simulators[i].name);
    return true;
}

static bool check_limits(const Plan *plan, Error *error) {
    const PlanInfo *info = &plan->info;
    const char *size_field = spec_has_field(plan->spec, FIELD_POINTS) ? "points" : "budget";
    bool uses_cluster = plan->spec->evaluator == EVALUATOR_SLURM;
    uint64_t max_seconds = plan_get_max_seconds(plan);
    if (info->core_seconds > (double)max_seconds)
        return fail_field(
            error, ERROR_LIMIT_EXCEEDED, size_field,
            "The job would take about %.3g core-seconds, and the limit on a job's "
            "work (%s) is %" PRIu64 ". Request at most %.2g evaluations%s.",
            info->core_seconds, uses_cluster ? "cluster_seconds" : "work_seconds", max_seconds,
            0.9 * (double)info->evaluations * (double)max_seconds / info->core_seconds,
            uses_cluster ? "" : ", or use `evaluator: slurm`");
    if (!plan->discards_units && info->unit_bytes > plan->limits.unit_bytes)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "keep",
                          "The units would take %" PRIu64 " bytes, and the limit on a job's stored "
                          "units (unit_bytes) is %" PRIu64 ". %s",
                          info->unit_bytes, plan->limits.unit_bytes,
                          info->has_external_calls
                              ? "Request fewer units or outputs; `rqmc` stores one unit per net."
                              : "Set `keep: summaries`, which gives the same result and recomputes "
                                "any unit on request.");
    return true;
}

// Returns a plan with no model and no stage, which owns `spec`.
static Plan *allocate_plan(Spec *spec, const MethodDescriptor *method, const PlanContext *context) {
    Arena *arena = spec->arena;
    Plan *plan = ARENA_NEW(arena, Plan, 1);
    *plan = (Plan){
        .reference_count = 1,
        .spec = spec,
        .info = {.protocol = spec, .limits = &plan->limits},
        .limits = *context->limits,
        .discards_units = context->discards_units,
        .simulators = ARENA_NEW(arena, Simulator, context->simulator_count),
        .simulator_count = context->simulator_count,
        .method = method,
        .models = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
        .stages = arena_adopt(arena, g_array_new(false, false, sizeof(Stage)),
                              (GDestroyNotify)g_array_unref),
    };
    return plan;
}

Plan *plan_new_with_method(Spec *spec, const MethodDescriptor *method, const PlanContext *context,
                           Error *error) {
    g_autoptr(Plan) plan = allocate_plan(spec, method, context);
    if (!check_frozen_fields(&spec->frozen, context, error) ||
        !spec_check_datasets_bound(spec, error) ||
        !spec_check_and_complete(spec, method->fields, error))
        return nullptr;
    plan->model = plan_add_model(plan, spec, context, error);
    if (!plan->model || !method->plan(plan, context, error))
        return nullptr;
    plan->info.model = plan->model->model;
    plan->info.program = plan->model->compilation->program;
    plan->info.is_tuning = plan->info.units == 0;
    freeze_protocol(plan);
    return check_external_calls(plan, error) && check_limits(plan, error) ? g_steal_pointer(&plan)
                                                                          : nullptr;
}

Plan *plan_new(Spec *spec, const PlanContext *context, Error *error) {
    return plan_new_with_method(spec, method_get_descriptor(spec->method), context, error);
}
