// A Kalman filter over a contender's stages, in the order of their net sizes. Its model is a local
// linear trend of log variance against log net size, which each stage observes with the sampling
// error of a sample variance. The constants are tuned against tests/bench/time_to_target.py.
#include "engine/methods/projection.h"

#include <math.h>

#include "engine/methods/target.h"

// The first stage's variance ratio gives the mean rate from one point to its net size, of which
// this share is expected to persist. With weights that ratio has another meaning.
constexpr double RATE_PERSISTENCE = 0.65;
constexpr double DEFAULT_PRIOR_RATE = 1.5;
constexpr double PRIOR_RATE_VARIANCE = 0.35 * 0.35;
constexpr double PRIOR_TREND_VARIANCE = 1e4;
constexpr double MIN_RATE = 1;
constexpr double MAX_RATE = 3;
constexpr double MAX_LATTICE_RATE = 4; // with the tent, or on a smooth periodic function
// The variances of the changes in the trend and in the rate, per unit of log(net size).
constexpr double TREND_DRIFT = 0.02;
constexpr double RATE_DRIFT = 0.015;
// The rate on an output with kinks or jumps falls toward 1, by this share per unit of log(net
// size).
constexpr double ROUGH_RATE_DECAY = 0.06;
constexpr double MAX_ROUGH_RATE = 2; // a higher one shows that they do not matter
// The variances of the deviation. A lattice is erratic, since its size decides what aliases.
constexpr double SOBOL_DEVIATION_VARIANCE = 0.05;
constexpr double LATTICE_DEVIATION_VARIANCE = 0.6;
// The margin allows for selection bias among the contenders. That matters more on an output with
// kinks or jumps, where many are nearly equal.
constexpr double SMOOTH_MARGIN_DEVIATIONS = 1.7;
constexpr double ROUGH_MARGIN_DEVIATIONS = 1.9;
// The sample variance of skewed units varies more than a small sample of them indicates.
constexpr double SKEWED_DF_FACTOR = 0.5;
constexpr double EXACT_LEVEL = -1000; // of a variance that is provably 0

double projection_get_half_width(const Plan *plan, StageStates completed, size_t output) {
    double min_mcse = INFINITY, magnitude = 0;
    FOR_EACH_STAGE_STATE (state, completed) {
        const Estimate *estimate = &state->tuning_result.outputs[output];
        if (isfinite(state->tuning_result.variance_bounds[output].unit_sd) &&
            estimate->mcse < min_mcse) {
            min_mcse = estimate->mcse;
            magnitude = fmax(fabs(estimate->estimate) - 2 * estimate->mcse, 0);
        }
    }
    return target_get_half_width(&plan->spec->target, magnitude);
}

static double get_deviation_variance(Candidate candidate) {
    if (!candidate_is_net(candidate))
        return 0;
    return candidate == CANDIDATE_SOBOL ? SOBOL_DEVIATION_VARIANCE : LATTICE_DEVIATION_VARIANCE;
}

Projection projection_extrapolate(Projection projection, uint64_t net_size) {
    if (candidate_is_net(projection.candidate) && net_size != projection.net_size) {
        double step = log((double)net_size / (double)projection.net_size);
        double trend_variance = projection.covariances[STATE_TREND][STATE_TREND];
        double covariance = projection.covariances[STATE_TREND][STATE_RATE];
        double rate_variance = projection.covariances[STATE_RATE][STATE_RATE];
        double rate = projection.means[STATE_RATE];
        double decay =
            rate < MAX_ROUGH_RATE ? (rate - MIN_RATE) * fmin(projection.rate_decay * step, 1) : 0;
        projection.means[STATE_TREND] -= step * (rate - decay / 2);
        projection.means[STATE_RATE] -= decay;
        projection.means[STATE_DEVIATION] = 0;
        double (*updated)[STATE_COUNT] =
            memset(projection.covariances, 0, sizeof projection.covariances);
        updated[STATE_TREND][STATE_TREND] = trend_variance + fabs(step) * TREND_DRIFT +
                                            step * (step * rate_variance - 2 * covariance);
        updated[STATE_TREND][STATE_RATE] = updated[STATE_RATE][STATE_TREND] =
            covariance - step * rate_variance;
        updated[STATE_RATE][STATE_RATE] = rate_variance + fabs(step) * RATE_DRIFT;
        updated[STATE_DEVIATION][STATE_DEVIATION] = get_deviation_variance(projection.candidate);
    }
    projection.net_size = net_size;
    return projection;
}

// Returns the covariance of the level with element `index` of the state.
static double get_level_covariance(const Projection *projection, size_t index) {
    return projection->covariances[STATE_TREND][index] +
           projection->covariances[STATE_DEVIATION][index];
}

static double get_level_variance(const Projection *projection) {
    return get_level_covariance(projection, STATE_TREND) +
           get_level_covariance(projection, STATE_DEVIATION);
}

double projection_get_level(const Projection *projection, double deviations) {
    return projection->means[STATE_TREND] + projection->means[STATE_DEVIATION] +
           deviations * sqrt(get_level_variance(projection));
}

// Conditions `prior` on an observed `level` whose error has `variance`.
static Projection observe_level(Projection prior, double level, double variance) {
    Projection posterior = prior;
    double innovation = level - projection_get_level(&prior, 0);
    for (size_t i = 0; i < STATE_COUNT; i++) {
        double gain = get_level_covariance(&prior, i) / (get_level_variance(&prior) + variance);
        posterior.means[i] += gain * innovation;
        for (size_t j = 0; j < STATE_COUNT; j++)
            posterior.covariances[i][j] -= gain * get_level_covariance(&prior, j);
    }
    posterior.means[STATE_RATE] =
        CLAMP(posterior.means[STATE_RATE], MIN_RATE,
              prior.candidate == CANDIDATE_SOBOL ? MAX_RATE : MAX_LATTICE_RATE);
    return posterior;
}

Projection projection_anticipate_stage(Projection projection, double unit_count) {
    return observe_level(projection, projection_get_level(&projection, 0),
                         2 / (projection.df_factor * (unit_count - 1)));
}

// The logarithm of a sample variance with k degrees of freedom is nearly normal, with a bias of
// -1 / k and a variance of 2 / k.
double projection_bound_level(const Projection *projection, double unit_count) {
    double df = projection->df_factor * (unit_count - 1);
    double deviations =
        projection->rate_decay > 0 ? ROUGH_MARGIN_DEVIATIONS : SMOOTH_MARGIN_DEVIATIONS;
    return projection_get_level(projection, 0) - 1 / df +
           deviations * sqrt(get_level_variance(projection) + 2 / df);
}

// Returns the standard deviation of one evaluation of `output`, pooled over the stages of `model`.
// The values are scaled by their maximum, so that no square overflows.
static double compute_pooled_sd(StageStates completed, const StageModel *model, size_t output) {
    double max_sd = 0, square_sum = 0, evaluation_count = 0;
    FOR_EACH_STAGE_STATE (state, completed)
        max_sd = fmax(max_sd, state->tuning_result.outputs[output].sd);
    FOR_EACH_STAGE_STATE (state, completed) {
        if (state->stage->model != model)
            continue;
        double scaled_sd = state->tuning_result.outputs[output].sd / max_sd;
        double count = (double)stage_count_evaluations(state->stage);
        square_sum += count * scaled_sd * scaled_sd;
        evaluation_count += count;
    }
    return max_sd * sqrt(square_sum / evaluation_count);
}

// What one stage measured of one targeted value.
typedef struct {
    double sd_ratio; // a unit's standard deviation over the half-width; infinite if it is unknown
    double df;       // of its square
    bool is_skewed;
} Measurement;

static Measurement measure_mean(const StageState *state, size_t output, double half_width,
                                double pooled_sd) {
    const Estimate *estimate = &state->tuning_result.outputs[output];
    const VarianceBounds *bounds = &state->tuning_result.variance_bounds[output];
    if (bounds->unit_sd == 0)
        return (Measurement){0, 1, false};
    double unadjusted_sd = estimate->mcse * sqrt((double)state->stage->config.units);
    // A stage whose evaluations vary less than the pooled ones has missed the output's tail. With
    // weights, `sd` is not that of the evaluations.
    double tail_factor = state->stage->config.weighting ? 1 : fmax(1, pooled_sd / estimate->sd);
    return (Measurement){.sd_ratio = bounds->unit_sd * tail_factor / half_width,
                         .df = fmax(bounds->variance_df, 1),
                         .is_skewed = bounds->unit_sd > 1.01 * unadjusted_sd};
}

static bool is_smooth(const StageModel *model) {
    bool is_smooth = true;
    for (size_t output = 0; output < model->info->output_count; output++)
        is_smooth &= model->info->smoothness[output] == SMOOTHNESS_SMOOTH;
    return is_smooth;
}

static double choose_prior_rate(Contender contender, const StageState *state, size_t output) {
    double ratio = state->tuning_result.outputs[output].variance_ratio;
    if (state->stage->config.weighting || !(ratio > 0))
        return contender.prior_rate > 0 ? fmin(contender.prior_rate, MAX_RATE) : DEFAULT_PRIOR_RATE;
    double rate = 1 - RATE_PERSISTENCE * log(ratio) / log((double)state->stage->net_size);
    return CLAMP(rate, MIN_RATE, MAX_RATE);
}

// Adds the `measurement` of `state` to `projection`. One with no interval discards the earlier
// ones.
static Projection add_measurement(Projection projection, const StageState *state,
                                  Measurement measurement, double prior_rate) {
    const Stage *stage = state->stage;
    if (!isfinite(measurement.sd_ratio))
        return (Projection){state, .candidate = stage->candidate, .net_size = stage->net_size};
    double level =
        measurement.sd_ratio > 0 ? 2 * log(measurement.sd_ratio) + 1 / measurement.df : EXACT_LEVEL;
    if (!projection.is_known)
        projection =
            (Projection){.is_known = true,
                         .candidate = stage->candidate,
                         .net_size = stage->net_size,
                         .rate_decay = is_smooth(stage->model->plain) ? 0 : ROUGH_RATE_DECAY,
                         .means = {[STATE_TREND] = level, [STATE_RATE] = prior_rate},
                         .covariances = {[STATE_TREND][STATE_TREND] = PRIOR_TREND_VARIANCE,
                                         [STATE_RATE][STATE_RATE] = PRIOR_RATE_VARIANCE,
                                         [STATE_DEVIATION][STATE_DEVIATION] =
                                             get_deviation_variance(stage->candidate)}};
    projection.has_repeated_size = projection.latest && projection.net_size == stage->net_size;
    projection.latest = state;
    projection.df_factor = measurement.is_skewed ? SKEWED_DF_FACTOR : 1;
    return observe_level(projection_extrapolate(projection, stage->net_size), level,
                         2 / (projection.df_factor * measurement.df));
}

static Projection project_mean(const Plan *plan, StageStates completed, Contender contender,
                               size_t output) {
    double half_width = projection_get_half_width(plan, completed, output);
    double pooled_sd = compute_pooled_sd(completed, contender.model, output);
    Projection projection = {};
    FOR_EACH_STAGE_STATE (state, completed)
        if (contender_has_stage(contender, state->stage))
            projection = add_measurement(projection, state,
                                         measure_mean(state, output, half_width, pooled_sd),
                                         choose_prior_rate(contender, state, output));
    return projection;
}

static double get_difficulty(Projection projection) {
    return projection.is_known ? projection_bound_level(&projection, INFINITY) : INFINITY;
}

Projection projection_compute(const Plan *plan, StageStates completed, Contender contender,
                              size_t *output) {
    const StageState *latest = nullptr;
    FOR_EACH_STAGE_STATE (state, completed)
        if (contender_has_stage(contender, state->stage))
            latest = state;
    Projection worst = {};
    for (size_t i = 0; latest && i < latest->tuning_result.output_count; i++) {
        if (!plan->model->is_targeted[i])
            continue;
        Projection projection = project_mean(plan, completed, contender, i);
        if (worst.latest && get_difficulty(projection) <= get_difficulty(worst))
            continue;
        worst = projection;
        if (output)
            *output = i;
    }
    return worst;
}
