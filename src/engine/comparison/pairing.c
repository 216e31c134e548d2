// A run's estimate is the sum of its estimating stages' means, and stages of different streams are
// independent. Within a stream, only units with the same index are dependent. So for stages of n
// and m <= n units in one stream, the difference of their means is the sum of two independent
// parts:
//
//     sum over i < m of (a[i] / n - b[i] / m)   +   sum over m <= i < n of a[i] / n
//
// The variance of the second part is estimated from all n units, since it may have only one. A
// stage with no counterpart is the case m = 0.
#include "engine/comparison/pairing.h"

#include "engine/comparison/unit_series.h"
#include "engine/plan_internal.h"

// A linear function of a unit's value.
typedef struct {
    const size_t *columns;
    const double *weights;
    size_t count;
} LinearForm;

// One stage of one run, and the compared outputs of its current unit.
typedef struct {
    const ComparedRun *run;
    const Stage *stage;
    uint64_t unit_count; // 0 if there is no stage
    double sign;
    LinearForm *forms;
    double *unit_value, *values;
} StageReader;

// Supplied draws are the same stream if they agree in the first coordinate of each common unit.
static bool have_same_draws(const PointSpec *a, const PointSpec *b) {
    if (a->dimension == 0 || b->dimension == 0)
        return false;
    for (uint64_t unit = 0; unit < MIN(a->units, b->units); unit++)
        if (a->draws.values[unit * a->dimension] != b->draws.values[unit * b->dimension])
            return false;
    return true;
}

// Each randomization has a stream of its own, which it keys by unit whatever the design and the
// size. Samples and pairs share one.
static bool share_stream(const Stage *first, const Stage *second) {
    const PointSpec *a = &first->points, *b = &second->points;
    if (first->role != STAGE_ESTIMATING || second->role != STAGE_ESTIMATING)
        return false;
    if (a->draws.values || b->draws.values)
        return a->draws.values && b->draws.values && have_same_draws(a, b);
    return a->seed == b->seed && a->purpose == b->purpose &&
           g_strcmp0(a->randomization, b->randomization) == 0;
}

// Returns the stage of `plan` in the stream of `stage`, or null.
static const Stage *find_counterpart(const Plan *plan, const Stage *stage) {
    for (size_t i = 0; i < plan->stages->len; i++)
        if (share_stream(plan_get_stage(plan, i), stage))
            return plan_get_stage(plan, i);
    return nullptr;
}

bool pairing_applies(const Plan *first, const Plan *second) {
    for (size_t i = 0; i < first->stages->len; i++)
        if (find_counterpart(second, plan_get_stage(first, i)))
            return true;
    return false;
}

// The delta method: the gradient at the run's means.
static LinearForm linearize(const ComparedRun *run, const DerivedOutput *derived, Arena *arena) {
    size_t count = derived->argument_count;
    g_autofree double *means = g_new(double, count + 1);
    g_autofree double *hessian = g_new(double, (count * count) + 1);
    double *gradient = ARENA_NEW(arena, double, count);
    for (size_t i = 0; i < count; i++)
        means[i] = run->outputs[derived->arguments[i]].estimate;
    derived->evaluate(derived->context, means, gradient, hessian);
    return (LinearForm){derived->arguments, gradient, count};
}

// A result lists the reported outputs in the order of a unit's value, and then the derived ones.
static LinearForm make_form(const ComparedRun *run, const Stage *stage, const Estimate *output,
                            Arena *arena) {
    static const double unit_weight = 1;
    size_t index = output - run->outputs, reported_count = stage_count_reported_outputs(stage);
    if (index < reported_count)
        return (LinearForm){arena_copy(arena, &index, 1, sizeof index), &unit_weight, 1};
    return linearize(run, &stage->config.derived[index - reported_count], arena);
}

static StageReader open_stage(const ComparedRun runs[2], unsigned side, const Stage *stage,
                              const MatchedOutputs *outputs, Arena *arena) {
    if (!stage)
        return (StageReader){};
    StageReader reader = {
        .run = &runs[side],
        .stage = stage,
        .unit_count = stage->config.units,
        .sign = side == 0 ? 1 : -1,
        .forms = ARENA_NEW(arena, LinearForm, outputs->count),
        .unit_value = ARENA_NEW(arena, double, 3 * stage_count_reported_outputs(stage)),
        .values = ARENA_NEW(arena, double, outputs->count),
    };
    for (size_t i = 0; i < outputs->count; i++)
        reader.forms[i] = make_form(reader.run, stage, outputs->estimates[side][i], arena);
    return reader;
}

static bool read_values(StageReader *reader, uint64_t unit, size_t output_count, Error *error) {
    const ComparedRun *run = reader->run;
    if (!run->read_unit(run->context, reader->stage->first_unit + unit, reader->unit_value, error))
        return false;
    for (size_t i = 0; i < output_count; i++) {
        const LinearForm *form = &reader->forms[i];
        double sum = 0;
        for (size_t k = 0; k < form->count; k++)
            sum += form->weights[k] * reader->unit_value[form->columns[k]];
        reader->values[i] = sum;
    }
    return true;
}

// Adds `factor` times the mean of `series`, unless it is null, to `totals`.
static void add_series(UnitSeries *series, double factor, size_t count, Uncertainty *totals) {
    if (!series)
        return;
    g_autoptr(Arena) arena = arena_new();
    const Uncertainty *parts = unit_series_finish(series, arena);
    for (size_t i = 0; i < count; i++)
        totals[i] = uncertainty_add(totals[i], uncertainty_scale(parts[i], factor));
}

// Adds the two parts of the header's formula to `totals`.
static bool add_stages(StageReader *longer, StageReader *shorter, const MatchedOutputs *outputs,
                       Uncertainty *totals, Error *error) {
    uint64_t n = longer->unit_count, m = shorter->unit_count;
    double confidence = longer->run->confidence, fraction = (double)m / (double)n;
    size_t count = outputs->count;
    g_autoptr(UnitSeries) paired =
        m > 0 ? unit_series_new(outputs->names, count, m, confidence) : nullptr;
    g_autoptr(UnitSeries) whole =
        m < n ? unit_series_new(outputs->names, count, n, confidence) : nullptr;
    for (uint64_t unit = 0; unit < n; unit++) {
        if (!read_values(longer, unit, count, error))
            return false;
        if (whole)
            unit_series_add_row(whole, longer->values);
        if (unit >= m)
            continue;
        if (!read_values(shorter, unit, count, error))
            return false;
        for (size_t i = 0; i < count; i++)
            shorter->values[i] = fraction * longer->values[i] - shorter->values[i];
        unit_series_add_row(paired, shorter->values);
    }
    add_series(paired, longer->sign, count, totals);
    add_series(whole, longer->sign * sqrt(1 - fraction), count, totals);
    return true;
}

// Either element of `stages` may be null.
static bool compare_stages(const ComparedRun runs[2], const Stage *const stages[2],
                           const MatchedOutputs *outputs, Uncertainty *totals, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    StageReader first = open_stage(runs, 0, stages[0], outputs, arena);
    StageReader second = open_stage(runs, 1, stages[1], outputs, arena);
    return first.unit_count >= second.unit_count
               ? add_stages(&first, &second, outputs, totals, error)
               : add_stages(&second, &first, outputs, totals, error);
}

bool pairing_compute(const ComparedRun runs[2], const MatchedOutputs *outputs,
                     Uncertainty *uncertainties, Error *error) {
    memset(uncertainties, 0, outputs->count * sizeof *uncertainties);
    for (unsigned side = 0; side < 2; side++) {
        for (size_t i = 0; i < runs[side].plan->stages->len; i++) {
            const Stage *stages[2];
            stages[side] = plan_get_stage(runs[side].plan, i);
            stages[!side] = find_counterpart(runs[!side].plan, stages[side]);
            bool is_done = side == 1 && stages[0];
            if (stages[side]->role == STAGE_ESTIMATING && !is_done &&
                !compare_stages(runs, stages, outputs, uncertainties, error))
                return false;
        }
    }
    return true;
}
