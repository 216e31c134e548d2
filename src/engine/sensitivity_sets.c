// Numbers the sets: the primary ones in the order of their first factors, then those of dependent
// inputs, then the pairs.
#include "engine/sensitivity_sets.h"

#include "language/input_dependence.h"

// Sets times outputs. Each takes one block of memory on every worker.
enum { MAX_SENSITIVITY_COLUMN_COUNT = 8192, MAX_LISTED_INPUTS = 6 };

constexpr uint32_t NO_SET = UINT32_MAX;

struct SensitivitySets {
    const ModelInfo *info;
    uint32_t *first_factors;  // per input, and then the number of factors
    uint32_t *primary_sets;   // per factor
    uint32_t *dependent_sets; // per input; NO_SET if it has none
    const char **names;       // per set, except the pairs
    size_t primary_count, named_count;
    InputPair *pairs;
};

// A range of factors.
typedef struct {
    uint32_t first, count;
} FactorRange;

static size_t count_factors(const ModelInput *input) {
    return input->elementwise ? input->coordinate_count : MIN(input->coordinate_count, 1);
}

static bool reject_size(size_t set_count, size_t output_count, Error *error) {
    return fail_field(error, ERROR_LIMIT_EXCEEDED, "sensitivity",
                      "%zu inputs, groups and pairs times %zu outputs exceed the limit of %d "
                      "indices. Request fewer outputs, use `groups`, or declare inputs in a loop, "
                      "which makes them one group.",
                      set_count, output_count, MAX_SENSITIVITY_COLUMN_COUNT);
}

// Returns the null-terminated names of the factors.
static const char **name_factors(const SensitivitySets *sets, Arena *arena) {
    const ModelInfo *info = sets->info;
    const char **names = ARENA_NEW(arena, const char *, sets->first_factors[info->input_count] + 1);
    for (size_t i = 0; i < info->input_count; i++) {
        const ModelInput *input = &info->inputs[i];
        Shape shape = input->elementwise ? input->shape : (Shape){};
        for (size_t element = 0; element < count_factors(input); element++)
            names[sets->first_factors[i] + element] =
                shape_format_element_name(shape, input->name, element, arena);
    }
    return names;
}

// Returns a table from the name of each input and of each factor to its FactorRange.
static GHashTable *index_factors(const SensitivitySets *sets, const char *const *factor_names) {
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
    for (uint32_t i = 0; factor_names[i]; i++)
        g_hash_table_insert(table, (void *)factor_names[i],
                            g_memdup2(&(FactorRange){i, 1}, sizeof(FactorRange)));
    for (size_t i = 0; i < sets->info->input_count; i++) {
        FactorRange range = {sets->first_factors[i],
                             (uint32_t)count_factors(&sets->info->inputs[i])};
        g_hash_table_insert(table, (void *)sets->info->inputs[i].name,
                            g_memdup2(&range, sizeof range));
    }
    return table;
}

// Sets the element of `factor_groups` of each factor in `group`.
static bool assign_group(const SensitivityGroup *group, GHashTable *factors,
                         const char *const *factor_names, const SensitivityGroup **factor_groups,
                         Error *error) {
    g_autofree char *field = g_strconcat("sensitivity.groups.", group->name, nullptr);
    if (!*group->name || group->inputs.count == 0)
        return fail_field(error, ERROR_INVALID_VALUE, field,
                          "A group needs a name and at least one input.");
    if (g_hash_table_contains(factors, group->name) &&
        !g_strv_contains(group->inputs.items, group->name))
        return fail_field(error, ERROR_INVALID_VALUE, field,
                          "'%s' is an input outside this group. Give the group another name.",
                          group->name);
    for (size_t i = 0; i < group->inputs.count; i++) {
        const char *name = group->inputs.items[i];
        const FactorRange *range = g_hash_table_lookup(factors, name);
        if (!range) {
            fail_field(error, ERROR_INVALID_VALUE, field,
                       "The group '%s' names '%s', which is neither an input with coordinates of "
                       "its own nor an independent element of one.",
                       group->name, name);
            error_suggest_similar(error, name, factor_names);
            return false;
        }
        for (uint32_t factor = range->first; factor < range->first + range->count; factor++) {
            if (factor_groups[factor])
                return fail_field(error, ERROR_INVALID_VALUE, field,
                                  "'%s' is already in the group '%s'. Name each input once.",
                                  factor_names[factor], factor_groups[factor]->name);
            factor_groups[factor] = group;
        }
    }
    return true;
}

static bool assign_primary_sets(SensitivitySets *sets, const Spec *spec, Error *error) {
    const SensitivityOptions *options = &spec->sensitivity_options;
    const size_t factor_count = sets->first_factors[sets->info->input_count];
    const char **factor_names = name_factors(sets, spec->arena);
    g_autoptr(GHashTable) factors = index_factors(sets, factor_names);
    g_autofree const SensitivityGroup **factor_groups =
        g_new0(const SensitivityGroup *, factor_count);
    for (size_t i = 0; i < options->group_count; i++)
        if (!assign_group(&options->groups[i], factors, factor_names, factor_groups, error))
            return false;
    // Per group: its set plus 1, or 0 until its first factor is reached.
    g_autofree uint32_t *group_sets = g_new0(uint32_t, options->group_count);
    for (size_t factor = 0; factor < factor_count; factor++) {
        const SensitivityGroup *group = factor_groups[factor];
        uint32_t *set = group ? &group_sets[group - options->groups] : &(uint32_t){0};
        if (*set == 0) {
            sets->names[sets->primary_count++] = group ? group->name : factor_names[factor];
            *set = (uint32_t)sets->primary_count;
        }
        sets->primary_sets[factor] = *set - 1;
    }
    sets->named_count = sets->primary_count;
    return true;
}

// Adds a set for the inputs whose element of `components` is `first`, unless there is only one of
// them or a group holds them all.
static void add_dependent_set(SensitivitySets *sets, const uint32_t *components, uint32_t first,
                              Arena *arena) {
    const ModelInfo *info = sets->info;
    g_autoptr(GString) name = g_string_new(nullptr);
    uint32_t primary_set = sets->primary_sets[sets->first_factors[first]];
    size_t count = 0;
    bool is_split = false;
    for (size_t i = first; i < info->input_count; i++) {
        if (components[i] != first)
            continue;
        if (count++ < MAX_LISTED_INPUTS)
            g_string_append_printf(name, "%s%s", count > 1 ? ", " : "", info->inputs[i].name);
        for (size_t k = sets->first_factors[i]; k < sets->first_factors[i + 1]; k++)
            is_split |= sets->primary_sets[k] != primary_set;
    }
    if (count < 2 || !is_split)
        return;
    if (count > MAX_LISTED_INPUTS)
        g_string_append_printf(name, " and %zu more", count - MAX_LISTED_INPUTS);
    for (size_t i = first; i < info->input_count; i++)
        if (components[i] == first)
            sets->dependent_sets[i] = (uint32_t)sets->named_count;
    sets->names[sets->named_count++] = arena_copy_string(arena, name->str);
}

static void add_dependent_sets(SensitivitySets *sets, const Model *model, Arena *arena) {
    const size_t input_count = sets->info->input_count;
    g_autofree uint32_t *components = model_find_dependent_inputs(model);
    g_autofree bool *has_dependents = g_new0(bool, input_count);
    for (uint32_t i = 0; i < input_count; i++) {
        sets->dependent_sets[i] = NO_SET;
        has_dependents[components[i]] |= components[i] != i;
    }
    for (uint32_t i = 0; i < input_count; i++)
        if (has_dependents[i])
            add_dependent_set(sets, components, i, arena);
}

const SensitivitySets *sensitivity_sets_resolve(const Spec *spec, const Model *model,
                                                EstimatorConfig *config, Error *error) {
    enum { MAX_FACTOR_COUNT = 1 << 16 };
    Arena *arena = spec->arena;
    SensitivitySets *sets = ARENA_NEW(arena, SensitivitySets, 1);
    const ModelInfo *info = sets->info = model_get_info(model);
    sets->first_factors = ARENA_NEW(arena, uint32_t, info->input_count + 1);
    for (size_t i = 0; i < info->input_count; i++)
        sets->first_factors[i + 1] =
            sets->first_factors[i] + (uint32_t)count_factors(&info->inputs[i]);
    const size_t factor_count = sets->first_factors[info->input_count];
    if (factor_count == 0) {
        fail_field(error, ERROR_INAPPLICABLE_FIELD, "sensitivity",
                   "The model has no random input for its outputs to be sensitive to.");
        return nullptr;
    }
    if (factor_count > MAX_FACTOR_COUNT) {
        reject_size(factor_count, config->output_count, error);
        return nullptr;
    }
    sets->primary_sets = ARENA_NEW(arena, uint32_t, factor_count);
    sets->dependent_sets = ARENA_NEW(arena, uint32_t, info->input_count);
    sets->names = ARENA_NEW(arena, const char *, factor_count + info->input_count);
    if (!assign_primary_sets(sets, spec, error))
        return nullptr;
    size_t pair_count = spec->sensitivity_options.has_second_order
                            ? sets->primary_count * (sets->primary_count - 1) / 2
                            : 0;
    if ((sets->primary_count + pair_count) * config->output_count > MAX_SENSITIVITY_COLUMN_COUNT) {
        reject_size(sets->primary_count + pair_count, config->output_count, error);
        return nullptr;
    }
    add_dependent_sets(sets, model, arena);
    InputPair *pair = sets->pairs = ARENA_NEW(arena, InputPair, pair_count);
    for (uint32_t first = 0; pair_count > 0 && first < sets->primary_count; first++)
        for (uint32_t second = first + 1; second < sets->primary_count; second++)
            *pair++ = (InputPair){first, second};
    config->sensitivity_inputs = sets->names;
    config->sensitivity_count = sets->named_count + pair_count;
    config->input_pairs = sets->pairs;
    config->input_pair_count = pair_count;
    return sets;
}

bool sensitivity_sets_contain(const SensitivitySets *sets, size_t set, uint32_t coordinate) {
    uint32_t input_index = coordinate_layout_find_input(sets->info->layout, coordinate);
    const ModelInput *input = &sets->info->inputs[input_index];
    uint32_t primary_set =
        sets->primary_sets[sets->first_factors[input_index] +
                           (input->elementwise ? coordinate - input->first_coordinate : 0)];
    if (set < sets->named_count)
        return set == primary_set || set == sets->dependent_sets[input_index];
    InputPair pair = sets->pairs[set - sets->named_count];
    return primary_set == pair.first || primary_set == pair.second;
}

size_t sensitivity_sets_count_dependent(const SensitivitySets *sets) {
    return sets->named_count - sets->primary_count;
}

void sensitivity_sets_diagnose(const SensitivitySets *sets, Result *result, Arena *arena) {
    Diagnostic *diagnostics =
        result_reserve_diagnostics(result, sensitivity_sets_count_dependent(sets), arena);
    for (size_t set = sets->primary_count; set < sets->named_count; set++)
        diagnostics[result->diagnostic_count++] = (Diagnostic){
            "dependent_inputs", nullptr,
            arena_printf(arena,
                         "The inputs %s depend on one another. The index of each describes only "
                         "the randomness that its own statement adds, so it changes with the order "
                         "in which they are drawn. Use the row '%s', which is for all of them.",
                         sets->names[set], sets->names[set])};
}
