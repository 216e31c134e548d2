// Computes Sobol' indices and their jackknife intervals from the pick-freeze sums.
#include "stats/intervals/sensitivity.h"

#include "stats/accumulators/pick_freeze.h"
#include "stats/intervals/classical.h"

constexpr double INDEX_ROUNDING_ERROR = 1e-14; // absolute

// Up to this many rows, an interval has the whole allowance for one more extreme group.
constexpr double SMALL_ROW_COUNT = 16;

typedef enum { INDEX_FIRST, INDEX_TOTAL, INDEX_SECOND } IndexKind;

// One index. For INDEX_SECOND, `set` is the union of `pair`.
typedef struct {
    IndexKind kind;
    size_t set;
    InputPair pair;
} IndexRequest;

// The mean and variance of an output, in the scaling of its sums.
typedef struct {
    double rows, mean, variance;
} OutputMoments;

// In both functions, the sums are those of `combined` minus those of `excluded`, which has the same
// scaling.
static OutputMoments compute_moments(const PickFreezeSums *combined,
                                     const PickFreezeSums *excluded) {
    double rows = combined->rows - excluded->rows;
    double mean = (combined->sums.powers[0] - excluded->sums.powers[0]) / (2 * rows);
    double squared_deviations =
        combined->sums.powers[1] - excluded->sums.powers[1] - 2 * rows * mean * mean;
    return (OutputMoments){rows, mean,
                           squared_deviations > 0 ? squared_deviations / (2 * rows) : NAN};
}

// A second-order index is the first-order index of a pair's union, less those of its two sets. Row
// by row, their sum is 0 unless the sets interact.
static double compute_index(const PickFreezeSums *combined, const PickFreezeSums *excluded,
                            IndexRequest request) {
    OutputMoments moments = compute_moments(combined, excluded);
    const size_t sets[] = {request.set, request.pair.first, request.pair.second};
    double differences[3] = {};
    for (size_t i = 0; i < (request.kind == INDEX_SECOND ? 3 : 1); i++)
        for (size_t k = 0; k < 3; k++)
            differences[k] +=
                (i == 0 ? 1 : -1) / moments.rows *
                (combined->differences[sets[i]][k] - excluded->differences[sets[i]][k]);
    return (request.kind == INDEX_TOTAL ? differences[2] / 2
                                        : differences[1] - moments.mean * differences[0]) /
           moments.variance;
}

// What the jackknife says about the error of an index.
typedef struct {
    double mcse, skewness;
    Interval influence; // the most by which one group lowers and raises the index; both at least 0
} JackknifeError;

// `values` are the indices with each of the `count` groups left out.
static JackknifeError compute_jackknife_error(const double *values, size_t count) {
    double mean = 0, squares = 0, cubes = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] - values[0];
    mean = values[0] + mean / (double)count;
    Interval extremes = {};
    for (size_t i = 0; i < count; i++) {
        double influence = mean - values[i];
        squares += influence * influence;
        cubes += influence * influence * influence;
        extremes = (Interval){fmax(extremes.low, -influence), fmax(extremes.high, influence)};
    }
    return (JackknifeError){sqrt(squares * (double)(count - 1) / (double)count),
                            squares > 0 ? cubes / (squares * sqrt(squares)) : 0, extremes};
}

// One output's groups, converted to a common scaling.
typedef struct {
    PickFreezeSums *combined, *empty, *group_sums[MAX_GROUPS];
    size_t count;
    double multiplier;          // NaN if the intervals are withheld
    double rounding_bias;       // the fraction of the variance that may be rounding error
    double unobserved_fraction; // a bound on the fraction of rows unlike all observed rows
} JackknifeGroups;

// Returns the distances from an index to the ends of its interval. An index is a ratio of means of
// products, so it is skewed and has heavy tails: with few rows, the runs that lack its large terms
// also underestimate its error. Each end is therefore the farther of Johnson's correction, with the
// sample skewness doubled, and an allowance for one more group as influential as any observed. That
// allowance falls with the rows as the skewness does.
static Interval compute_margins(JackknifeError error, double t, double rows) {
    double correction = 2 * error.skewness * (2 * pow(fmin(t, 3), 2) + 1) / 6 * error.mcse;
    double weight = fmin(1, sqrt(SMALL_ROW_COUNT / rows));
    double base = t * hypot(error.mcse, weight * fmax(error.influence.low, error.influence.high));
    return (Interval){MAX(t * error.mcse - correction, base + weight * error.influence.low),
                      MAX(t * error.mcse + correction, base + weight * error.influence.high)};
}

// Returns the index of `request`, and sets its `interval`.
static double estimate_index(const JackknifeGroups *groups, IndexRequest request,
                             Interval *interval) {
    *interval = NO_INTERVAL;
    if (groups->rounding_bias >= 1)
        return NAN;
    const PickFreezeSums *combined = groups->combined;
    double replicates[MAX_GROUPS] = {}, index = compute_index(combined, groups->empty, request);
    for (size_t i = 0; i < groups->count; i++)
        replicates[i] = compute_index(combined, groups->group_sums[i], request);
    JackknifeError error = compute_jackknife_error(replicates, groups->count);
    Interval margins = compute_margins(error, groups->multiplier, combined->rows);
    if (error.mcse < INDEX_ROUNDING_ERROR) { // equal groups do not imply zero error
        double width = combined->sums.high * combined->scaling.scale -
                       combined->sums.low * combined->scaling.scale;
        margins.low = margins.high = groups->multiplier * groups->unobserved_fraction * width *
                                     width / 2 / compute_moments(combined, groups->empty).variance;
    } else if (request.kind == INDEX_TOTAL) {
        // The error of a mean of squares is proportional to it, so its upper end is found on a
        // logarithmic scale, to second order.
        margins.high += margins.high * fmin(1, margins.high / index) / 2;
    }
    *interval = (Interval){index - margins.low, index + margins.high};
    interval_add_error(interval, groups->rounding_bias);
    return index;
}

static void estimate_all_indices(const EstimatorConfig *config, const JackknifeGroups *groups,
                                 Estimate *estimate, Arena *arena) {
    const size_t named_count = config->sensitivity_count - config->input_pair_count;
    SensitivityEstimate *rows = ARENA_NEW(arena, SensitivityEstimate, named_count);
    for (size_t i = 0; i < named_count; i++) {
        rows[i].input = arena_copy_string(arena, config->sensitivity_inputs[i]);
        rows[i].first =
            estimate_index(groups, (IndexRequest){INDEX_FIRST, .set = i}, &rows[i].first_interval);
        rows[i].total =
            estimate_index(groups, (IndexRequest){INDEX_TOTAL, .set = i}, &rows[i].total_interval);
    }
    InteractionEstimate *interactions =
        ARENA_NEW(arena, InteractionEstimate, config->input_pair_count);
    for (size_t i = 0; i < config->input_pair_count; i++) {
        InputPair pair = config->input_pairs[i];
        interactions[i].inputs[0] = rows[pair.first].input;
        interactions[i].inputs[1] = rows[pair.second].input;
        interactions[i].estimate = estimate_index(
            groups, (IndexRequest){INDEX_SECOND, named_count + i, pair}, &interactions[i].interval);
    }
    estimate->sensitivity = rows;
    estimate->sensitivity_count = named_count;
    estimate->interactions = interactions;
    estimate->interaction_count = config->input_pair_count;
}

void sensitivity_estimate_indices(const SeriesStatistics *raw, Estimate *estimate,
                                  DiagnosticList *diagnostics) {
    const Accumulator *accumulator = raw->accumulator;
    const EstimatorConfig *config = accumulator->config;
    const size_t input_count = config->sensitivity_count,
                 width = pick_freeze_get_width(input_count);
    if (input_count == 0)
        return;
    g_autofree double *storage = g_new0(double, (accumulator->pick_freeze.count + 2) * width);
    // Indices are fractions of the variance, so they are no more reliable than its estimate.
    AdjustedInterval adjusted = interval_compute_adjusted(raw, config->confidence);
    bool is_variance_reliable = !adjusted.is_rare && adjusted.tails <= TAILS_HEAVY_UNITS;
    double rounding_bias = pow(raw->rounding_error / raw->sd, 2);
    if (rounding_bias >= 1 && raw->sd > 0)
        diagnostics_add(diagnostics, "precision_limited", estimate->name,
                        "The output's standard deviation, %.2g, is within its rounding error, "
                        "%.2g, so it has no Sobol' indices. If the output is not constant, remove "
                        "large constants or cancelling terms from the model.",
                        raw->sd, raw->rounding_error);
    JackknifeGroups groups = {
        .rounding_bias = rounding_bias,
        .combined = (PickFreezeSums *)storage,
        .empty = (PickFreezeSums *)(storage + width),
        .count = accumulator->pick_freeze.count,
        .multiplier = is_variance_reliable
                          ? t_multiplier(config->confidence, accumulator->pick_freeze.count - 1.0)
                          : NAN,
        .unobserved_fraction = 2 / (double)accumulator->rows,
    };
    for (size_t i = 0; i < groups.count; i++)
        pick_freeze_merge_group(groups.combined, pick_freeze_get_group(accumulator, i, raw->output),
                                input_count);
    for (size_t i = 0; i < groups.count; i++) {
        groups.group_sums[i] = (PickFreezeSums *)(storage + (2 + i) * width);
        pick_freeze_combine(groups.group_sums[i], groups.combined->scaling,
                            pick_freeze_get_group(accumulator, i, raw->output), 1, input_count);
    }
    estimate_all_indices(config, &groups, estimate, diagnostics->arena);
}
