// Validates a point specification, and selects its design, randomization and sampler.
#include <inttypes.h>

#include "points/net.h"

static bool check_draws(const PointSpec *spec, Error *error) {
    uint64_t rows;
    if (!spec->draws.values)
        return true;
    if (spec->design && !g_str_equal(spec->randomization, shift_randomization.name))
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "draws",
                          "`draws` gives a shift for each replicate, which `%s` cannot use. Set "
                          "`randomization` to `shift`, or omit `draws`.",
                          spec->randomization);
    if (!validate_point_rows(spec->draws, "draws", spec->dimension, &rows, error))
        return false;
    if (rows != spec->units)
        return fail_field(error, ERROR_INVALID_VALUE, "draws",
                          "`draws` needs one row for each %s. The job has %" PRIu64
                          ", and `draws` has %" PRIu64 ".",
                          spec->design ? "replicate" : "sample or pair", spec->units, rows);
    return true;
}

static bool check_design_fields(const PointSet *set, Error *error) {
    const PointSpec *spec = &set->info.spec;
    const struct {
        const char *field;
        bool is_given;
        const Design *owner;
    } fields[] = {
        {"base", spec->base != 0, &faure_design},
        {"generator", spec->generator != nullptr, &lattice_design},
        {"nodes", spec->nodes.values != nullptr, &custom_design},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i].is_given && fields[i].owner != set->design)
            return fail_field(
                error, ERROR_INAPPLICABLE_FIELD, fields[i].field,
                "`%s` belongs to the `%s` design. Choose that `design`, or omit `%s`.",
                fields[i].field, fields[i].owner->name, fields[i].field);
    return true;
}

static bool prepare_design(PointSet *set, Error *error) {
    PointSpec *spec = &set->info.spec;
    spec->design = set->design->name;
    if (spec->points == 0 && set->design != &custom_design)
        return fail_field(error, ERROR_INVALID_VALUE, "points", "`points` must be at least 1.");
    if (spec->points > MAX_POINTS)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "points",
                          "A design has at most 2^32 points, and `points` is %" PRIu64
                          ". For more evaluations, raise `replicates`.",
                          spec->points);
    return !set->design->prepare || set->design->prepare(set, error);
}

static bool reject_randomization(const PointSet *set, const char *name, Error *error) {
    fail_field(error, ERROR_INVALID_VALUE, "randomization",
               "`%s` does not apply to the `%s` design. Use", name, set->design->name);
    const char *separator = "";
    for (const Randomization *const *randomization = randomizations; *randomization;
         randomization++) {
        if ((*randomization)->applies_to(set)) {
            error_append(error, "%s `%s`", separator, (*randomization)->name);
            separator = " or";
        }
    }
    error_append(error, ", or another `design`.");
    return false;
}

static bool prepare_randomization(PointSet *set, Error *error) {
    PointSpec *spec = &set->info.spec;
    size_t default_index = 0;
    while (!randomizations[default_index]->applies_to(set))
        default_index++;
    const Randomization *randomization = spec->randomization
                                             ? randomization_find(spec->randomization, error)
                                             : randomizations[default_index];
    if (!randomization)
        return false;
    if (!randomization->applies_to(set))
        return reject_randomization(set, randomization->name, error);
    spec->randomization = randomization->name;
    set->info.is_stratified = randomization != &shift_randomization && !spec->tent;
    set->sampler = randomization->make_sampler(set);
    return true;
}

static bool prepare_set(PointSet *set, Error *error) {
    PointSpec *spec = &set->info.spec;
    set->design = spec->design ? design_find(spec->design, error) : nullptr;
    if (spec->design && !set->design)
        return false;
    if (!check_design_fields(set, error))
        return false;
    if (!set->design) {
        spec->points = 1;
        set->sampler = make_independent_sampler(set);
    } else if (!prepare_design(set, error) || !prepare_randomization(set, error)) {
        return false;
    }
    if (spec->units > MAX_ROWS / spec->points)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, set->design ? "replicates" : "budget",
                          "A job has at most 2^56 points in total. Reduce the size.");
    return check_draws(spec, error);
}

PointSet *point_set_new(const PointSpec *spec, Error *error) {
    g_autoptr(PointSet) set = g_new0(PointSet, 1);
    set->info.spec = *spec;
    if (!prepare_set(set, error))
        return nullptr;
    set->key = derive_stream_key(spec->seed, spec->purpose);
    set->info.random_digits = count_digits_in_bits(set->base ? set->base : 2, FRACTION_DIGITS);
    set->info.nanoseconds = set->sampler.nanoseconds + (spec->tent ? 0.04 : 0);
    return g_steal_pointer(&set);
}

void point_set_free(PointSet *set) {
    if (!set)
        return;
    g_free(set->columns);
    g_free(set->matrices);
    g_free(set->nets);
    g_free(set->steps);
    g_free(set);
}

size_t point_set_get_max_bytes(const PointSpec *spec) {
    g_autoptr(PointSet) set = point_set_new(spec, &(Error){});
    return set ? sizeof *set + set->table_bytes : 0;
}

const PointSetInfo *point_set_get_info(const PointSet *set) {
    return &set->info;
}
