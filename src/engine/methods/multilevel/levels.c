// Validates the fields of a multilevel spec, and compiles weighted sums of its levels.
#include "engine/methods/multilevel/levels.h"

#include <math.h>

#include "base/text.h"

size_t levels_find_index(const Spec *spec, const char *name) {
    for (size_t level = 0; level < spec->levels.count; level++)
        if (g_str_equal(spec->levels.items[level], name))
            return level;
    return NO_LEVEL;
}

// No term has the distribution of the last level, so only its mean can be estimated.
static bool check_other_fields(const Spec *spec, Error *error) {
    static const SpecField unsupported_fields[] = {FIELD_CONTROLS, FIELD_DERIVED, FIELD_QUANTILES,
                                                   FIELD_EXPECTED_SHORTFALL, FIELD_GRADIENT};
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported_fields); i++) {
        const char *name = spec_field_names[unsupported_fields[i]];
        if (spec_has_field(spec, unsupported_fields[i]))
            return fail_field(error, ERROR_INAPPLICABLE_FIELD, name,
                              "`%s` does not apply to the `multilevel` method, which estimates "
                              "only the mean of the last level.",
                              name);
    }
    const char *last_level = spec->levels.items[spec->levels.count - 1];
    if (spec->outputs.count > 1 ||
        (spec->outputs.count == 1 && !g_str_equal(spec->outputs.items[0], last_level)))
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "outputs",
                          "The output of `multilevel` is its last level, '%s'. Omit `outputs`.",
                          last_level);
    if (!isnan(spec->on_failure.value))
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "on_failure.value",
                          "A term of `multilevel` is a difference of two levels, and substituting "
                          "a value for it would bias the sum. Omit `on_failure.value`.");
    return true;
}

static bool check_costs(const Spec *spec, Error *error) {
    if (spec->cost_count != spec->levels.count)
        return fail_field(error, ERROR_INVALID_VALUE, "costs",
                          "`costs` needs one number per level: there are %zu levels and %zu costs.",
                          spec->levels.count, spec->cost_count);
    for (size_t level = 0; level < spec->cost_count; level++) {
        g_autofree char *field = g_strdup_printf("costs[%zu]", level);
        double cost = spec->costs[level];
        if (!(cost > 0))
            return fail_field(error, ERROR_INVALID_VALUE, field, "`%s` is %s, but must be above 0.",
                              field, text_number(cost).text);
        if (level > 0 && cost < spec->costs[level - 1])
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "'%s' costs less than '%s'. List the levels cheapest first: the mean "
                              "of the last one is estimated.",
                              spec->levels.items[level], spec->levels.items[level - 1]);
    }
    return levels_get_cost(spec, 0) >= 1e-30 ||
           fail_field(error, ERROR_INVALID_VALUE, "costs",
                      "The last level's cost is more than 1e30 times the first level's.");
}

static bool check_terms(const Spec *spec, Error *error) {
    size_t min_level = 0;
    for (size_t i = 0; i < spec->term_count; i++) {
        const LevelTerm *term = &spec->terms[i];
        g_autofree char *field = g_strdup_printf("terms[%zu]", i);
        size_t level = levels_find_index(spec, term->level);
        if (level == NO_LEVEL || level < min_level)
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "`%s` has the level '%s', but terms must name `levels`, in order and "
                              "at most once each.",
                              field, term->level);
        min_level = level + 1;
        if (term->coefficient == 0)
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "`%s` has the coefficient 0. Omit the term.", field);
        if (term->replicates < 2)
            return fail_field(error, ERROR_TOO_FEW_UNITS, field,
                              "An error bar needs at least two `replicates` in `%s`.", field);
        if (i + 1 == spec->term_count &&
            (min_level != spec->levels.count || term->coefficient != 1))
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "The last term must have the last level and the coefficient 1.");
    }
    return true;
}

bool levels_check_spec(const Spec *spec, Error *error) {
    if (spec->levels.count < 2 || spec->levels.count > MAX_LEVEL_COUNT)
        return fail_field(error, ERROR_INVALID_VALUE, "levels",
                          "`levels` has %zu names, but must have from 2 to %d.", spec->levels.count,
                          MAX_LEVEL_COUNT);
    for (size_t level = 0; level < spec->levels.count; level++)
        if (levels_find_index(spec, spec->levels.items[level]) != level)
            return fail_field(error, ERROR_INVALID_VALUE, "levels",
                              "The level '%s' is named twice.", spec->levels.items[level]);
    return check_other_fields(spec, error) && check_costs(spec, error) && check_terms(spec, error);
}

const StageModel *levels_add_model(Plan *plan, NameList names, const double *weights,
                                   const PlanContext *context, Error *error) {
    Spec *variant = arena_copy(plan->spec->arena, plan->spec, 1, sizeof *variant);
    variant->outputs = names;
    variant->level_weights = weights;
    spec_mark_absent(variant, FIELD_TARGET); // it applies to the sum of the terms
    return plan_add_model(plan, variant, context, error);
}

PointSpec levels_make_points(const Plan *plan, uint64_t net_size, uint64_t net_count,
                             uint32_t purpose) {
    bool uses_sobol = plan->model->info->dimension <= MAX_SOBOL_DIMENSION;
    return (PointSpec){.design = uses_sobol ? "sobol" : "lattice",
                       .randomization = uses_sobol ? "nested" : "shift",
                       .seed = plan->spec->seed,
                       .purpose = purpose,
                       .dimension = plan->model->info->dimension,
                       .points = net_size,
                       .units = net_count};
}
