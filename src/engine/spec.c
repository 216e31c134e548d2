// Creates and copies specs.
#include "engine/spec.h"

#include <math.h>

#include "engine/compilation.h"
#include "engine/dataset_params.h"

const char *const spec_field_names[] = {
#define X(constant, name) name,
    SPEC_FIELDS(X)
#undef X
        nullptr};
const char *const method_names[] = {"iid",  "antithetic", "rqmc", "pilot",
                                    "auto", "multilevel", nullptr};
const char *const keep_names[] = {"units", "summaries", nullptr};
const char *const evaluator_names[] = {"local", "client", "slurm", nullptr};
const char *const mirror_names[] = {"reflect", "half_shift", "keep", nullptr};

Spec *spec_new() {
    Arena *arena = arena_new();
    Spec *spec = ARENA_NEW(arena, Spec, 1);
    spec->arena = arena;
    spec->on_failure.value = NAN;
    spec->target.absolute = spec->target.relative = NAN;
    return spec;
}

void spec_free(Spec *spec) {
    if (spec)
        arena_free(spec->arena);
}

static const char *copy_text(Arena *arena, const char *text) {
    return text ? arena_copy_string(arena, text) : nullptr;
}

static void *copy_items(Arena *arena, const void *items, size_t count, size_t size) {
    return items ? arena_copy(arena, items, count, size) : nullptr;
}

#define COPY_ITEMS(arena, items, count) copy_items(arena, items, count, sizeof *(items))

static Array copy_array(Arena *arena, Array array) {
    return (Array){array.shape, COPY_ITEMS(arena, array.values, shape_size(array.shape))};
}

static NameList copy_names(Arena *arena, NameList names) {
    if (!names.items)
        return names;
    const char **items = ARENA_NEW(arena, const char *, names.count + 1);
    for (size_t i = 0; i < names.count; i++)
        items[i] = copy_text(arena, names.items[i]);
    return (NameList){items, names.count};
}

// The values of a dataset param are shared, not copied.
static NamedArray *copy_params(Arena *arena, const Spec *spec) {
    NamedArray *copy = COPY_ITEMS(arena, spec->params, spec->param_count);
    for (size_t i = 0; i < spec->param_count; i++) {
        copy[i].name = copy_text(arena, copy[i].name);
        if (!spec_find_dataset_param(spec, copy[i].name))
            copy[i].array = copy_array(arena, copy[i].array);
    }
    return copy;
}

static DatasetParam *copy_dataset_params(Arena *arena, const DatasetParam *params, size_t count) {
    DatasetParam *copy = COPY_ITEMS(arena, params, count);
    for (size_t i = 0; i < count; i++) {
        copy[i].name = copy_text(arena, copy[i].name);
        copy[i].dataset_id = copy_text(arena, copy[i].dataset_id);
        copy[i].columns = copy_names(arena, copy[i].columns);
        if (copy[i].values)
            arena_adopt(arena, g_bytes_ref(copy[i].values), (GDestroyNotify)g_bytes_unref);
    }
    return copy;
}

static MirrorChoice *copy_mirrors(Arena *arena, const MirrorChoice *mirrors, size_t count) {
    MirrorChoice *copy = COPY_ITEMS(arena, mirrors, count);
    for (size_t i = 0; i < count; i++)
        copy[i].input = copy_text(arena, copy[i].input);
    return copy;
}

static Control *copy_controls(Arena *arena, const Control *controls, size_t count) {
    Control *copy = COPY_ITEMS(arena, controls, count);
    for (size_t i = 0; i < count; i++) {
        copy[i].output = copy_text(arena, copy[i].output);
        copy[i].control = copy_text(arena, copy[i].control);
    }
    return copy;
}

static Derived *copy_derived(Arena *arena, const Derived *derived, size_t count) {
    Derived *copy = COPY_ITEMS(arena, derived, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = (Derived){copy_text(arena, copy[i].name), copy_text(arena, copy[i].expression)};
    return copy;
}

static SensitivityOptions copy_sensitivity_options(Arena *arena, SensitivityOptions options) {
    SensitivityGroup *groups = COPY_ITEMS(arena, options.groups, options.group_count);
    for (size_t i = 0; i < options.group_count; i++)
        groups[i] = (SensitivityGroup){copy_text(arena, groups[i].name),
                                       copy_names(arena, groups[i].inputs)};
    options.groups = groups;
    return options;
}

static LevelTerm *copy_terms(Arena *arena, const LevelTerm *terms, size_t count) {
    LevelTerm *copy = COPY_ITEMS(arena, terms, count);
    for (size_t i = 0; i < count; i++)
        copy[i].level = copy_text(arena, copy[i].level);
    return copy;
}

Simulator simulator_copy(Arena *arena, Simulator simulator) {
    simulator.name = copy_text(arena, simulator.name);
    simulator.version = copy_text(arena, simulator.version);
    simulator.config = copy_text(arena, simulator.config);
    simulator.last_error = copy_text(arena, simulator.last_error);
    simulator.input_sizes = COPY_ITEMS(arena, simulator.input_sizes, simulator.input_count);
    return simulator;
}

static FrozenFields copy_frozen(Arena *arena, FrozenFields frozen) {
    Simulator *simulators = COPY_ITEMS(arena, frozen.simulators, frozen.simulator_count);
    for (size_t i = 0; i < frozen.simulator_count; i++)
        simulators[i] = simulator_copy(arena, simulators[i]);
    frozen.simulators = simulators;
    frozen.chosen_by = copy_text(arena, frozen.chosen_by);
    return frozen;
}

Spec *spec_copy(const Spec *spec) {
    Spec *copy = spec_new();
    Arena *arena = copy->arena;
    *copy = *spec;
    copy->arena = arena;
    copy->model = copy_text(arena, spec->model);
    copy->params = copy_params(arena, spec);
    copy->dataset_params =
        copy_dataset_params(arena, spec->dataset_params, spec->dataset_param_count);
    copy->outputs = copy_names(arena, spec->outputs);
    copy->levels = copy_names(arena, spec->levels);
    copy->costs = COPY_ITEMS(arena, spec->costs, spec->cost_count);
    copy->terms = copy_terms(arena, spec->terms, spec->term_count);
    copy->mirrors = copy_mirrors(arena, spec->mirrors, spec->mirror_count);
    copy->design = copy_text(arena, spec->design);
    copy->randomization = copy_text(arena, spec->randomization);
    copy->generator = COPY_ITEMS(arena, spec->generator, spec->generator_length);
    copy->nodes = copy_array(arena, spec->nodes);
    copy->draws = copy_array(arena, spec->draws);
    copy->transform = transform_copy(&spec->transform, arena);
    copy->controls = copy_controls(arena, spec->controls, spec->control_count);
    copy->derived = copy_derived(arena, spec->derived, spec->derived_count);
    copy->quantiles = COPY_ITEMS(arena, spec->quantiles, spec->quantile_count);
    copy->shortfalls = COPY_ITEMS(arena, spec->shortfalls, spec->shortfall_count);
    copy->gradient = copy_names(arena, spec->gradient);
    copy->sensitivity_options = copy_sensitivity_options(arena, spec->sensitivity_options);
    copy->target.outputs = copy_names(arena, spec->target.outputs);
    copy->frozen = copy_frozen(arena, spec->frozen);
    copy->compilation = compilation_share(spec->compilation, arena);
    copy->name = copy_text(arena, spec->name);
    copy->tags = copy_names(arena, spec->tags);
    return copy;
}
