// Adjusts the t interval for rare events, two-valued units, heavy tails, skewness and rounding. The
// thresholds are calibrated on tests/statistics: run its full tables after any change.
#include "stats/intervals/adjustments.h"

#include "stats/intervals/classical.h"
#include "stats/intervals/histogram.h"
#include "stats/intervals/tails.h"

// Tails are heavy if the kurtosis is high and the effective sample size, count / kurtosis, is low.
// The threshold on that size depends on the tail's shape parameter.
constexpr int HIGH_KURTOSIS = 20;
constexpr int MIN_EFFECTIVE_SIZE = 5;
constexpr int MIN_EFFECTIVE_SIZE_WITHOUT_MEAN = 12;
constexpr int MIN_EFFECTIVE_SIZE_WITHOUT_VARIANCE = 200;
constexpr int MIN_EFFECTIVE_SIZE_LINEAR = 30;
constexpr double SHAPE_WITHOUT_MEAN = 0.7;
constexpr double SHAPE_WITHOUT_VARIANCE = 0.55;
// The search measures a shape over many decades, so its threshold is closer to the true 1.
constexpr double SEARCHED_SHAPE_WITHOUT_MEAN = 0.85;

// Nets whose variance includes a jump have an sd above this fraction of jump size / points.
constexpr double MIN_OBSERVED_SD_FRACTION = 1. / 3;

// At this asymmetry, the extremes of one tail account for at least two thirds of the nets' sd.
constexpr double MIN_TAIL_ASYMMETRY = 0.3;
constexpr double MIN_REPORTED_WIDENING = 3; // of one side of an interval, by the search
constexpr double CLUSTER_TOLERANCE = 0.05;
constexpr double MAX_CLUSTER_OUTLIER_FRACTION = 0.3; // of the variance, from one net
constexpr int MIN_SKEWNESS = 1;                      // of the units
constexpr double NEGLIGIBLE_SKEW = 0.1;              // the skewness of their mean

enum {
    MIN_CLUSTERED_NETS = 8,
    MAX_CLUSTERED_NETS = 64,
    MIN_RARE_COUNT = 5, // fewer non-zero evaluations give no estimate of their magnitude
};

// If the values take only their minimum and maximum, returns the fraction at the maximum; otherwise
// NaN. The mean of (x - low)(high - x) is zero exactly in that case; `tolerance` is its allowed
// value, relative to the squared range.
static double get_two_point_fraction(const SampleStatistics *values, double rounding_error,
                                     double tolerance) {
    double width = values->high - values->low, count = values->count;
    double fraction = (values->mean - values->low) / width, sd = values->sd / width;
    double interior_mass = fraction * (1 - fraction) - sd * sd * (count - 1) / count,
           relative_rounding = rounding_error / width;
    bool has_two_values =
        isfinite(width) && relative_rounding < 1e-3 &&
        interior_mass <= tolerance + 1e-9 * fraction * (1 - fraction) + 1e-12 + relative_rounding;
    return has_two_values && count > 2 ? fraction : NAN;
}

// Returns whether all non-zero evaluations of a rare event have the same known value, as for an
// indicator. A single non-zero evaluation qualifies only if it is 1.
static bool is_indicator(const SeriesStatistics *statistics) {
    double size = statistics->units.mean * statistics->evaluations / statistics->nonzero_count;
    double largest = size > 0 ? statistics->range.high : statistics->range.low;
    return fabs(size / (statistics->nonzero_count > 1 ? largest : 1) - 1) < 1e-6;
}

// Returns a half-width that allows for one additional value, which would move the mean by
// `deviation`, and for the skewness of such values. For equal values it approximates the exact
// Poisson limit.
static double get_extended_half_width(double mcse, double deviation, double t, double z) {
    return t * hypot(mcse, deviation) + deviation * (2 + z * z) / 3;
}

static Interval widen_for_extremes(const SeriesStatistics *statistics, Interval extremes,
                                   double count, double confidence) {
    double mean = statistics->units.mean, mcse = series_get_mcse(statistics);
    double t = t_multiplier(confidence, statistics->df), z = t_multiplier(confidence, INFINITY);
    return (Interval){mean - get_extended_half_width(mcse, (mean - extremes.low) / count, t, z),
                      mean + get_extended_half_width(mcse, (extremes.high - mean) / count, t, z)};
}

static void adjust_for_rare_event(const SeriesStatistics *statistics, double confidence,
                                  AdjustedInterval *adjusted) {
    bool indicator = is_indicator(statistics);
    if (indicator && statistics->accumulator->config->unit == UNIT_SAMPLE)
        return; // the binomial interval is exact
    if (statistics->nonzero_count < MIN_RARE_COUNT && !indicator) {
        adjusted->interval = NO_INTERVAL;
        return;
    }
    Interval widened =
        widen_for_extremes(statistics, statistics->range, statistics->evaluations, confidence);
    adjusted->interval = interval_hull(adjusted->interval, widened);
    if (statistics->units.low >= 0) // all units have one sign, so the interval has that sign
        adjusted->interval.low = fmax(adjusted->interval.low, 0);
    if (statistics->units.high <= 0)
        adjusted->interval.high = fmin(adjusted->interval.high, 0);
}

static void adjust_for_two_values(const SeriesStatistics *statistics, double fraction,
                                  double confidence, AdjustedInterval *adjusted) {
    const SampleStatistics *units = &statistics->units;
    double high_count = fmin(fmax(round(fraction * units->count), 1), units->count - 1);
    Interval probability = binomial_interval(high_count, units->count, confidence);
    double width = units->high - units->low;
    Interval exact = {units->low + width * probability.low, units->low + width * probability.high};
    // A mean of several evaluations may have a third, unobserved value.
    bool sample = statistics->accumulator->config->unit == UNIT_SAMPLE;
    adjusted->interval = sample ? exact : interval_hull(exact, adjusted->interval);
    if (!statistics->accumulator->config->linear_scramble)
        adjusted->tails = TAILS_LIGHT; // the binomial interval accounts for the tail
    adjusted->minority_count = fmin(high_count, units->count - high_count);
}

static TailClass classify_evaluation_tails(const SeriesStatistics *statistics,
                                           double *effective_sample_size, double *shape) {
    const Accumulator *accumulator = statistics->accumulator;
    double count = statistics->evaluations;
    double kurtosis = tails_sum_fourth_powers(accumulator, statistics->series,
                                              statistics->units.mean, statistics->sd) /
                      count;
    *effective_sample_size = count / kurtosis;
    if (!(kurtosis > HIGH_KURTOSIS && *effective_sample_size < MIN_EFFECTIVE_SIZE_WITHOUT_VARIANCE))
        return TAILS_LIGHT;
    *shape = tails_estimate_shape(accumulator, statistics->series);
    double members =
        (double)estimator_count_unit_members(accumulator->config); // both members may be extreme
    const TailFinding *searched = statistics->finding.tails;
    bool has_mean =
        statistics->finding.is_complete &&
        fmax(searched[TAIL_LOWER].shape, searched[TAIL_UPPER].shape) < SHAPE_WITHOUT_VARIANCE;
    if (*shape > SHAPE_WITHOUT_MEAN && !has_mean &&
        *effective_sample_size < MIN_EFFECTIVE_SIZE_WITHOUT_MEAN * members)
        return TAILS_WITHOUT_MEAN;
    return *shape > SHAPE_WITHOUT_VARIANCE || *effective_sample_size < MIN_EFFECTIVE_SIZE
               ? TAILS_HEAVY_EVALUATIONS
               : TAILS_LIGHT;
}

static TailClass classify_unit_tails(const SeriesStatistics *statistics,
                                     double *effective_sample_size) {
    const EstimatorConfig *config = statistics->accumulator->config;
    const SampleStatistics *units = &statistics->units;
    *effective_sample_size = units->count / units->kurtosis;
    if (units->kurtosis > HIGH_KURTOSIS && *effective_sample_size < MIN_EFFECTIVE_SIZE)
        return TAILS_HEAVY_UNITS;
    if (!config->linear_scramble)
        return TAILS_LIGHT;
    // The smoother f is, the more of a linear scramble's variance comes from rare scrambles.
    double max_z_score = sample_get_max_z_score(units);
    bool has_outlier =
        outlier_probability(max_z_score * max_z_score / (units->count - 1), units->count) < 0.01;
    bool is_very_smooth = units->sd * (double)config->points < statistics->sd;
    return *effective_sample_size < MIN_EFFECTIVE_SIZE_LINEAR && (has_outlier || is_very_smooth)
               ? TAILS_HEAVY_UNITS
               : TAILS_LIGHT;
}

static void adjust_for_heavy_tails(const SeriesStatistics *statistics, double confidence,
                                   AdjustedInterval *adjusted) {
    const SampleStatistics *units = &statistics->units;
    double shape = 0;
    adjusted->tails =
        classify_evaluation_tails(statistics, &adjusted->effective_sample_size, &shape);
    // For a power-law tail, the mean beyond a threshold is 1 / (1 - shape) times the threshold.
    double growth = 1 / (1 - fmin(fmax(shape, 0), SHAPE_WITHOUT_MEAN));
    if (adjusted->tails == TAILS_LIGHT)
        adjusted->tails = classify_unit_tails(statistics, &adjusted->effective_sample_size);
    if (adjusted->tails == TAILS_WITHOUT_MEAN)
        adjusted->interval = NO_INTERVAL;
    else if (adjusted->tails == TAILS_HEAVY_EVALUATIONS)
        adjusted->interval = widen_for_extremes(statistics, statistics->range,
                                                statistics->evaluations / growth, confidence);
    else if (adjusted->tails == TAILS_HEAVY_UNITS)
        adjusted->interval = widen_for_extremes(statistics, (Interval){units->low, units->high},
                                                units->count, confidence);
}

// If one extreme point dominates a net's variance, as for exp(z), the nets are skewed. A few nets
// cannot estimate that skewness, so it is inferred from the tail of the evaluations.
static double estimate_skewness_from_extremes(const SeriesStatistics *statistics) {
    const Accumulator *accumulator = statistics->accumulator;
    Interval extreme_sds = tails_get_net_extreme_sds(accumulator, statistics->series);
    double net_sum_sd = statistics->units.sd * (double)accumulator->config->points;
    double tail_asymmetry = pow(fmin(extreme_sds.high / net_sum_sd, 1), 3) -
                            pow(fmin(extreme_sds.low / net_sum_sd, 1), 3);
    if (!(fabs(tail_asymmetry) > MIN_TAIL_ASYMMETRY))
        return 0;
    double shape =
        fmin(fmax(tails_estimate_shape(accumulator, statistics->series), 0), SHAPE_WITHOUT_MEAN);
    return 2 * tail_asymmetry / pow(1 - shape, 2); // 2 for an exponential tail
}

// Sample skewness is biased toward zero, most of all in samples whose interval misses, so it is
// doubled.
static double estimate_skewness_from_units(const SampleStatistics *units) {
    bool is_significant =
        fabs(units->skewness) > fmax(MIN_SKEWNESS, NEGLIGIBLE_SKEW * sqrt(units->count));
    return is_significant ? 2 * units->skewness : 0;
}

// Applies Johnson's skewness correction, only to the end on the side of the longer tail.
static void adjust_for_skewness(const SeriesStatistics *statistics, double t,
                                AdjustedInterval *adjusted) {
    double skewness = statistics->accumulator->config->unit == UNIT_NET
                          ? estimate_skewness_from_extremes(statistics)
                          : 0;
    if (skewness == 0 && adjusted->tails == TAILS_LIGHT && !adjusted->is_rare)
        skewness = estimate_skewness_from_units(&statistics->units);
    double correction = skewness * (2 * t * t + 1) / 6 / sqrt(statistics->units.count);
    *(correction > 0 ? &adjusted->interval.high : &adjusted->interval.low) +=
        correction * series_get_mcse(statistics);
}

// Where the search cannot see a jump, because a simulator or a substituted value makes it, a gap in
// the histogram is the only evidence of one that the nets' variance omits.
static void adjust_for_histogram_gap(const SeriesStatistics *statistics, double confidence,
                                     AdjustedInterval *adjusted) {
    const EstimatorConfig *config = statistics->accumulator->config;
    if (config->unit != UNIT_NET || statistics->regularity < REGULARITY_JUMPS ||
        (statistics->finding.is_complete && !statistics->substituted) ||
        statistics->series >= estimator_count_reported_outputs(config) || config->weighting)
        return;
    g_autoptr(Arena) arena = arena_new();
    Histogram histogram = histogram_compute(statistics->accumulator, statistics->series,
                                            statistics->units.mean, statistics->sd, arena);
    double gap = histogram_find_widest_gap(&histogram), points = (double)config->points;
    double probability = binomial_interval(0, statistics->units.count, confidence).high / points;
    if (gap * MIN_OBSERVED_SD_FRACTION > statistics->units.sd * points &&
        interval_add_error(&adjusted->interval, gap * probability))
        adjusted->unobserved_jump = gap;
}

// On each side, the run lacks the unsampled mass altogether. The rest of the tail is in its MCSE
// only as far as it was sampled, so the searched standard error of that part is a floor.
void interval_apply_finding(AdjustedInterval *adjusted, const SeriesFinding *finding,
                            double estimate, double mcse, double df, double confidence) {
    if (!finding->search || !interval_is_defined(adjusted->interval))
        return;
    if (interval_add_error(&adjusted->interval, finding->jump_error))
        adjusted->unobserved_jump = finding->jump_size;
    double half_width = t_multiplier(confidence, df) * mcse, z = t_multiplier(confidence, INFINITY);
    double *ends[] = {&adjusted->interval.low, &adjusted->interval.high}, largest_reach = 0;
    for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++) {
        const TailFinding *tail = &finding->tails[side];
        double sign = tail_side_get_sign(side), previous_reach = sign * (*ends[side] - estimate);
        double reach = tail->mass_bound + fmax(half_width, z * tail->mcse);
        if (!(reach > (1 + NEGLIGIBLE_ERROR) * half_width))
            continue;
        if (tail->shape > SEARCHED_SHAPE_WITHOUT_MEAN)
            adjusted->tails = TAILS_UNBOUNDED;
        *ends[side] = estimate + sign * fmax(reach, previous_reach);
        adjusted->has_missed_region |=
            reach > MIN_REPORTED_WIDENING * fmax(previous_reach, 2 * mcse);
        adjusted->missed_side = reach > largest_reach ? side : adjusted->missed_side;
        largest_reach = fmax(largest_reach, reach);
    }
    if (adjusted->tails == TAILS_UNBOUNDED)
        adjusted->interval = NO_INTERVAL;
}

// Returns the fraction of units at the higher of their two values, or NaN if they take more. A jump
// in a smooth function produces two tight clusters of nets, which count as two values.
static double detect_two_values(const SeriesStatistics *statistics, TailClass tails) {
    double count = statistics->units.count;
    if (statistics->has_fitted_controls || tails == TAILS_WITHOUT_MEAN)
        return NAN;
    // One outlier and a tight remainder are a heavy tail, unless the output can jump.
    double outlier_fraction = pow(sample_get_max_z_score(&statistics->units), 2) / count;
    bool may_cluster =
        statistics->accumulator->config->unit == UNIT_NET &&
        (statistics->regularity == REGULARITY_JUMPS
             ? tails != TAILS_HEAVY_EVALUATIONS
             : tails == TAILS_LIGHT && outlier_fraction < MAX_CLUSTER_OUTLIER_FRACTION) &&
        count >= MIN_CLUSTERED_NETS && count <= MAX_CLUSTERED_NETS;
    return get_two_point_fraction(&statistics->units, statistics->rounding_error,
                                  may_cluster ? CLUSTER_TOLERANCE : 0);
}

// Units that would be equal in exact arithmetic still differ by rounding.
static bool has_zero_sample_variance(const SeriesStatistics *statistics) {
    double width = statistics->units.high - statistics->units.low;
    return width == 0 ||
           (width <= 2 * statistics->rounding_error && series_may_have_unsampled_kink(statistics));
}

AdjustedInterval interval_compute_adjusted(const SeriesStatistics *statistics, double confidence) {
    const SampleStatistics *units = &statistics->units;
    if (statistics->exact) {
        double rounding = units->low == units->high ? 0 : statistics->rounding_error;
        return (AdjustedInterval){.interval = interval_from_half_width(units->mean, rounding)};
    }
    AdjustedInterval adjusted = {
        .interval = NO_INTERVAL,
        .has_zero_variance = has_zero_sample_variance(statistics),
        .is_rare = statistics->nonzero_count < RARE_EVENT_COUNT &&
                   10 * statistics->nonzero_count <= statistics->evaluations,
    };
    if (adjusted.has_zero_variance)
        return adjusted;

    double t = t_multiplier(confidence, statistics->df),
           half_width = t * series_get_mcse(statistics);
    adjusted.interval = interval_from_half_width(units->mean, half_width);
    if (!adjusted.is_rare)
        adjust_for_heavy_tails(statistics, confidence, &adjusted);
    double fraction = detect_two_values(statistics, adjusted.tails);
    if (!isnan(fraction))
        adjust_for_two_values(statistics, fraction, confidence, &adjusted);
    else if (!statistics->has_fitted_controls)
        adjust_for_skewness(statistics, fmin(t, 3), &adjusted);
    adjust_for_histogram_gap(statistics, confidence, &adjusted);
    if (adjusted.is_rare)
        adjust_for_rare_event(statistics, confidence, &adjusted);
    interval_apply_finding(&adjusted, &statistics->finding, units->mean,
                           fmax(series_get_mcse(statistics), statistics->rounding_error / t),
                           statistics->df, confidence);

    adjusted.precision_limited = half_width < statistics->rounding_error &&
                                 interval_is_defined(adjusted.interval) &&
                                 adjusted.unobserved_jump == 0 && !adjusted.has_missed_region;
    if (adjusted.precision_limited)
        adjusted.interval = interval_hull(
            adjusted.interval, interval_from_half_width(units->mean, statistics->rounding_error));
    return adjusted;
}
