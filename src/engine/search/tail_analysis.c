// Splits a tail into the part that a run has certainly not sampled and the part that it samples a
// few times, and sums each over the runs of subset simulation without counting a region twice.
#include "engine/search/tail_analysis.h"

#include <math.h>
#include <stdlib.h>

#include "ir/scalar.h"

// One value with an excess e raises a run's MCSE to about e / size. So a run has no value whose
// excess is near size * MCSE.
constexpr double UNSAMPLED_EXCESS_FRACTION = 0.75;
// Of the range between the deciles, which makes 1.5 standard deviations of a normal.
constexpr double CONTINUOUS_EXCESS_FRACTION = 0.6;
// A level is fine enough to measure a tail if its probability is at most this multiple of the
// tail's.
constexpr double MAX_LEVEL_RATIO = 2 * CHAIN_LENGTH;
// At least this many distinct points lie in a tail, so that one accidental hit cannot define it.
constexpr double MIN_TAIL_POINTS = 8;
// An upper bound is this many standard errors above an estimate, on the logarithmic scale. It is
// large because chains in many dimensions mix more slowly than their nominal variance assumes.
constexpr double BOUND_Z = 3.5;
// The limit on that factor rises from the first of these to the second as a mass reaches a few
// MCSEs. A smaller mass needs no more, because the interval's own width then absorbs an error in
// it.
constexpr double MIN_FACTOR_LIMIT = 2;
constexpr double MAX_FACTOR_LIMIT = 50;
constexpr double FULL_FACTOR_MCSES = 5;
// A run with a smaller effective number of points in a tail probably hit it by accident.
constexpr double MIN_EFFECTIVE_POINTS = 12;

// An unbiased estimate with a lognormal error has its median below the true value.
double get_bound_factor(double log_variance) {
    return operation_evaluate(
        OP_EXP, (double[MAX_OPERANDS]){log_variance / 2 + BOUND_Z * sqrt(log_variance)});
}

static double get_tail_probability(RunScale scale) {
    return fmin(scale.tail_count / scale.size, 0.25);
}

static double get_unsampled_excess(RunScale scale, double mcse) {
    return scale.is_reweighted ? 0 : UNSAMPLED_EXCESS_FRACTION * scale.size * mcse;
}

// The median of a series, and the range between its deciles.
typedef struct {
    double median, spread;
} Bulk;

// Reorders `values`.
static Bulk measure_bulk(WeightedValue *values, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i].weight;
    double median = find_upper_quantile(values, count, 0.5 * total);
    double high = find_upper_quantile(values, count, 0.1 * total);
    return (Bulk){median, high - find_upper_quantile(values, count, 0.9 * total)};
}

// Returns the excess over `start` up to which a tail only continues `bulk`. Nets integrate such a
// tail together with the bulk, far more accurately than its rarity suggests. They evidently do so
// up to `start` if their whole error is below the effect of one value there.
static double get_continuous_excess(Bulk bulk, double start, RunScale scale, double mcse) {
    double height = start - bulk.median;
    if (!scale.has_nets || !isfinite(height))
        return 0;
    return fmax(CONTINUOUS_EXCESS_FRACTION * bulk.spread, scale.size * mcse < height ? height : 0);
}

// Returns the first level of `run` that is fine enough, or its level count if there is none.
static size_t find_fine_level(const SubsetRun *run, RunScale scale) {
    size_t level = 0;
    while (level < run->level_count &&
           run->levels[level].probability > MAX_LEVEL_RATIO * get_tail_probability(scale))
        level++;
    return level;
}

// Returns where the tail of `values` starts, and reorders them.
static double find_tail_start(WeightedValue *values, size_t count, RunScale scale) {
    double probability = get_tail_probability(scale);
    for (size_t i = 0; i < count; i++)
        values[i].weight = MIN(values[i].weight, probability / MIN_TAIL_POINTS);
    return find_upper_quantile(values, count, probability * (1 - 1e-9));
}

typedef struct {
    const SearchSample *sample;
    const SubsetRun *runs;
    size_t run_count, series;
    double sign;
    RunScale scale;
} TailProblem;

static double get_value(const TailProblem *problem, PointIndex point) {
    return problem->sign * search_sample_get_columns(problem->sample, point)[problem->series];
}

static const WeightedPoint *get_run_points(const SubsetRun *run) {
    return (const WeightedPoint *)run->points->data;
}

// Every run errs low, so the tail starts at the greatest of their estimates. Also writes `bulk`.
static double find_common_start(const TailProblem *problem, Bulk *bulk) {
    const SeriesQuery *query = &problem->sample->series[problem->series];
    size_t capacity = problem->sample->base_count, count = 0;
    for (size_t k = 0; k < problem->run_count; k++)
        capacity = MAX(capacity, problem->runs[k].points->len);
    g_autofree WeightedValue *values = g_new(WeightedValue, capacity);
    for (PointIndex i = 0; i < problem->sample->base_count; i++)
        if (!isnan(get_value(problem, i)))
            values[count++] =
                (WeightedValue){get_value(problem, i), 1 / (double)problem->sample->base_count};
    *bulk = measure_bulk(values, count);
    if (problem->scale.is_reweighted)
        return problem->sign > 0 ? query->unweighted_range.high : -query->unweighted_range.low;
    double start = find_tail_start(values, count, problem->scale);
    for (const SubsetRun *run = problem->runs; run < problem->runs + problem->run_count; run++) {
        size_t level = MIN(find_fine_level(run, problem->scale), run->level_count - 1);
        count = 0;
        for (size_t i = run->levels[level].first_point; i < run->points->len; i++) {
            WeightedPoint point = get_run_points(run)[i];
            if (get_value(problem, point.point) > start)
                values[count++] = (WeightedValue){get_value(problem, point.point), point.weight};
        }
        start = fmax(start, find_tail_start(values, count, problem->scale));
    }
    // A run may also err high, but the tail cannot start beyond every value of the judged run.
    Interval range = query->range;
    return range.low == 0 && range.high == 0
               ? start
               : fmin(start, fmax(problem->sign * range.low, problem->sign * range.high));
}

// The points of one run in one part of a tail.
typedef struct {
    size_t run, first, end; // in the list of candidates
    double priority;
} RunShare;

static int compare_shares(const void *a, const void *b) {
    const RunShare *x = a, *y = b;
    if (x->priority != y->priority)
        return x->priority < y->priority ? 1 : -1;
    return (x->run > y->run) - (x->run < y->run);
}

// Appends the points of run `index` whose excess over `start` is in the range `excesses`.
static RunShare collect_points(const TailProblem *problem, size_t index, double start,
                               Interval excesses, GArray *candidates) {
    const SubsetRun *run = &problem->runs[index];
    RunShare share = {.run = index, .first = candidates->len};
    bool is_unsampled = isinf(excesses.high);
    for (size_t level = find_fine_level(run, problem->scale); level < run->level_count; level++) {
        for (size_t i = run->levels[level].first_point; i < subset_run_get_level_end(run, level);
             i++) {
            WeightedPoint point = get_run_points(run)[i];
            double excess = get_value(problem, point.point) - start;
            if (!(excess > excesses.low && excess <= excesses.high))
                continue;
            TailPoint item = {point.point,  (uint16_t)index, (uint16_t)level,
                              point.weight, excess,          run->levels[level].log_variance,
                              is_unsampled};
            g_array_append_val(candidates, item);
            share.priority += point.weight * excess;
        }
    }
    share.end = candidates->len;
    TailPoint *points = (TailPoint *)candidates->data;
    double concentration = 0, log_variance = 0; // the first is 1 / the effective number of points
    for (size_t i = share.first; i < share.end && share.priority > 0; i++) {
        double fraction = points[i].weight * points[i].excess / share.priority;
        concentration += fraction * fraction;
        log_variance += fraction * points[i].log_variance;
    }
    for (size_t i = share.first; i < share.end; i++)
        points[i].log_variance = log_variance + concentration;
    // A noisy sum is often high by chance, so it must be larger to precede a better one.
    double penalty = fmax(concentration * MIN_EFFECTIVE_POINTS, 1);
    share.priority /= (1 + log_variance) * penalty * penalty;
    return share;
}

// Returns whether `point` is in the fine levels of one of the runs of `shares`.
static bool is_claimed(const TailProblem *problem, PointIndex point, const RunShare *shares,
                       size_t count) {
    const double *columns = search_sample_get_columns(problem->sample, point);
    for (const RunShare *share = shares; share < shares + count; share++) {
        const SubsetRun *run = &problem->runs[share->run];
        if (goal_get_distance(run->goal, columns) <=
            run->levels[find_fine_level(run, problem->scale)].threshold)
            return true;
    }
    return false;
}

// Appends a weighted sample of the values whose excess over `start` is in the range `excesses`.
static void merge_runs(const TailProblem *problem, double start, Interval excesses,
                       GArray *points) {
    constexpr double NEGLIGIBLE_SHARE = 1e-3;
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(TailPoint));
    g_autofree RunShare *shares = g_new(RunShare, problem->run_count + 1);
    size_t count = 0;
    for (size_t k = 0; k < problem->run_count; k++) {
        shares[count] = collect_points(problem, k, start, excesses, candidates);
        count += shares[count].end > shares[count].first;
    }
    qsort(shares, count, sizeof *shares, compare_shares);
    for (size_t k = 0; k < count && shares[k].priority >= NEGLIGIBLE_SHARE * shares->priority;
         k++) {
        for (size_t i = shares[k].first; i < shares[k].end; i++) {
            const TailPoint *point = &g_array_index(candidates, TailPoint, i);
            if (!is_claimed(problem, point->point, shares, k))
                g_array_append_vals(points, point, 1);
        }
    }
}

// Sums the points of a tail. The squares are relative to the unsampled excess, so none overflows.
typedef struct {
    TailFinding finding;
    double unsampled_excess, squares, mass_beyond;
} TailSum;

// Up to the unsampled excess a value adds to the variance, and beyond it to the bound.
static void add_to_sum(TailSum *sum, double weight, double excess, double bound_factor) {
    double ratio = fmin(excess / sum->unsampled_excess, 1),
           beyond = weight * (excess - sum->unsampled_excess);
    sum->squares += weight * ratio * ratio;
    if (excess <= sum->unsampled_excess)
        return;
    sum->finding.probability += weight;
    sum->finding.mass += weight * excess;
    sum->finding.mass_bound += beyond * bound_factor;
    sum->mass_beyond += beyond;
}

static TailFinding finish_sum(TailSum sum, RunScale scale, double mcse) {
    double significance = fmin(sum.mass_beyond / (FULL_FACTOR_MCSES * mcse), 1);
    double limit = MIN_FACTOR_LIMIT + (MAX_FACTOR_LIMIT - MIN_FACTOR_LIMIT) * significance *
                                          significance * significance;
    sum.finding.mass_bound = fmin(sum.finding.mass_bound, limit * sum.mass_beyond);
    sum.finding.mcse = sum.unsampled_excess * sqrt(sum.squares / scale.size);
    return sum.finding;
}

Tail tail_analyze(const SearchSample *sample, const SubsetRun *runs, size_t run_count,
                  size_t series, TailSide side, RunScale scale, double mcse) {
    TailProblem problem = {sample, runs, run_count, series, tail_side_get_sign(side), scale};
    TailSum sum = {.unsampled_excess = get_unsampled_excess(scale, mcse)};
    Bulk bulk;
    Tail tail = {.start = find_common_start(&problem, &bulk)};
    double min_excess = get_continuous_excess(bulk, tail.start, scale, mcse);
    if (!isfinite(tail.start) || !isfinite(sum.unsampled_excess))
        return tail;
    GArray *points = g_array_new(false, false, sizeof(TailPoint));
    merge_runs(&problem, tail.start, (Interval){fmax(sum.unsampled_excess, min_excess), INFINITY},
               points);
    merge_runs(&problem, tail.start, (Interval){min_excess, sum.unsampled_excess}, points);
    tail.point_count = points->len;
    tail.points = (TailPoint *)g_array_free(points, false);
    double bound_factor = 1;
    for (const TailPoint *point = tail.points; point < tail.points + tail.point_count; point++) {
        if (point == tail.points || point->log_variance != point[-1].log_variance)
            bound_factor = get_bound_factor(point->log_variance);
        add_to_sum(&sum, point->weight, point->excess, bound_factor);
    }
    tail.finding = finish_sum(sum, scale, mcse);
    return tail;
}

// Returns the slope of log(mean excess) against -log(probability) between two levels.
static double compute_growth(const TailProblem *problem, double start, size_t first, size_t last) {
    const SubsetRun *run = problem->runs;
    double excesses[2] = {};
    for (size_t k = 0; k < 2; k++) {
        size_t level = k ? last : first;
        for (size_t i = run->levels[level].first_point; i < subset_run_get_level_end(run, level);
             i++) {
            WeightedPoint point = get_run_points(run)[i];
            excesses[k] += point.weight / run->levels[level].probability *
                           fmax(get_value(problem, point.point) - start, 0);
        }
    }
    double growth = log(excesses[1] / excesses[0]) /
                    log(run->levels[first].probability / run->levels[last].probability);
    return isfinite(growth) ? fmax(growth, 0) : 0;
}

double tail_estimate_shape(const Tail *tail, const SearchSample *sample, const SubsetRun *run,
                           size_t series, TailSide side, RunScale scale) {
    enum { MIN_LEVEL_SPAN = 4 };
    constexpr double MAX_SHAPE_PROBABILITY = 1e-7;
    TailProblem problem = {sample, run, 1, series, tail_side_get_sign(side), scale};
    size_t first = find_fine_level(run, scale) + 2, last = run->level_count - 2;
    if (run->goal->is_shallow || first + MIN_LEVEL_SPAN + 2 > run->level_count ||
        run->levels[last + 1].probability > MAX_SHAPE_PROBABILITY)
        return 0;
    while (first + MIN_LEVEL_SPAN < last && compute_growth(&problem, tail->start, first, last) == 0)
        first++; // the tail starts later
    // A bounded peak grows as a power law only at first.
    double shape = compute_growth(&problem, tail->start, first, last);
    return compute_growth(&problem, tail->start, (first + last) / 2, last) > shape / 3 ? shape : 0;
}

TailFinding tail_analyze_rows(const WeightedValue *rows, size_t count, TailSide side,
                              RunScale scale, double mcse, double bound_factor) {
    g_autofree WeightedValue *values = g_new(WeightedValue, count + 1);
    double sign = tail_side_get_sign(side);
    for (size_t i = 0; i < count; i++)
        values[i] = (WeightedValue){sign * rows[i].value, rows[i].weight};
    Bulk bulk = measure_bulk(values, count);
    double start = find_tail_start(values, count, scale);
    double min_excess = get_continuous_excess(bulk, start, scale, mcse);
    TailSum sum = {.unsampled_excess = get_unsampled_excess(scale, mcse)};
    for (size_t i = 0; i < count && isfinite(start) && isfinite(sum.unsampled_excess); i++)
        if (sign * rows[i].value > start + min_excess &&
            rows[i].weight <= get_tail_probability(scale) / MIN_TAIL_POINTS)
            add_to_sum(&sum, rows[i].weight, sign * rows[i].value - start, bound_factor);
    return finish_sum(sum, scale, mcse);
}
