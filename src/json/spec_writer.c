// Serializes specs and protocols. The bytes of a protocol are hashed, so they must never change.
// Every field's writer is here, so that the C library links no parser.
#include <math.h>
#include <sodium.h>

#include "engine/dataset_params.h"
#include "engine/transforms/transform.h"
#include "json/spec_json.h"
#include "json/writer.h"

static void write_optional_number(GString *out, const char *key, double value) {
    if (!isnan(value))
        json_write_number(out, key, value);
}

static void write_dataset_param(GString *out, const DatasetParam *param) {
    json_begin_object(out, param->name);
    json_write_string(out, "dataset", param->dataset_id);
    if (param->is_matrix)
        json_write_strings(out, "columns", param->columns.items, param->columns.count);
    else
        json_write_string(out, "column", param->columns.items[0]);
    json_end_object(out);
}

static void write_params(GString *out, const char *key, const Spec *spec) {
    json_begin_object(out, key);
    for (size_t i = 0; i < spec->param_count; i++) {
        const DatasetParam *dataset = spec_find_dataset_param(spec, spec->params[i].name);
        if (dataset)
            write_dataset_param(out, dataset);
        else
            json_write_array(out, spec->params[i].name, spec->params[i].array);
    }
    json_end_object(out);
}

static void write_transform(GString *out, const char *key, const Transform *transform) {
    json_begin_object(out, key);
    json_begin_array(out, "steps");
    for (size_t i = 0; i < transform->step_count; i++) {
        const TransformStep *step = &transform->steps[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "kind", step->kind->name);
        for (size_t k = 0; k < transform_kind_count_parameters(step->kind); k++)
            if (transform_step_count_values(step, k) > 0)
                json_write_array(out, step->kind->parameters[k].name, step->parameters[k]);
        json_end_object(out);
    }
    json_end_array(out);
    if (transform->center_count > 0)
        json_write_numbers(out, "centers", transform->centers, transform->center_count);
    json_end_object(out);
}

// Default options are omitted, so that equal requests have equal bytes.
static void write_sensitivity(GString *out, const char *key, const Spec *spec) {
    const SensitivityOptions *options = &spec->sensitivity_options;
    if (options->group_count == 0 && !options->has_second_order) {
        json_write_bool(out, key, spec->sensitivity);
        return;
    }
    json_begin_object(out, key);
    if (options->group_count > 0) {
        json_begin_object(out, "groups");
        for (size_t i = 0; i < options->group_count; i++) {
            const SensitivityGroup *group = &options->groups[i];
            json_write_strings(out, group->name, group->inputs.items, group->inputs.count);
        }
        json_end_object(out);
    }
    if (options->has_second_order)
        json_write_integer(out, "order", 2);
    json_end_object(out);
}

static void write_mirrors(GString *out, const char *key, const Spec *spec) {
    json_begin_object(out, key);
    for (size_t i = 0; i < spec->mirror_count; i++)
        json_write_string(out, spec->mirrors[i].input, mirror_names[spec->mirrors[i].mirror]);
    json_end_object(out);
}

// Writes a string, because many JSON parsers round integers above 2^53.
static void write_seed(GString *out, const char *key, uint64_t seed) {
    char digits[INTEGER_TEXT_SIZE];
    integer_to_text(digits, seed);
    json_write_string(out, key, digits);
}

static void write_failure_policy(GString *out, const char *key, const FailurePolicy *policy) {
    json_begin_object(out, key);
    json_write_integer(out, "retries", policy->retries);
    json_write_number(out, "value", policy->value);
    json_end_object(out);
}

static void write_controls(GString *out, const char *key, const Spec *spec) {
    json_begin_array(out, key);
    for (size_t i = 0; i < spec->control_count; i++) {
        const Control *control = &spec->controls[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "output", control->output);
        json_write_string(out, "control", control->control);
        json_write_number(out, "mean", control->mean);
        write_optional_number(out, "coefficient", control->coefficient);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_derived(GString *out, const char *key, const Spec *spec) {
    json_begin_object(out, key);
    for (size_t i = 0; i < spec->derived_count; i++)
        json_write_string(out, spec->derived[i].name, spec->derived[i].expression);
    json_end_object(out);
}

static void write_terms(GString *out, const char *key, const Spec *spec) {
    json_begin_array(out, key);
    for (size_t i = 0; i < spec->term_count; i++) {
        const LevelTerm *term = &spec->terms[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "level", term->level);
        json_write_number(out, "coefficient", term->coefficient);
        json_write_integer(out, "points", term->points);
        json_write_integer(out, "replicates", term->replicates);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_target(GString *out, const char *key, const Target *target) {
    json_begin_object(out, key);
    write_optional_number(out, "absolute", target->absolute);
    write_optional_number(out, "relative", target->relative);
    if (target->outputs.count > 0)
        json_write_strings(out, "outputs", target->outputs.items, target->outputs.count);
    json_end_object(out);
}

static void write_field(GString *out, const Spec *spec, SpecField field) {
    const char *key = spec_field_names[field];
    // clang-format off
    switch (field) {
    case FIELD_MODEL:         json_write_string(out, key, spec->model); break;
    case FIELD_PARAMS:        write_params(out, key, spec); break;
    case FIELD_OUTPUTS:       json_write_strings(out, key, spec->outputs.items, spec->outputs.count); break;
    case FIELD_METHOD:        json_write_string(out, key, method_names[spec->method]); break;
    case FIELD_LEVELS:        json_write_strings(out, key, spec->levels.items, spec->levels.count); break;
    case FIELD_COSTS:         json_write_numbers(out, key, spec->costs, spec->cost_count); break;
    case FIELD_TERMS:         write_terms(out, key, spec); break;
    case FIELD_BUDGET:        json_write_integer(out, key, spec->budget); break;
    case FIELD_MIRROR:        write_mirrors(out, key, spec); break;
    case FIELD_POINTS:        json_write_integer(out, key, spec->points); break;
    case FIELD_REPLICATES:    json_write_integer(out, key, spec->replicates); break;
    case FIELD_DESIGN:        json_write_string(out, key, spec->design); break;
    case FIELD_RANDOMIZATION: json_write_string(out, key, spec->randomization); break;
    case FIELD_BASE:          json_write_integer(out, key, spec->base); break;
    case FIELD_GENERATOR:     json_write_integers(out, key, spec->generator, spec->generator_length); break;
    case FIELD_NODES:         json_write_array(out, key, spec->nodes); break;
    case FIELD_TENT:          json_write_bool(out, key, spec->tent); break;
    case FIELD_DRAWS:         json_write_array(out, key, spec->draws); break;
    case FIELD_TRANSFORM:     write_transform(out, key, &spec->transform); break;
    case FIELD_SEED:          write_seed(out, key, spec->seed); break;
    case FIELD_CONFIDENCE:    json_write_number(out, key, spec->confidence); break;
    case FIELD_ON_FAILURE:    write_failure_policy(out, key, &spec->on_failure); break;
    case FIELD_CONTROLS:      write_controls(out, key, spec); break;
    case FIELD_DERIVED:       write_derived(out, key, spec); break;
    case FIELD_QUANTILES:     json_write_numbers(out, key, spec->quantiles, spec->quantile_count); break;
    case FIELD_EXPECTED_SHORTFALL: json_write_numbers(out, key, spec->shortfalls, spec->shortfall_count); break;
    case FIELD_GRADIENT:      json_write_strings(out, key, spec->gradient.items, spec->gradient.count); break;
    case FIELD_SENSITIVITY:   write_sensitivity(out, key, spec); break;
    case FIELD_TARGET:        write_target(out, key, &spec->target); break;
    case FIELD_KEEP:          json_write_string(out, key, keep_names[spec->keep]); break;
    case FIELD_EVALUATOR:     json_write_string(out, key, evaluator_names[spec->evaluator]); break;
    case SPEC_FIELD_COUNT:    break;
    }
    // clang-format on
}

// An empty field parses as an absent one, so it is omitted to keep the bytes canonical.
static void write_fields(GString *out, const Spec *spec) {
    for (SpecField field = 0; field < SPEC_FIELD_COUNT; field++) {
        size_t start = out->len;
        if (!spec_has_field(spec, field))
            continue;
        write_field(out, spec, field);
        const char *field_text = out->str + start;
        if (g_str_has_suffix(field_text, ":[]") || g_str_has_suffix(field_text, ":{}") ||
            g_str_has_suffix(field_text, ":null"))
            g_string_truncate(out, start);
    }
}

void spec_to_json(GString *out, const char *key, const Spec *spec) {
    json_begin_object(out, key);
    write_fields(out, spec);
    if (spec->name)
        json_write_string(out, "name", spec->name);
    if (spec->tags.count > 0)
        json_write_strings(out, "tags", spec->tags.items, spec->tags.count);
    json_end_object(out);
}

static void write_simulator(GString *out, const Simulator *simulator) {
    json_begin_object(out, nullptr);
    json_write_string(out, "name", simulator->name);
    json_write_string(out, "version", simulator->version);
    json_write_string(out, "config", simulator->config);
    json_begin_array(out, "input_sizes");
    for (size_t i = 0; i < simulator->input_count; i++)
        json_write_integer(out, nullptr, simulator->input_sizes[i]);
    json_end_array(out);
    json_write_integer(out, "output_size", simulator->output_size);
    json_write_bool(out, "deterministic", simulator->deterministic);
    json_end_object(out);
}

static void write_frozen(GString *out, const FrozenFields *frozen) {
    json_begin_object(out, "frozen");
    json_write_integer(out, "stream_version", frozen->stream_version);
    json_write_integer(out, "numerics_version", frozen->numerics_version);
    json_write_integer(out, "dimension", frozen->dimension);
    json_write_integer(out, "random_digits", frozen->random_digits);
    if (frozen->simulator_count > 0) {
        json_begin_array(out, "simulators");
        for (size_t i = 0; i < frozen->simulator_count; i++)
            write_simulator(out, &frozen->simulators[i]);
        json_end_array(out);
    }
    if (frozen->chosen_by) {
        json_write_string(out, "chosen_by", frozen->chosen_by);
        json_write_integer(out, "pilot_evaluations", frozen->pilot_evaluations);
    }
    if (frozen->fitting_round > 0)
        json_write_integer(out, "fitting_round", frozen->fitting_round);
    if (frozen->level_pilot.cost > 0) {
        json_write_number(out, "pilot_cost", frozen->level_pilot.cost);
        json_write_number(out, "pilot_difference", frozen->level_pilot.difference);
        json_write_number(out, "pilot_difference_mcse", frozen->level_pilot.difference_mcse);
    }
    json_end_object(out);
}

GBytes *protocol_to_json(const Spec *protocol) {
    GString *out = g_string_sized_new(1024);
    json_begin_object(out, nullptr);
    write_fields(out, protocol);
    write_frozen(out, &protocol->frozen);
    json_end_object(out);
    return g_string_free_to_bytes(out);
}

char *protocol_compute_hash(GBytes *protocol) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, g_bytes_get_data(protocol, nullptr), g_bytes_get_size(protocol));
    char digits[2 * sizeof hash + 1];
    return g_strconcat("sha256:", sodium_bin2hex(digits, sizeof digits, hash, sizeof hash),
                       nullptr);
}
