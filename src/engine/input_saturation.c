// Compares a model with its perturbed copy on two sets of points. The first is uniform. In the
// second, one coordinate is log-uniform in a tail, and the points are weighted accordingly, so that
// a saturation probability as small as 1e-12 is found.
#include "engine/input_saturation.h"

#include <float.h>
#include <math.h>

#include "ir/evaluate.h"
#include "kernels/kernels.h"
#include "language/model_extension.h"
#include "stats/accumulators/hash.h"

enum {
    MIN_POINT_COUNT = 128, // in each set, unless the time limit allows fewer
    EVALUATIONS_PER_POINT = 64,
    MAX_CANDIDATE_CAUSES = 8,
    FAILURE_SEED_COUNT = 8, // each seed moves an input inward with probability 1/2
    MIN_TAIL_EXPONENT = 4,  // the tails range from 2^-4 to 2^-40
    MAX_TAIL_EXPONENT = 40,
};

constexpr double MAX_NANOSECONDS = 5e7;
constexpr double MAX_TRACED_NANOSECONDS = 2e4; // the reference evaluator is far slower than this
constexpr double MAX_BIAS_PER_HALF_WIDTH = 0.25;

typedef struct {
    const StageModel *model;
    size_t point_count;
    GArray *tail_coordinates; // of uint32_t; null if any coordinate may cause saturation
    bool samples_tails;
} SaturationSample;

typedef struct {
    uint32_t coordinate;
    double u, weight;
} SaturationPoint;

static double hash_to_unit_interval(uint64_t point, uint32_t coordinate) {
    uint64_t key = hash_to_range(point << 32 | coordinate, UINT64_MAX) + point + 1;
    return (double)(2 * hash_to_range(key, UINT64_C(1) << 52) + 1) * 0x1p-53;
}

// Points alternate between the two tails. The depth is stratified over equally likely binades,
// which keeps every value exact. The weight sums over the coordinates, up to a probability of 1 per
// binade.
static SaturationPoint get_tail_point(const SaturationSample *sample, size_t point) {
    const GArray *coordinates = sample->tail_coordinates;
    size_t coordinate_count = coordinates ? coordinates->len : sample->model->info->dimension;
    size_t choice = hash_to_range(point + 1, coordinate_count);
    double binade_count = MAX_TAIL_EXPONENT - MIN_TAIL_EXPONENT;
    double depth = ((double)point + 0.5) / (double)sample->point_count * binade_count;
    double binade = ldexp(1, -MIN_TAIL_EXPONENT - 1 - (int)depth);
    double tail = 0x1p-53 + binade * (1 + floor((depth - floor(depth)) * 0x1p11) * 0x1p-11);
    return (SaturationPoint){
        coordinates ? g_array_index(coordinates, uint32_t, choice) : (uint32_t)choice,
        point % 2 ? tail : 1 - tail,
        fmin(2 * binade_count * binade * (double)coordinate_count, 2 * binade_count)};
}

static void draw_sample(void *context, uint32_t coordinate, size_t first, size_t count,
                        double *out) {
    const SaturationSample *sample = context;
    for (size_t i = 0; i < count; i++) {
        out[i] = hash_to_unit_interval(first + i + (sample->samples_tails ? BLOCK_POINTS : 0),
                                       coordinate);
        if (sample->samples_tails) {
            SaturationPoint tail = get_tail_point(sample, first + i);
            out[i] = tail.coordinate == coordinate ? tail.u : out[i];
        }
    }
}

// Returns the weighted mean of `perturbed` - `original`. It omits points with a non-finite value: a
// run that contains one fails or substitutes it.
static double compute_mean_difference(const SaturationSample *sample, const double *original,
                                      const double *perturbed) {
    double mean = 0;
    for (size_t i = 0; i < sample->point_count; i++) {
        double weight = sample->samples_tails ? get_tail_point(sample, i).weight : 1;
        if (isfinite(original[i]) && isfinite(perturbed[i]))
            mean += (perturbed[i] - original[i]) * (weight / (double)sample->point_count);
    }
    return mean;
}

// Writes, for each output of the program, the bias that the sites like `statement`, or all
// sites if that is null, can cause.
static void measure_biases(SaturationSample *sample, const SaturationSite *statement,
                           double *biases) {
    const ModelInfo *info = sample->model->info;
    NodeList outputs = model_get_lowered_outputs(sample->model->model);
    size_t output_count = outputs.count;
    for (size_t k = 0; k < output_count; k++)
        biases[k] = 0;
    g_autofree NodeId *roots = g_new(NodeId, output_count);
    g_autoptr(Graph) graph =
        saturation_perturb_graph(info->graph, outputs.items, output_count, info->saturation_sites,
                                 statement, (uint32_t)info->dimension, roots);
    if (!graph)
        return;
    g_autoptr(Program) program = program_new(graph, roots, output_count);
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(Executor) perturbed =
        executor_new(executable, &(ExecutorOptions){.parameters = info->parameters});
    g_autoptr(Executor) original = stage_model_new_executor(sample->model, false);
    for (int pass = 0; pass < 2; pass++) {
        sample->samples_tails = pass;
        ExecutorHooks hooks = {.draw = draw_sample, .context = sample};
        executor_evaluate(original, sample->point_count, &hooks);
        executor_evaluate(perturbed, sample->point_count, &hooks);
        for (size_t k = 0; k < output_count; k++) {
            double difference = compute_mean_difference(sample, executor_get_output(original, k, 0),
                                                        executor_get_output(perturbed, k, 0));
            // A value at a bound is moved in only one of the two directions.
            biases[k] = fmax(biases[k], 2 * fabs(difference));
        }
    }
}

// Returns the bias of the reported output `index`, including that of its controls.
static double get_reported_bias(const EstimatorConfig *config, const double *biases, size_t index) {
    double bias = biases[index];
    for (size_t i = 0; i < config->control_count; i++)
        if (config->controls[i].output == index)
            bias += fabs(config->controls[i].coefficient) * biases[config->controls[i].control];
    return bias;
}

// Returns the bias of element `index` of `result->outputs`, to first order if it is derived.
static double get_bias(const Stage *stage, const Result *result, const double *biases,
                       size_t index) {
    size_t reported_count = stage_count_reported_outputs(stage);
    if (index < reported_count)
        return get_reported_bias(&stage->config, biases, index);
    const DerivedOutput *derived = &stage->config.derived[index - reported_count];
    size_t count = derived->argument_count;
    g_autofree double *means = g_new0(double, (count + 2) * count + 1);
    double *gradient = means + count, bias = 0;
    for (size_t i = 0; i < count; i++)
        means[i] = result->outputs[derived->arguments[i]].estimate;
    derived->evaluate(derived->context, means, gradient, gradient + count);
    for (size_t i = 0; i < count; i++)
        bias +=
            fabs(gradient[i]) * get_reported_bias(&stage->config, biases, derived->arguments[i]);
    return bias;
}

static bool is_bias_significant(const Estimate *estimate, double bias) {
    // fmax ignores the NaN of an interval that is already withheld.
    double half_width =
        fmax((estimate->interval.high - estimate->interval.low) / 2, estimate->mcse);
    double rounding_error = 1e-14 * fabs(estimate->estimate) + DBL_MIN / DBL_EPSILON;
    return !estimate->exact && bias > fmax(MAX_BIAS_PER_HALF_WIDTH * half_width, rounding_error);
}

// Writes the first sites of up to MAX_CANDIDATE_CAUSES distinct origins, and returns their number.
static size_t list_distinct_origins(SaturationSites sites, const SaturationSite **representatives) {
    size_t count = 0;
    for (size_t i = 0; i < sites.count && count < MAX_CANDIDATE_CAUSES; i++) {
        size_t k = 0;
        while (k < count && !saturation_sites_have_same_origin(representatives[k], &sites.items[i]))
            k++;
        if (k == count)
            representatives[count++] = &sites.items[i];
    }
    return count;
}

// Writes, for each element of `result->outputs`, a site of the origin that biases it most.
static void find_causes(SaturationSample *sample, const Stage *stage, const Result *result,
                        const SaturationSite **causes) {
    const SaturationSite *candidates[MAX_CANDIDATE_CAUSES];
    size_t candidate_count =
        list_distinct_origins(sample->model->info->saturation_sites, candidates);
    g_autofree double *biases = g_new0(double, stage->config.output_count);
    g_autofree double *max_biases = g_new0(double, result->output_count);
    for (size_t i = 0; i < candidate_count; i++) {
        if (candidate_count > 1)
            measure_biases(sample, candidates[i], biases);
        for (size_t k = 0; k < result->output_count; k++) {
            double bias = candidate_count > 1 ? get_bias(stage, result, biases, k) : 1;
            if (bias > max_biases[k]) {
                max_biases[k] = bias;
                causes[k] = candidates[i];
            }
        }
    }
}

// Replaces the `count` `items` of an estimate by a copy in `arena`, and withholds each `member`.
#define WITHHOLD_INTERVALS(items, count, member, arena)                                            \
    do {                                                                                           \
        typeof_unqual(*(items)) *copy = arena_copy(arena, items, count, sizeof *copy);             \
        for (size_t i = 0; i < (count); i++)                                                       \
            copy[i].member = (Interval){NAN, NAN};                                                 \
        (items) = copy;                                                                            \
    } while (false)

static void withhold_intervals(Estimate *estimate, Arena *arena) {
    estimate->interval = (Interval){NAN, NAN};
    WITHHOLD_INTERVALS(estimate->quantiles, estimate->quantile_count, interval, arena);
    WITHHOLD_INTERVALS(estimate->shortfalls, estimate->shortfall_count, interval, arena);
    WITHHOLD_INTERVALS(estimate->gradient, estimate->gradient_count, interval, arena);
    WITHHOLD_INTERVALS(estimate->sensitivity, estimate->sensitivity_count, first_interval, arena);
    WITHHOLD_INTERVALS(estimate->sensitivity, estimate->sensitivity_count, total_interval, arena);
    WITHHOLD_INTERVALS(estimate->interactions, estimate->interaction_count, interval, arena);
}

static const char *describe_saturation(Arena *arena, const SaturationSite *cause, double bias) {
    const char *input = cause ? arena_printf(arena, "the %s input on line %u",
                                             cause->distribution_name, cause->line)
                              : "an input";
    if (cause && cause->is_rounded_log_odds)
        return arena_printf(
            arena,
            "The `u=` of %s rounds to 0 or 1, or nearly so, and the lost digits can "
            "change this mean by about %.2g, so the interval is withheld. Pass a "
            "distribution function directly, as in u=normal_cdf(z): it then keeps "
            "both tails.",
            input, bias);
    return arena_printf(
        arena,
        "Values of %s underflow, overflow or round to the same double, and the lost "
        "digits can change this mean by about %.2g, so the interval is withheld. "
        "Sample a transformed variable instead, such as its logarithm or its "
        "distance from the bound.",
        input, bias);
}

// Returns the coordinates of the sites, or null if one is unknown. The caller frees it.
static GArray *list_tail_coordinates(SaturationSites sites) {
    g_autoptr(GArray) coordinates = g_array_new(false, false, sizeof(uint32_t));
    for (size_t i = 0; i < sites.count; i++) {
        if (sites.items[i].coordinate == UNKNOWN_COORDINATE)
            return nullptr;
        if (i == 0 || sites.items[i].coordinate != sites.items[i - 1].coordinate)
            g_array_append_val(coordinates, sites.items[i].coordinate);
    }
    return g_steal_pointer(&coordinates);
}

static size_t choose_point_count(const Stage *stage) {
    uint64_t count = MAX(stage_count_evaluations(stage) / EVALUATIONS_PER_POINT, MIN_POINT_COUNT);
    double affordable_count = MAX_NANOSECONDS / (4 * stage->row_nanoseconds);
    return (size_t)fmax(fmin((double)MIN(count, BLOCK_POINTS), affordable_count), MAX_VECTOR_LANES);
}

void input_saturation_check_result(const Stage *stage, Result *result, Arena *arena) {
    const StageModel *model = stage->model->plain;
    SaturationSites sites = model->info->saturation_sites;
    if (sites.count == 0 || model->has_external_calls || model->info->dimension == 0)
        return;
    g_autoptr(GArray) tail_coordinates = list_tail_coordinates(sites);
    SaturationSample sample = {model, choose_point_count(stage),
                               .tail_coordinates = tail_coordinates};
    g_autofree double *biases = g_new0(double, stage->config.output_count);
    measure_biases(&sample, nullptr, biases);

    Estimate *outputs = nullptr;
    Diagnostic *diagnostics = nullptr;
    g_autofree const SaturationSite **causes = g_new0(const SaturationSite *, result->output_count);
    for (size_t k = 0; k < result->output_count; k++) {
        double bias = get_bias(stage, result, biases, k);
        if (!is_bias_significant(&result->outputs[k], bias))
            continue;
        if (!outputs) {
            find_causes(&sample, stage, result, causes);
            result->outputs = outputs =
                arena_copy(arena, result->outputs, result->output_count, sizeof *outputs);
            diagnostics =
                ARENA_NEW(arena, Diagnostic, result->diagnostic_count + result->output_count);
            for (size_t i = 0; i < result->diagnostic_count; i++)
                diagnostics[i] = result->diagnostics[i];
            result->diagnostics = diagnostics;
        }
        withhold_intervals(&outputs[k], arena);
        diagnostics[result->diagnostic_count++] = (Diagnostic){
            "input_saturated", outputs[k].name, describe_saturation(arena, causes[k], bias)};
    }
}

bool input_saturation_explains_failure(const StageModel *model, const double *point,
                                       size_t output) {
    const ModelInfo *info = model->info;
    if (info->saturation_sites.count == 0 ||
        program_get_nanoseconds(model->compilation->program) > MAX_TRACED_NANOSECONDS)
        return false;
    NodeId root;
    g_autoptr(Graph) graph =
        saturation_perturb_graph(info->graph, &info->output_nodes[output], 1,
                                 info->saturation_sites, nullptr, (uint32_t)info->dimension, &root);
    g_autofree double *seeded_point = g_new(double, info->dimension + 1);
    for (size_t i = 0; i < info->dimension; i++)
        seeded_point[i] = point[i];
    for (uint64_t seed = 0; graph && seed < FAILURE_SEED_COUNT; seed++) {
        seeded_point[info->dimension] = hash_to_unit_interval(seed, 0);
        EvaluationInputs inputs = {.point = seeded_point, .parameters = info->parameters};
        g_autoptr(Evaluation) evaluation = evaluation_new(graph, &root, 1, &inputs);
        if (isfinite(evaluation_get_value(evaluation, root)))
            return true;
    }
    return false;
}
