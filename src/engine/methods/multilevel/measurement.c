// Reads moments and costs from the stages of the multilevel pilot.
#include "engine/methods/multilevel/measurement.h"

#include <math.h>

#include "stats/intervals/classical.h"

const StageState *measurement_find_stage(StageStates completed, size_t level) {
    const StageState *largest = completed.items;
    FOR_EACH_STAGE_STATE (state, completed)
        if (state->stage->candidate >= level && state->stage->net_size > largest->stage->net_size)
            largest = state;
    return largest;
}

NetMoments measurement_get_moments(const StageState *state, size_t level, size_t coarse) {
    size_t output = measurement_get_output(level, coarse);
    const Estimate *estimate = &state->tuning_result.outputs[output];
    const VarianceBounds *bounds = &state->tuning_result.variance_bounds[output];
    double net_count = (double)state->stage->config.units, sd = estimate->mcse * sqrt(net_count);
    double excess = interval_half_width(estimate->interval) -
                    t_multiplier(state->stage->config.confidence, net_count - 1) * estimate->mcse;
    bool is_reliable = isfinite(bounds->unit_sd) && (sd > 0 || estimate->exact);
    return (NetMoments){.mean = estimate->estimate,
                        .sd = sd,
                        .df = fmax(bounds->variance_df, 1),
                        .excess = is_reliable ? fmax(excess, 0) * net_count : 0,
                        .is_reliable = is_reliable};
}

double measurement_get_stage_cost(const Spec *spec, const Stage *stage) {
    double row_cost = 0;
    for (size_t level = 0; level <= stage->candidate; level++)
        row_cost += levels_get_cost(spec, level);
    return row_cost * (double)stage_count_rows(stage);
}

double measurement_get_total_cost(const Spec *spec, StageStates completed) {
    double cost = 0;
    FOR_EACH_STAGE_STATE (state, completed)
        cost += measurement_get_stage_cost(spec, state->stage);
    return cost;
}
