// The estimator is a telescoping sum with a coefficient on each level: the weighted multilevel
// estimator of Li and Ware (2024), with whole nets as its samples. If its terms have standard
// deviations s_k and costs c_k per net, the best allocation has nets in proportion to
// s_k / sqrt(c_k), and its cost times its variance is the square of E = sum of s_k sqrt(c_k)
// (Giles, 2008). Dynamic programming over the levels minimises E.
#include "engine/methods/multilevel/allocation.h"

#include <math.h>

#include "engine/methods/target.h"
#include "stats/intervals/classical.h"

// Among 16 nets, uncorrelated levels exceed this squared correlation with probability 0.002. Below
// it, a level could not even halve the cost.
constexpr double MIN_SQUARED_CORRELATION = 0.5;
constexpr double MARGIN_DEVIATIONS = 2.0; // of the log of the run's sample standard deviation

// The best estimator of one level's mean: the mean of `level` - `slope` * `coarse`, plus `slope`
// times the best estimator of `coarse`.
typedef struct {
    size_t coarse; // NO_LEVEL if the level is estimated alone
    double slope;
    const Stage *stage;
    NetMoments residual;
    double net_cost;
    double effort; // E
} LevelEstimator;

static LevelEstimator make_single_estimator(const Spec *spec, const StageState *state,
                                            size_t level) {
    NetMoments moments = measurement_get_moments(state, level, NO_LEVEL);
    double net_cost = (double)state->stage->net_size * levels_get_cost(spec, level);
    return (LevelEstimator){NO_LEVEL, 0,        state->stage,
                            moments,  net_cost, moments.sd * sqrt(net_cost)};
}

// Returns the estimator of `level` that uses `coarse`, whose own estimator has `coarse_effort`. Its
// effort is infinite if `coarse` cannot pay.
static LevelEstimator make_paired_estimator(const Spec *spec, const StageState *state, size_t level,
                                            size_t coarse, double coarse_effort) {
    NetMoments fine = measurement_get_moments(state, level, NO_LEVEL),
               control = measurement_get_moments(state, coarse, NO_LEVEL),
               residual = measurement_get_moments(state, level, coarse);
    double net_cost = (double)state->stage->net_size *
                      (levels_get_cost(spec, level) + levels_get_cost(spec, coarse));
    // The regression of the difference on the coarse level, with control.sd as the unit.
    double fine_sd = fine.sd / control.sd, difference_sd = residual.sd / control.sd;
    double covariance = CLAMP(((fine_sd - 1) * (fine_sd + 1) - difference_sd * difference_sd) / 2,
                              -difference_sd, difference_sd);
    double min_variance = (difference_sd - covariance) * (difference_sd + covariance);
    double regression_slope = 1 + covariance;
    // The slope minimises sqrt(variance) + |slope| * relative_effort, so it shrinks toward 0.
    double relative_effort = coarse_effort / control.sd / sqrt(net_cost);
    double sd = sqrt(min_variance / (1 - relative_effort * relative_effort));
    double slope_magnitude = fabs(regression_slope) - relative_effort * sd;
    if (!(relative_effort < 1 && slope_magnitude > 0 &&
          min_variance < (1 - MIN_SQUARED_CORRELATION) * fine_sd * fine_sd))
        return (LevelEstimator){.effort = INFINITY};
    double slope = copysign(slope_magnitude, regression_slope);
    // With a slope fitted on m units, the residual's variance on new units is this much larger.
    double unit_count = (double)state->stage->config.units;
    residual.sd = sd * control.sd * sqrt((unit_count - 1) / (unit_count - 3));
    residual.mean += (1 - slope) * control.mean;
    // The residual is the difference plus a multiple of the coarse level, and may be far smaller.
    residual.excess = fmin(residual.excess + fabs(1 - slope) * control.excess,
                           residual.excess * sd / difference_sd);
    residual.df = fmax(residual.df - 1, 1);
    residual.is_reliable &= control.is_reliable;
    return (LevelEstimator){
        coarse,   slope,    state->stage,
        residual, net_cost, residual.sd * sqrt(net_cost) + slope_magnitude * coarse_effort};
}

static void find_best_estimators(const Spec *spec, StageStates completed, bool allows_unreliable,
                                 LevelEstimator *estimators) {
    for (size_t level = 0; level < spec->levels.count; level++) {
        const StageState *state = measurement_find_stage(completed, level);
        estimators[level] = make_single_estimator(spec, state, level);
        for (size_t coarse = 0; coarse < level; coarse++) {
            LevelEstimator paired =
                make_paired_estimator(spec, state, level, coarse, estimators[coarse].effort);
            bool is_reliable =
                paired.residual.is_reliable && estimators[coarse].residual.is_reliable;
            if (paired.effort < estimators[level].effort && (is_reliable || allows_unreliable))
                estimators[level] = paired;
        }
    }
}

// Returns the terms of the estimator of `last_level`, without their sizes.
static LevelAllocation list_terms(const LevelEstimator *estimators, size_t last_level) {
    LevelAllocation allocation = {};
    for (size_t level = last_level; level != NO_LEVEL; level = estimators[level].coarse)
        allocation.term_count++;
    double coefficient = 1;
    TermAllocation *term = allocation.terms + allocation.term_count;
    for (size_t level = last_level; level != NO_LEVEL; level = estimators[level].coarse) {
        const LevelEstimator *estimator = &estimators[level];
        *--term = (TermAllocation){level, coefficient, estimator->stage, estimator->residual,
                                   .net_cost = estimator->net_cost};
        term->moments.mean *= coefficient;
        term->moments.sd *= fabs(coefficient);
        term->moments.excess *= fabs(coefficient);
        coefficient *= estimator->slope;
    }
    return allocation;
}

// The quantities that bound a run.
typedef struct {
    double confidence, half_width, cost, seconds;
} RunBounds;

// Gives each term its share of `cost` in the best allocation, but at least the minimum count of
// nets. Sets the run's cost, and returns its estimated seconds.
static double distribute_cost(LevelAllocation *allocation, double cost) {
    double effort = 0, weights[MAX_LEVEL_COUNT] = {}, weight_sum = 0, seconds = 0;
    for (size_t i = 0; i < allocation->term_count; i++)
        effort += allocation->terms[i].moments.sd * sqrt(allocation->terms[i].net_cost);
    // The half-width is about twice the standard error, so at the margin a term's excess counts as
    // a variance of that excess times the standard error.
    double mcse = effort / sqrt(cost);
    for (size_t i = 0; i < allocation->term_count; i++) {
        const TermAllocation *term = &allocation->terms[i];
        weights[i] =
            hypot(term->moments.sd, sqrt(term->moments.excess) * sqrt(mcse)) * sqrt(term->net_cost);
        weight_sum += weights[i];
    }
    allocation->cost = 0;
    for (size_t i = 0; i < allocation->term_count; i++) {
        TermAllocation *term = &allocation->terms[i];
        double share =
            weight_sum > 0 ? weights[i] / weight_sum : 1 / (double)allocation->term_count;
        term->net_count = fmax(floor(share * cost / term->net_cost), MIN_TERM_NET_COUNT);
        allocation->cost += term->net_count * term->net_cost;
        seconds += term->net_count * stage_estimate_seconds(term->pilot_stage) /
                   (double)term->pilot_stage->config.units;
    }
    return seconds;
}

// Returns an upper confidence bound on the half-width of the run's interval.
static double predict_half_width(const LevelAllocation *allocation, double confidence) {
    double max_sd = 0, excess = 0;
    for (size_t i = 0; i < allocation->term_count; i++) {
        max_sd = fmax(max_sd, allocation->terms[i].moments.sd);
        excess += allocation->terms[i].moments.excess / allocation->terms[i].net_count;
    }
    if (max_sd == 0)
        return excess;
    // Variances are relative to max_sd^2. Welch and Satterthwaite's sums give the degrees of
    // freedom of the run's variance, and of its ratio to the pilot's.
    double variance = 0, run_sum = 0, ratio_sum = 0;
    for (size_t i = 0; i < allocation->term_count; i++) {
        const TermAllocation *term = &allocation->terms[i];
        double pilot_df = term->moments.df;
        // An allocation that follows estimated variances favours those that were underestimated.
        double term_variance =
            pow(term->moments.sd / max_sd, 2) / term->net_count * exp(1 / pilot_df);
        // The pilot's degrees of freedom per net reflect the kurtosis, which the run shares.
        double run_df = pilot_df * term->net_count / (double)term->pilot_stage->config.units;
        variance += term_variance;
        run_sum += term_variance * term_variance / (term->net_count - 1);
        ratio_sum += term_variance * term_variance * (1 / pilot_df + 1 / run_df);
    }
    double margin = exp(MARGIN_DEVIATIONS * sqrt(ratio_sum / 2) / variance);
    double t = t_multiplier(confidence, variance * variance / run_sum);
    return margin * (t * max_sd * sqrt(variance) + excess);
}

// Returns the half-width that the target allows. It is negative, so that no run meets it, if the
// pilot has no interval for the first term.
static double get_target_half_width(const Spec *spec, const LevelAllocation *allocation) {
    double mean = 0, mcse = 0;
    for (size_t i = 0; i < allocation->term_count; i++) {
        const TermAllocation *term = &allocation->terms[i];
        if (!term->moments.is_reliable && i == 0)
            return -1;
        mean += term->moments.mean;
        mcse = hypot(mcse, term->moments.sd / sqrt((double)term->pilot_stage->config.units));
    }
    return target_get_half_width(&spec->target, fmax(fabs(mean) - 2 * mcse, 0));
}

// Sizes the terms by bisection on the logarithm of the cost. Cost and time increase with it, and
// the half-width decreases.
static void size_terms(LevelAllocation *allocation, RunBounds bounds) {
    enum { BISECTION_COUNT = 24 };
    double low = log(allocation->terms[0].net_cost), high = log(2 * bounds.cost);
    bool meets_target = false;
    for (int step = 0; step < BISECTION_COUNT; step++) {
        double middle = (low + high) / 2;
        double seconds = distribute_cost(allocation, exp(middle));
        bool is_affordable = allocation->cost <= bounds.cost && seconds <= bounds.seconds;
        if (is_affordable &&
            predict_half_width(allocation, bounds.confidence) > bounds.half_width) {
            low = middle;
        } else {
            high = middle;
            meets_target = is_affordable;
        }
    }
    distribute_cost(allocation, exp(meets_target ? high : low));
    allocation->half_width = predict_half_width(allocation, bounds.confidence);
    allocation->meets_target = meets_target;
}

static bool is_better(const LevelAllocation *a, const LevelAllocation *b) {
    if (a->meets_target != b->meets_target)
        return a->meets_target;
    return a->meets_target ? a->cost < b->cost : a->half_width < b->half_width;
}

LevelAllocation allocation_compute(const Plan *plan, StageStates completed,
                                   bool allows_unreliable) {
    const Spec *spec = plan->spec;
    size_t last_level = spec->levels.count - 1;
    LevelEstimator estimators[MAX_LEVEL_COUNT];
    find_best_estimators(spec, completed, allows_unreliable, estimators);
    LevelAllocation best = list_terms(estimators, last_level);
    RunBounds bounds = {.confidence = spec->confidence,
                        .half_width = get_target_half_width(spec, &best),
                        .cost = (double)spec->budget - measurement_get_total_cost(spec, completed),
                        .seconds = (double)plan_get_max_seconds(plan) / 2};
    size_terms(&best, bounds);
    // Every term has a minimum size, so the last level alone may be cheaper for a wide target.
    estimators[last_level] =
        make_single_estimator(spec, measurement_find_stage(completed, last_level), last_level);
    LevelAllocation single = list_terms(estimators, last_level);
    size_terms(&single, bounds);
    return single.terms[0].moments.is_reliable && is_better(&single, &best) ? single : best;
}
