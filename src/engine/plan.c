// A plan's lists of models and stages, and the lookups in them.
#include <stdckdint.h>

#include "engine/plan_internal.h"
#include "engine/stage_points.h"
#include "engine/unit_writer.h"

Plan *plan_ref(Plan *plan) {
    plan->reference_count++;
    return plan;
}

void plan_unref(Plan *plan) {
    if (plan && --plan->reference_count == 0)
        spec_free(plan->spec);
}

const PlanInfo *plan_get_info(const Plan *plan) {
    return &plan->info;
}

const StageModel *plan_add_model(Plan *plan, Spec *spec, const PlanContext *context, Error *error) {
    const StageModel *model = stage_model_compile(spec, context, error);
    if (!model)
        return nullptr;
    g_ptr_array_add(plan->models, (void *)model);
    plan->info.has_external_calls |= model->has_external_calls;
    for (size_t i = 0; i < context->simulator_count; i++)
        if (model->info->simulator_used[i] && !plan->simulators[i].name)
            plan->simulators[i] = simulator_copy(spec->arena, context->simulators[i]);
    return model;
}

void plan_add_cost(Plan *plan, const Stage *stage) {
    PlanInfo *info = &plan->info;
    info->evaluations += stage_count_evaluations(stage);
    info->core_seconds += stage_estimate_seconds(stage);
    if (stage->role != STAGE_ESTIMATING)
        return;
    info->unit = stage->config.unit;
    if (plan->spec->keep == KEEP_UNITS &&
        ckd_add(&info->unit_bytes, info->unit_bytes, units_get_max_stage_bytes(stage)))
        info->unit_bytes = UINT64_MAX;
}

// Appends the units of the estimating stage `stage` to those of `plan`.
static void add_units(Plan *plan, Stage *stage) {
    PlanInfo *info = &plan->info;
    stage->first_unit = info->units;
    stage->stores_units = plan->spec->keep == KEEP_UNITS && !plan->discards_units;
    size_t reorder_window = stage_get_reorder_window(stage);
    if (info->units > 0) {
        const Stage *first = plan_find_unit_stage(plan, 0);
        g_assert(stage->config.unit == first->config.unit &&
                 stage_count_reported_outputs(stage) == stage_count_reported_outputs(first));
        reorder_window = MIN(reorder_window, info->reorder_window);
    }
    info->reorder_window = reorder_window;
    info->units += stage->config.units;
}

void plan_add_stage(Plan *plan, Stage stage) {
    if (plan->stages->len > 0) {
        const Stage *last = plan_get_stage(plan, plan->stages->len - 1);
        stage.first_evaluation = last->first_evaluation + stage_count_evaluations(last);
    } else if (stage.role == STAGE_TUNING) { // a job's pilots share one numbering of their answers
        stage.first_evaluation = plan->spec->frozen.pilot_evaluations;
    }
    if (stage.role == STAGE_ESTIMATING)
        add_units(plan, &stage);
    stage.first_chunk = plan->info.chunks;
    plan->info.chunks += stage.chunk_count;
    plan->info.has_long_chunks |= stage_has_long_chunks(&stage);
    plan_add_cost(plan, &stage);
    g_array_append_val(plan->stages, stage);
}

const Stage *plan_find_chunk_stage(const Plan *plan, uint64_t index) {
    const Stage *stage = plan_get_stage(plan, 0);
    while (index >= stage->first_chunk + stage->chunk_count)
        stage++;
    return stage;
}

const Stage *plan_find_unit_stage(const Plan *plan, uint64_t unit) {
    const Stage *stage = plan_get_stage(plan, 0);
    while (stage->role != STAGE_ESTIMATING || unit >= stage->first_unit + stage->config.units)
        stage++;
    return stage;
}

UnitPoints plan_describe_unit(const Plan *plan, uint64_t unit) {
    const Stage *stage = plan_find_unit_stage(plan, unit);
    return (UnitPoints){stage->model->model,
                        stage_has_pairs(stage) ? 2 : estimator_count_unit_rows(&stage->config)};
}

void plan_write_points(const Plan *plan, uint64_t unit, uint64_t first, size_t count,
                       double *points) {
    const Stage *stage = plan_find_unit_stage(plan, unit);
    uint64_t first_row = (unit - stage->first_unit) * estimator_count_unit_rows(&stage->config);
    if (!stage_has_pairs(stage)) {
        stage_write_points(stage, (RowRange){first_row + first, count}, 0, points);
        return;
    }
    for (size_t i = 0; i < count; i++)
        stage_write_points(stage, (RowRange){first_row, 1}, (unsigned)(first + i),
                           points + i * stage->model->info->dimension);
}
