// Counts and results of stages.
#include "engine/stage_state.h"

#include "engine/input_saturation.h"
#include "engine/search/stage_search.h"
#include "stats/accumulators/state.h"
#include "stats/intervals/classical.h"
#include "stats/intervals/weighting.h"

uint64_t stage_state_count_rows(const StageState *state) {
    const Stage *stage = state->stage;
    if (state->merged_chunk_count == stage->chunk_count)
        return stage_count_rows(stage);
    return stage_get_chunk_rows(stage, stage->first_chunk + state->merged_chunk_count).first;
}

uint64_t stage_states_count_evaluations(StageStates states) {
    uint64_t count = 0;
    FOR_EACH_STAGE_STATE (state, states)
        count += stage_state_count_rows(state) * estimator_count_members(&state->stage->config);
    return count;
}

static EstimatorResult compute_statistics(const StageState *state, const RegionSearch *search,
                                          Arena *arena) {
    EstimatorResult result = estimator_compute_searched_result(
        state->accumulator, state->status.substituted_unit_count, search, arena);
    if (state->stage->config.weighting)
        weighting_widen_intervals(
            state->accumulator,
            state->status.excluded_weight / (double)stage_count_rows(state->stage), &result, arena);
    return result;
}

// Describes a quantile or a shortfall of `output` as a mean with the same interval, so that a run
// is sized for it in the same way.
static void describe_as_mean(const EstimatorConfig *config, const Estimate *output,
                             QuantileEstimate quantile, Estimate *estimate,
                             VarianceBounds *bounds) {
    double df = (double)MIN(config->units, MAX_GROUPS) - 1;
    double mcse = interval_half_width(quantile.interval) / t_multiplier(config->confidence, df);
    double unit_sd = isnan(mcse) ? INFINITY : mcse * sqrt((double)config->units);
    *estimate = (Estimate){.estimate = quantile.estimate,
                           .mcse = mcse,
                           .interval = quantile.interval,
                           .sd = output->sd};
    *bounds = (VarianceBounds){.unit_sd_bound =
                                   unit_sd * sqrt(variance_interval(df, config->confidence).high),
                               .unit_sd = unit_sd,
                               .variance_df = df};
}

// Returns the number of elements of a tuning result.
static size_t count_tuned_values(const Stage *stage) {
    return stage_count_reported_outputs(stage) * (1 + stage->config.quantile_count) +
           stage->config.derived_count;
}

// A pilot keeps the results of dozens of stages, so only their numbers are copied.
void stage_state_set_tuning_result(StageState *state, Arena *arena) {
    g_autoptr(Arena) scratch = arena_new();
    EstimatorResult statistics = compute_statistics(state, nullptr, scratch);
    const EstimatorConfig *config = &state->stage->config;
    const size_t reported_count = stage_count_reported_outputs(state->stage);
    Estimate *outputs = ARENA_NEW(arena, Estimate, count_tuned_values(state->stage));
    VarianceBounds *bounds = ARENA_NEW(arena, VarianceBounds, count_tuned_values(state->stage));
    size_t count = statistics.output_count;
    for (size_t i = 0; i < statistics.output_count; i++) {
        const Estimate *output = &statistics.outputs[i];
        for (size_t k = 0; k < output->quantile_count; k++, count++)
            describe_as_mean(config, output, output->quantiles[k], &outputs[count], &bounds[count]);
        for (size_t k = 0; k < output->shortfall_count; k++, count++)
            describe_as_mean(config, output, output->shortfalls[k], &outputs[count],
                             &bounds[count]);
        bounds[i] = statistics.variance_bounds[i];
        outputs[i] = *output;
        outputs[i].name =
            i < reported_count ? config->outputs[i] : config->derived[i - reported_count].name;
        outputs[i].histogram = (Histogram){};
        outputs[i].quantiles = outputs[i].shortfalls = nullptr;
        outputs[i].gradient = nullptr;
    }
    state->tuning_result = (EstimatorResult){.outputs = outputs,
                                             .variance_bounds = bounds,
                                             .output_count = count,
                                             .digest = arena_copy_string(arena, statistics.digest)};
}

size_t stage_get_tuning_result_bytes(const Stage *stage) {
    enum { DIGEST_AND_PADDING_BYTES = 4096 };
    return count_tuned_values(stage) * (sizeof(Estimate) + sizeof(VarianceBounds)) +
           DIGEST_AND_PADDING_BYTES;
}

Result *stage_state_compute_result(const StageState *state, const Spec *spec,
                                   const Outcome *outcome) {
    const Stage *stage = state->stage;
    Arena *arena = outcome->arena;
    g_auto(StageSearch) search;
    stage_search_init(&search, stage, spec, outcome->stop);
    EstimatorResult statistics =
        compute_statistics(state, stage_search_get_interface(&search), arena);
    Result *result = ARENA_NEW(arena, Result, 1);
    *result = (Result){.unit = stage->config.unit,
                       .units = stage->config.units,
                       .evaluations = stage_count_evaluations(stage),
                       .attempts = state->status.retry_count,
                       .failed_units = state->status.substituted_unit_count,
                       .search = stage_search_get_report(&search),
                       .digest = statistics.digest,
                       .outputs = statistics.outputs,
                       .output_count = statistics.output_count,
                       .covariance = statistics.covariance,
                       .diagnostics = statistics.diagnostics,
                       .diagnostic_count = statistics.diagnostic_count};
    if (stage->model->sensitivity_sets)
        sensitivity_sets_diagnose(stage->model->sensitivity_sets, result, arena);
    input_saturation_check_result(stage, result, arena);
    return result;
}

const char *combine_stage_digests(const char *const *digests, size_t count, Arena *arena) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < count; i++)
        g_checksum_update(checksum, (const unsigned char *)digests[i], -1);
    return arena_printf(arena, "%.32s", g_checksum_get_string(checksum));
}
