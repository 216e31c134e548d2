// The checks and defaults of a spec that do not depend on its model.
#include "engine/spec_defaults.h"

#include <math.h>
#include <sodium.h>

#include "base/text.h"

enum { DEFAULT_REPLICATES = 16, MAX_RETRY_COUNT = 100, MAX_CONTROL_COUNT = 64 };

static const char rqmc_only_hint[] = "It applies only to `rqmc`.";
static const char multilevel_only_hint[] = "It applies only to `multilevel`.";

// The fields that apply to only some methods, each with a hint for a spec of any other method.
static const char *const inapplicable_hints[SPEC_FIELD_COUNT] = {
    [FIELD_LEVELS] = multilevel_only_hint,
    [FIELD_COSTS] = multilevel_only_hint,
    [FIELD_TERMS] = multilevel_only_hint,
    [FIELD_BUDGET] = "Its size is `points` times `replicates`.",
    [FIELD_MIRROR] = "It defines the pairs of `antithetic`.",
    [FIELD_POINTS] = "Its size is `budget`.",
    [FIELD_REPLICATES] = "Its size is `budget`.",
    [FIELD_DESIGN] = rqmc_only_hint,
    [FIELD_RANDOMIZATION] = rqmc_only_hint,
    [FIELD_BASE] = rqmc_only_hint,
    [FIELD_GENERATOR] = rqmc_only_hint,
    [FIELD_NODES] = rqmc_only_hint,
    [FIELD_TENT] = rqmc_only_hint,
    [FIELD_TRANSFORM] = rqmc_only_hint,
    [FIELD_DRAWS] = "A pilot draws its own points.",
    [FIELD_SENSITIVITY] = "Indices require their own points: use `rqmc` or `iid`.",
    [FIELD_TARGET] = "Only `auto` and `multilevel` size a run to a target.",
};

// The fields that a spec must have wherever they apply, in the order in which they are reported.
static const struct {
    SpecField field;
    const char *hint;
} required_fields[] = {
    {FIELD_MODEL, "Give the program."},
    {FIELD_METHOD, "Choose antithetic, rqmc, iid, pilot, auto or multilevel."},
    {FIELD_LEVELS, "Name the variables of two or more levels, cheapest first."},
    {FIELD_COSTS, "Give the relative cost of each level, such as [1, 8, 64]."},
    {FIELD_POINTS, "Give the size of one net, such as 1024."},
    {FIELD_TARGET,
     "Give the interval's half-width, as {\"absolute\": 0.001} or {\"relative\": 0.01}."},
    {FIELD_BUDGET, "Give the number of evaluations, which with a `target` is an upper limit."},
};

// Returns the set of fields that `spec` may have.
static uint32_t get_applicable_fields(const Spec *spec, uint32_t method_fields) {
    uint32_t fields = method_fields;
    for (SpecField field = 0; field < SPEC_FIELD_COUNT; field++)
        if (!inapplicable_hints[field])
            fields |= FIELD_BIT(field);
    // The run that `auto` chose keeps its target, against which its result is checked.
    return spec->frozen.chosen_by ? fields | (spec->given & FIELD_BIT(FIELD_TARGET)) : fields;
}

static bool check_applicable(const Spec *spec, uint32_t applicable_fields, Error *error) {
    // Without a method, check_required reports that first.
    for (SpecField field = 0; spec_has_field(spec, FIELD_METHOD) && field < SPEC_FIELD_COUNT;
         field++)
        if (spec_has_field(spec, field) && !(applicable_fields & FIELD_BIT(field)))
            return fail_field(error, ERROR_INAPPLICABLE_FIELD, spec_field_names[field],
                              "`%s` does not apply to the `%s` method. %s", spec_field_names[field],
                              method_names[spec->method], inapplicable_hints[field]);
    return true;
}

static bool check_required(const Spec *spec, uint32_t applicable_fields, Error *error) {
    uint32_t absent_fields = applicable_fields & ~spec->given;
    // The nodes of a custom design determine its size.
    if (g_strcmp0(spec->design, "custom") == 0 || spec_has_field(spec, FIELD_NODES))
        absent_fields &= ~FIELD_BIT(FIELD_POINTS);
    for (size_t i = 0; i < G_N_ELEMENTS(required_fields); i++) {
        const char *name = spec_field_names[required_fields[i].field];
        if (absent_fields & FIELD_BIT(required_fields[i].field))
            return fail_field(error, ERROR_MISSING_FIELD, name, "`%s` is missing. %s", name,
                              required_fields[i].hint);
    }
    return true;
}

static bool check_probability(double p, const char *field, const char *example, Error *error) {
    return (p > 0 && p < 1) ||
           fail_field(error, ERROR_INVALID_VALUE, field,
                      "`%s` is %s, but must lie strictly between 0 and 1, such as %s.", field,
                      text_number(p).text, example);
}

static bool check_probabilities(const double *values, size_t count, SpecField list,
                                const char *example, Error *error) {
    for (size_t i = 0; i < count; i++) {
        char field[48];
        g_snprintf(field, sizeof field, "%s[%zu]", spec_field_names[list], i);
        if (!check_probability(values[i], field, example, error))
            return false;
    }
    return true;
}

static bool check_quantiles(const Spec *spec, Error *error) {
    return check_probabilities(spec->quantiles, spec->quantile_count, FIELD_QUANTILES,
                               "0.5 for the median", error) &&
           check_probabilities(spec->shortfalls, spec->shortfall_count, FIELD_EXPECTED_SHORTFALL,
                               "0.99 for the mean of the highest 1%", error);
}

static bool check_half_width(double width, const char *field, Error *error) {
    return isnan(width) || (width > 0 && isfinite(width)) ||
           fail_field(error, ERROR_INVALID_VALUE, field, "`%s` is %s, but must be above 0.", field,
                      text_number(width).text);
}

static bool check_target(const Spec *spec, Error *error) {
    const Target *target = &spec->target;
    if (spec_has_field(spec, FIELD_TARGET) && isnan(target->absolute) && isnan(target->relative))
        return fail_field(error, ERROR_MISSING_FIELD, "target",
                          "`target` needs `absolute` or `relative`: the interval's half-width.");
    return check_half_width(target->absolute, "target.absolute", error) &&
           check_half_width(target->relative, "target.relative", error);
}

static bool check_counts(const Spec *spec, Error *error) {
    if (spec->on_failure.retries > MAX_RETRY_COUNT)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "on_failure.retries",
                          "The limit on retries is %d. Request fewer.", MAX_RETRY_COUNT);
    if (spec->control_count > MAX_CONTROL_COUNT)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "controls",
                          "There are %zu controls, and the limit is %d. Add some of them together "
                          "in the model, or split the outputs between jobs with one seed.",
                          spec->control_count, MAX_CONTROL_COUNT);
    // In a PointSpec, 0 would mean that these fields are absent.
    if (spec_has_field(spec, FIELD_BASE) && spec->base == 0)
        return fail_field(error, ERROR_INVALID_VALUE, "base", "`base` is 0, but must be a prime.");
    if (spec_has_field(spec, FIELD_POINTS) && spec->points == 0)
        return fail_field(error, ERROR_INVALID_VALUE, "points", "`points` must be at least 1.");
    return true;
}

// Sets the default of each of `applicable_fields` that is absent. The defaults that depend on the
// design or on the model are set by the method and by estimator_config.c.
static void apply_defaults(Spec *spec, uint32_t applicable_fields) {
    uint32_t defaulted_fields =
        FIELD_BIT(FIELD_SEED) | FIELD_BIT(FIELD_CONFIDENCE) | FIELD_BIT(FIELD_DESIGN) |
        FIELD_BIT(FIELD_MIRROR) | FIELD_BIT(FIELD_TENT) | FIELD_BIT(FIELD_ON_FAILURE) |
        FIELD_BIT(FIELD_SENSITIVITY) | FIELD_BIT(FIELD_KEEP) | FIELD_BIT(FIELD_EVALUATOR);
    if (!spec_has_field(spec, FIELD_DRAWS))
        defaulted_fields |= FIELD_BIT(FIELD_REPLICATES);
    defaulted_fields &= applicable_fields & ~spec->given;
    spec->given |= defaulted_fields; // those not set below default to the values of spec_new
    if (defaulted_fields & FIELD_BIT(FIELD_SEED)) {
        randombytes_buf(&spec->seed, sizeof spec->seed);
        spec->seed >>= 11; // 53 bits, so that it is exact as a double
    }
    if (defaulted_fields & FIELD_BIT(FIELD_CONFIDENCE))
        spec->confidence = 0.95;
    if (defaulted_fields & FIELD_BIT(FIELD_DESIGN))
        spec->design = "sobol";
    if (defaulted_fields & FIELD_BIT(FIELD_REPLICATES))
        spec->replicates = DEFAULT_REPLICATES;
}

bool spec_check_and_complete(Spec *spec, uint32_t method_fields, Error *error) {
    if (!spec->sensitivity)
        spec_mark_absent(spec, FIELD_SENSITIVITY);
    uint32_t applicable_fields = get_applicable_fields(spec, method_fields);
    if (!check_applicable(spec, applicable_fields, error) ||
        !check_required(spec, applicable_fields, error))
        return false;
    apply_defaults(spec, applicable_fields);
    return check_probability(spec->confidence, "confidence", "0.95", error) &&
           check_quantiles(spec, error) && check_target(spec, error) && check_counts(spec, error);
}
