// The steps between the plans of a job.
#include "job/driver.h"

#include "json/documents.h"
#include "json/spec_json.h"

FrozenProtocol job_freeze_protocol(const Plan *plan, Arena *arena) {
    const PlanInfo *info = plan_get_info(plan);
    GBytes *json =
        arena_adopt(arena, protocol_to_json(info->protocol), (GDestroyNotify)g_bytes_unref);
    return (FrozenProtocol){
        .json = g_bytes_get_data(json, nullptr),
        .hash = arena_adopt(arena, protocol_compute_hash(json), g_free),
        .evaluation_count = info->protocol->frozen.pilot_evaluations + info->evaluations,
    };
}

Spec *job_get_next_spec(const Plan *plan, const Outcome *outcome) {
    if (!outcome->chosen)
        return nullptr;
    g_autoptr(Arena) scratch = arena_new();
    Spec *spec = spec_copy(outcome->chosen);
    const char *request_hash = plan_get_info(plan)->protocol->frozen.chosen_by;
    spec->frozen.chosen_by = arena_copy_string(
        spec->arena, request_hash ? request_hash : job_freeze_protocol(plan, scratch).hash);
    return spec;
}

uint64_t job_count_evaluations(const Plan *plan, const ChunkReducer *reducer) {
    return plan_get_info(plan)->protocol->frozen.pilot_evaluations +
           reducer_count_evaluations(reducer);
}

JobReport job_report_outcome(const Outcome *outcome, Arena *arena) {
    GString *text = arena_new_string(arena);
    if (outcome->failure) {
        failure_to_json(text, outcome->failure);
        return (JobReport){.error_json = text->str};
    }
    result_to_json(text, outcome->result);
    if (!outcome->result->pilot)
        return (JobReport){.result_json = text->str};
    GString *timings = arena_new_string(arena);
    timings_to_json(timings, outcome->result->pilot);
    return (JobReport){.result_json = text->str, .timings_json = timings->str};
}
