// Builds a model's EstimatorConfig from the spec. Time and memory depend on the numbers of inputs
// and outputs, and not on the dimension.
#include "engine/estimator_config.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/gradient/gradient.h"
#include "engine/model_callbacks.h"
#include "ir/passes/symmetry.h"

// Returns a table from each of the null-terminated `names` to its element of `names`.
static GHashTable *index_names(const char *const *names) {
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *const *name = names; *name; name++)
        g_hash_table_insert(table, (void *)*name, (void *)name);
    return table;
}

static bool reject_name(const char *name, const char *expected, const char *const *known_names,
                        const char *field, Error *error) {
    fail_field(error, ERROR_INVALID_VALUE, field, "`%s` names '%s', which is not %s.", field, name,
               expected);
    error_suggest_similar(error, name, known_names);
    return false;
}

// Returns whether `name` is `output`, or the vector or matrix of which `output` is an element.
static bool matches_output(const char *name, const char *output) {
    size_t length = strlen(name);
    return strncmp(name, output, length) == 0 && (!output[length] || output[length] == '[');
}

// Rewrites the spec's mirrors as one per input, in the order of the inputs.
static bool resolve_mirrors(StageModel *model, Spec *spec, Error *error) {
    const ModelInfo *info = model->info;
    if (!spec_has_field(spec, FIELD_MIRROR))
        return true;
    const char **names = ARENA_NEW(spec->arena, const char *, info->input_count + 1);
    for (size_t i = 0; i < info->input_count; i++)
        names[i] = info->inputs[i].name;
    g_autoptr(GHashTable) name_table = index_names(names);
    Mirror *by_input = ARENA_NEW(spec->arena, Mirror, info->input_count);
    for (size_t i = 0; i < spec->mirror_count; i++) {
        const char **name = g_hash_table_lookup(name_table, spec->mirrors[i].input);
        if (!name)
            return reject_name(spec->mirrors[i].input, "an input with coordinates of its own",
                               names, "mirror", error);
        by_input[name - names] = spec->mirrors[i].mirror;
    }
    MirrorChoice *choices = ARENA_NEW(spec->arena, MirrorChoice, info->input_count);
    for (size_t i = 0; i < info->input_count; i++)
        choices[i] = (MirrorChoice){names[i], by_input[i]};
    spec->mirrors = choices;
    spec->mirror_count = info->input_count;
    model->mirrors =
        arena_copy(spec->arena, &(MirrorMap){info->layout, by_input}, 1, sizeof(MirrorMap));
    return true;
}

static bool check_control(const StageModel *model, const Spec *spec, size_t index, Error *error) {
    const ControlVariate *controls = model->config.controls, *control = &controls[index];
    const Control *requested = &spec->controls[index];
    g_autofree char *field = g_strdup_printf("controls[%zu]", index);
    if (model->is_control[control->output])
        return fail_field(error, ERROR_INVALID_VALUE, field,
                          "'%s' is used as a control, so it cannot have a control of its own.",
                          requested->output);
    for (size_t i = 0; i < index; i++) {
        if (controls[i].control != control->control)
            continue;
        if (controls[i].output == control->output)
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "'%s' is a control for '%s' twice. Give it once.", requested->control,
                              requested->output);
        if (controls[i].mean != control->mean)
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "The control '%s' is given two different means.", requested->control);
    }
    return true;
}

// Also names the hidden outputs in `output_names`.
static bool resolve_controls(StageModel *model, const Spec *spec, const char **output_names,
                             Error *error) {
    const ModelInfo *info = model->info;
    ControlVariate *controls = ARENA_NEW(spec->arena, ControlVariate, spec->control_count);
    bool *is_control = ARENA_NEW(spec->arena, bool, model->config.output_count);
    model->is_control = is_control;
    model->config.controls = controls;
    model->config.control_count = spec->control_count;
    for (size_t i = 0; i < spec->control_count; i++) {
        const Control *requested = &spec->controls[i];
        size_t output = 0, control = info->control_outputs[i];
        while (output < info->output_count && !g_str_equal(output_names[output], requested->output))
            output++;
        if (output == info->output_count)
            return reject_name(requested->output, "a scalar output", info->outputs,
                               arena_printf(spec->arena, "controls[%zu].output", i), error);
        controls[i] = (ControlVariate){output, control, requested->mean, requested->coefficient};
        is_control[control] = true;
        if (!output_names[control])
            output_names[control] = requested->control;
    }
    for (size_t i = 0; i < spec->control_count; i++)
        if (!check_control(model, spec, i, error))
            return false;
    return true;
}

// Also names the derivatives, which are the last of `output_names`.
static void resolve_gradient(StageModel *model, const Spec *spec, const char **output_names) {
    NameList params = gradient_list_params(spec);
    const size_t output_count = model->info->output_count;
    const char **name = output_names + model->config.output_count - output_count * params.count;
    for (size_t i = 0; i < output_count; i++)
        for (size_t k = 0; k < params.count; k++)
            *name++ = arena_printf(spec->arena, "d(%s)/d(%s)", output_names[i], params.items[k]);
    model->config.gradient_params = params.items;
    model->config.gradient_count = params.count;
}

static bool check_derived_name(const ModelInfo *info, const char *name, const char *field,
                               Error *error) {
    if (!*name)
        return fail_field(error, ERROR_INVALID_VALUE, "derived", "A derived value needs a name.");
    for (size_t output = 0; output < info->output_count; output++)
        if (matches_output(name, info->outputs[output]))
            return fail_field(error, ERROR_INVALID_VALUE, field,
                              "'%s' is already an output. Give the derived value another name.",
                              name);
    return true;
}

static bool resolve_derived(StageModel *model, const Spec *spec, const ModelSource *source,
                            const Limits *limits, Error *error) {
    size_t output_count = model->info->output_count + spec->derived_count;
    if (output_count > limits->outputs)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "derived",
                          "With the derived ones there are %zu outputs, and the limit is %" PRIu64
                          ". Split them between jobs with one seed.",
                          output_count, limits->outputs);
    // The expressions share one node budget, so that many cost no more to compile than one.
    Limits expression_limits = *limits;
    expression_limits.steps /= MAX(spec->derived_count, 1);
    DerivedOutput *derived = ARENA_NEW(spec->arena, DerivedOutput, spec->derived_count);
    for (size_t i = 0; i < spec->derived_count; i++) {
        const Derived *requested = &spec->derived[i];
        g_autofree char *field = g_strconcat("derived.", requested->name, nullptr);
        if (!check_derived_name(model->info, requested->name, field, error))
            return false;
        Formula *formula =
            formula_compile(requested->expression, model->model, source, &expression_limits, error);
        if (!formula) {
            error_set_field(error, field);
            return false;
        }
        arena_adopt(spec->arena, formula, (GDestroyNotify)formula_free);
        derived[i] = derived_output_from_formula(requested->name, formula);
    }
    model->config.derived = derived;
    model->config.derived_count = spec->derived_count;
    return true;
}

static bool resolve_quantiles(StageModel *model, const Spec *spec, Error *error) {
    const size_t count = spec->quantile_count + spec->shortfall_count;
    if (count * model->info->output_count > MAX_QUANTILE_COUNT)
        return fail_field(error, ERROR_LIMIT_EXCEEDED,
                          spec->quantile_count ? "quantiles" : "expected_shortfall",
                          "%zu quantiles of %zu outputs exceed the limit of %d in total. Request "
                          "fewer, or split the outputs between jobs with one seed.",
                          count, model->info->output_count, MAX_QUANTILE_COUNT);
    double *probabilities = ARENA_NEW(spec->arena, double, count);
    for (size_t i = 0; i < count; i++)
        probabilities[i] = i < spec->quantile_count ? spec->quantiles[i]
                                                    : spec->shortfalls[i - spec->quantile_count];
    model->config.quantiles = probabilities;
    model->config.quantile_count = count;
    model->config.shortfall_count = spec->shortfall_count;
    return true;
}

static bool resolve_sensitivity(StageModel *model, const Spec *spec, Error *error) {
    if (!spec->sensitivity)
        return true;
    model->sensitivity_sets = sensitivity_sets_resolve(spec, model->model, &model->config, error);
    return model->sensitivity_sets;
}

static bool resolve_target(StageModel *model, const Spec *spec, Error *error) {
    if (!spec_has_field(spec, FIELD_TARGET))
        return true;
    size_t reported_count = model->info->output_count;
    size_t output_count = reported_count + spec->derived_count;
    if (spec->target.outputs.count > output_count)
        return fail_field(error, ERROR_INVALID_VALUE, "target.outputs",
                          "`target.outputs` has %zu names, and the job has only %zu outputs.",
                          spec->target.outputs.count, output_count);
    const char **names = ARENA_NEW(spec->arena, const char *, output_count + 1);
    const size_t quantile_count = model->config.quantile_count;
    bool *is_targeted =
        ARENA_NEW(spec->arena, bool, output_count + reported_count * quantile_count);
    for (size_t output = 0; output < output_count; output++) {
        names[output] = output < reported_count ? model->info->outputs[output]
                                                : spec->derived[output - reported_count].name;
        is_targeted[output] = spec->target.outputs.count == 0;
    }
    for (size_t i = 0; i < spec->target.outputs.count; i++) {
        const char *name = spec->target.outputs.items[i];
        bool is_found = false;
        for (size_t output = 0; output < output_count; output++)
            if (matches_output(name, names[output]))
                is_found = is_targeted[output] = true;
        if (!is_found)
            return reject_name(name, "an output", names, "target.outputs", error);
    }
    for (size_t i = 0; i < reported_count * quantile_count; i++)
        is_targeted[output_count + i] = is_targeted[i / quantile_count];
    model->is_targeted = is_targeted;
    return true;
}

// Returns, per output, whether all units are provably equal: pairs under `mirrors`, or, if that is
// null, units of any kind.
static const bool *prove_exact_outputs(const StageModel *model, const Spec *spec,
                                       const MirrorMap *mirrors) {
    const EstimatorConfig *config = &model->config;
    bool *is_exact = ARENA_NEW(spec->arena, bool, config->output_count);
    graph_prove_exact(model->info->graph, model->info->output_nodes, config->output_count, mirrors,
                      is_exact);
    // A failure of one output substitutes `on_failure.value` for all, and only an exact output is
    // known not to fail.
    if (!isnan(spec->on_failure.value) && memchr(is_exact, false, config->output_count))
        memset(is_exact, false, config->output_count);
    for (size_t i = 0; i < config->control_count; i++)
        is_exact[config->controls[i].output] &= is_exact[config->controls[i].control];
    return is_exact;
}

bool estimator_config_resolve(StageModel *model, Spec *spec, const ModelSource *source,
                              const Limits *limits, Error *error) {
    const ModelInfo *info = model->info;
    EstimatorConfig *config = &model->config;
    config->confidence = spec->confidence;
    config->output_count = info->output_count + info->hidden_count;
    config->hidden_count = info->hidden_count;
    config->table_error = program_get_table_error(model->compilation->program);
    const char **output_names = ARENA_NEW(spec->arena, const char *, config->output_count + 1);
    config->outputs = memcpy(output_names, info->outputs, info->output_count * sizeof(char *));
    resolve_gradient(model, spec, output_names);
    if (!resolve_mirrors(model, spec, error) ||
        !resolve_controls(model, spec, output_names, error) ||
        !resolve_derived(model, spec, source, limits, error) ||
        !resolve_quantiles(model, spec, error) || !resolve_sensitivity(model, spec, error) ||
        !resolve_target(model, spec, error))
        return false;
    config->exact = prove_exact_outputs(model, spec, nullptr);
    if (model->mirrors)
        model->exact_for_pairs = prove_exact_outputs(model, spec, model->mirrors);
    return true;
}
