// The field tables and readers of specs, validation requests and protocols.
#include <math.h>
#include <string.h>

#include "json/params_json.h"
#include "json/reader.h"
#include "json/sensitivity_json.h"
#include "json/spec_json.h"
#include "json/transform_json.h"

// The offset for a reader that fills several members, and so takes the whole spec as `out`.
#define WHOLE_SPEC 0

static bool read_model(const JsonReader *reader, const Json *value, void *out) {
    NameList lines;
    if (!json_read_names(reader, value, &lines))
        return false;
    *(const char **)out =
        arena_adopt(reader->arena, g_strjoinv("\n", (char **)lines.items), g_free);
    return true;
}

#define CHOICE_READER(function, Type, names)                                                       \
    static bool function(const JsonReader *reader, const Json *value, void *out) {                 \
        int choice = json_read_choice(reader, value, names);                                       \
        *(Type *)out = (Type)MAX(choice, 0);                                                       \
        return choice >= 0;                                                                        \
    }

CHOICE_READER(read_method, Method, method_names)
CHOICE_READER(read_keep, KeepPolicy, keep_names)
CHOICE_READER(read_evaluator, EvaluatorType, evaluator_names)
CHOICE_READER(read_mirror, Mirror, mirror_names)

static bool read_costs(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->costs =
        json_read_list(reader, value, json_read_number, sizeof(double), &spec->cost_count);
    return spec->costs;
}

static bool read_term(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"level", json_read_text, offsetof(LevelTerm, level), "Name one of `levels`."},
        {"coefficient", json_read_number, offsetof(LevelTerm, coefficient), nullptr},
        {"points", json_read_count, offsetof(LevelTerm, points), "Give the size of one net."},
        {"replicates", json_read_count, offsetof(LevelTerm, replicates),
         "Give the number of nets."},
        {},
    };
    *(LevelTerm *)out = (LevelTerm){.coefficient = 1};
    return json_read_object(reader, value, fields, out);
}

static bool read_terms(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->terms = json_read_list(reader, value, read_term, sizeof(LevelTerm), &spec->term_count);
    return spec->terms;
}

static bool read_mirror_choice(const JsonReader *reader, const Json *value, void *out) {
    MirrorChoice *choice = out;
    choice->input = arena_copy_string(reader->arena, json_get_key(value));
    return read_mirror(reader, value, &choice->mirror);
}

static bool read_mirrors(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->mirrors = json_read_map(reader, value, "{\"u\": \"half_shift\"}", read_mirror_choice,
                                  sizeof(MirrorChoice), &spec->mirror_count);
    return spec->mirrors;
}

static bool read_generator(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->generator =
        json_read_list(reader, value, json_read_count, sizeof(uint64_t), &spec->generator_length);
    return spec->generator;
}

static bool read_rows(const JsonReader *reader, const Json *value, void *out) {
    Array *rows = out;
    if (!json_read_array(reader, value, rows))
        return false;
    if (rows->shape.rank == 0)
        rows->shape = (Shape){1, {1}};
    return true;
}

static bool read_seed(const JsonReader *reader, const Json *value, void *out) {
    const char *digits = json_get_string(json_unwrap(value));
    if (digits)
        return g_ascii_string_to_unsigned(digits, 10, 0, UINT64_MAX, out, nullptr) ||
               json_reject_type(reader, value, "a whole number from 0 to 2^64 - 1");
    if (json_get_number(json_unwrap(value)) >= 0x1p53)
        return json_reject(reader, value, ERROR_INVALID_VALUE,
                           "is 2^53 or more, where JSON numbers lose digits. Put it in quotes.");
    return json_read_count(reader, value, out);
}

static bool read_failure_policy(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"retries", json_read_count, offsetof(FailurePolicy, retries), nullptr},
        {"value", json_read_number, offsetof(FailurePolicy, value), nullptr},
        {},
    };
    *(FailurePolicy *)out = (FailurePolicy){.value = NAN};
    return json_read_object(reader, value, fields, out);
}

static bool read_control(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"output", json_read_text, offsetof(Control, output), "Name the output to improve."},
        {"control", json_read_text, offsetof(Control, control),
         "Name the variable whose mean is known."},
        {"mean", json_read_number, offsetof(Control, mean), "Give the control's exact mean."},
        {"coefficient", json_read_number, offsetof(Control, coefficient), nullptr},
        {},
    };
    *(Control *)out = (Control){.coefficient = NAN};
    return json_read_object(reader, value, fields, out);
}

static bool read_controls(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->controls =
        json_read_list(reader, value, read_control, sizeof(Control), &spec->control_count);
    return spec->controls;
}

static bool read_expression(const JsonReader *reader, const Json *value, void *out) {
    Derived *derived = out;
    derived->name = arena_copy_string(reader->arena, json_get_key(value));
    return json_read_text(reader, value, &derived->expression);
}

static bool read_derived(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->derived = json_read_map(reader, value, "{\"ratio\": \"a / b\"}", read_expression,
                                  sizeof(Derived), &spec->derived_count);
    return spec->derived;
}

static bool read_quantiles(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->quantiles =
        json_read_list(reader, value, json_read_number, sizeof(double), &spec->quantile_count);
    return spec->quantiles;
}

static bool read_shortfalls(const JsonReader *reader, const Json *value, void *out) {
    Spec *spec = out;
    spec->shortfalls =
        json_read_list(reader, value, json_read_number, sizeof(double), &spec->shortfall_count);
    return spec->shortfalls;
}

static bool read_target(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"absolute", json_read_number, offsetof(Target, absolute), nullptr},
        {"relative", json_read_number, offsetof(Target, relative), nullptr},
        {"outputs", json_read_names, offsetof(Target, outputs), nullptr},
        {},
    };
    *(Target *)out = (Target){.absolute = NAN, .relative = NAN};
    return json_read_object(reader, value, fields, out);
}

static bool read_label(const JsonReader *reader, const Json *value, int max_length,
                       const char **label) {
    return json_read_text(reader, value, label) &&
           (g_utf8_strlen(*label, -1) <= max_length ||
            json_reject(reader, value, ERROR_LIMIT_EXCEEDED,
                        "is longer than the limit of %d characters. Shorten it.", max_length));
}

static bool read_name(const JsonReader *reader, const Json *value, void *out) {
    return g_strcmp0(json_get_string(json_unwrap(value)), "") == 0 ||
           read_label(reader, value, MAX_JOB_NAME_LENGTH, out);
}

static bool read_tag(const JsonReader *reader, const Json *value, void *out) {
    return read_label(reader, value, MAX_TAG_LENGTH, out);
}

// Tags are a set: empty and repeated ones are dropped.
static bool read_tags(const JsonReader *reader, const Json *value, void *out) {
    size_t count;
    const char **given_tags = json_read_list(reader, value, read_tag, sizeof *given_tags, &count);
    if (!given_tags)
        return false;
    if (count > MAX_TAG_COUNT)
        return json_reject(reader, value, ERROR_LIMIT_EXCEEDED,
                           "has %zu tags, and the limit is %d. Give fewer.", count, MAX_TAG_COUNT);
    const char **unique_tags = ARENA_NEW(reader->arena, const char *, count + 1);
    NameList *tags = out;
    tags->items = unique_tags;
    for (size_t i = 0; i < count; i++)
        if (*given_tags[i] && !g_strv_contains(unique_tags, given_tags[i]))
            unique_tags[tags->count++] = given_tags[i];
    return true;
}

static bool read_size(const JsonReader *reader, const Json *value, void *out) {
    uint64_t count = 0;
    bool is_valid = json_read_count(reader, value, &count);
    *(size_t *)out = count;
    return is_valid;
}

static bool read_unsigned(const JsonReader *reader, const Json *value, void *out) {
    uint64_t count = 0;
    bool is_valid = json_read_count(reader, value, &count) &&
                    (count <= UINT_MAX || json_reject_type(reader, value, "below 2^32"));
    *(unsigned *)out = (unsigned)count;
    return is_valid;
}

static bool read_input_sizes(const JsonReader *reader, const Json *value, void *out) {
    Simulator *simulator = out;
    simulator->input_sizes =
        json_read_list(reader, value, read_size, sizeof(size_t), &simulator->input_count);
    return simulator->input_sizes;
}

static const char saved_protocol_hint[] = "Use the protocol as it was saved.";

static bool read_simulator(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"name", json_read_text, offsetof(Simulator, name), saved_protocol_hint},
        {"version", json_read_text, offsetof(Simulator, version), nullptr},
        {"config", json_read_text, offsetof(Simulator, config), nullptr},
        {"input_sizes", read_input_sizes, 0, nullptr},
        {"output_size", read_size, offsetof(Simulator, output_size), saved_protocol_hint},
        {"deterministic", json_read_bool, offsetof(Simulator, deterministic), saved_protocol_hint},
        {},
    };
    return json_read_object(reader, value, fields, out);
}

static bool read_simulators(const JsonReader *reader, const Json *value, void *out) {
    FrozenFields *frozen = out;
    frozen->simulators =
        json_read_list(reader, value, read_simulator, sizeof(Simulator), &frozen->simulator_count);
    return frozen->simulators;
}

static bool read_frozen(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"stream_version", read_unsigned, offsetof(FrozenFields, stream_version),
         saved_protocol_hint},
        {"numerics_version", read_unsigned, offsetof(FrozenFields, numerics_version),
         saved_protocol_hint},
        {"dimension", read_size, offsetof(FrozenFields, dimension), saved_protocol_hint},
        {"random_digits", read_unsigned, offsetof(FrozenFields, random_digits),
         saved_protocol_hint},
        {"simulators", read_simulators, 0, nullptr},
        {"chosen_by", json_read_text, offsetof(FrozenFields, chosen_by), nullptr},
        {"pilot_evaluations", json_read_count, offsetof(FrozenFields, pilot_evaluations), nullptr},
        {"fitting_round", read_unsigned, offsetof(FrozenFields, fitting_round), nullptr},
        {"pilot_cost", json_read_number, offsetof(FrozenFields, level_pilot.cost), nullptr},
        {"pilot_difference", json_read_number, offsetof(FrozenFields, level_pilot.difference),
         nullptr},
        {"pilot_difference_mcse", json_read_number,
         offsetof(FrozenFields, level_pilot.difference_mcse), nullptr},
        {},
    };
    return json_read_object(reader, value, fields, out);
}

// Accepts a field without reading it. validation_from_json reads `at` after the spec.
static bool skip_field([[maybe_unused]] const JsonReader *reader,
                       [[maybe_unused]] const Json *value, [[maybe_unused]] void *out) {
    return true;
}

// Their names are in spec_field_names.
static const JsonField spec_fields[SPEC_FIELD_COUNT] = {
    [FIELD_MODEL] = {.read = read_model,
                     offsetof(Spec, model),
                     "Give the program, such as \"u ~ uniform(0, 1); u^2\"."},
    [FIELD_PARAMS] = {.read = json_read_params, WHOLE_SPEC},
    [FIELD_OUTPUTS] = {.read = json_read_names, offsetof(Spec, outputs)},
    [FIELD_METHOD] = {.read = read_method,
                      offsetof(Spec, method),
                      "Choose antithetic, rqmc or iid; or pilot or auto to have them compared."},
    [FIELD_LEVELS] = {.read = json_read_names, offsetof(Spec, levels)},
    [FIELD_COSTS] = {.read = read_costs, WHOLE_SPEC},
    [FIELD_TERMS] = {.read = read_terms, WHOLE_SPEC},
    [FIELD_BUDGET] = {.read = json_read_count, offsetof(Spec, budget)},
    [FIELD_MIRROR] = {.read = read_mirrors, WHOLE_SPEC},
    [FIELD_POINTS] = {.read = json_read_count, offsetof(Spec, points)},
    [FIELD_REPLICATES] = {.read = json_read_count, offsetof(Spec, replicates)},
    [FIELD_DESIGN] = {.read = json_read_text, offsetof(Spec, design)},
    [FIELD_RANDOMIZATION] = {.read = json_read_text, offsetof(Spec, randomization)},
    [FIELD_BASE] = {.read = json_read_count, offsetof(Spec, base)},
    [FIELD_GENERATOR] = {.read = read_generator, WHOLE_SPEC},
    [FIELD_NODES] = {.read = read_rows, offsetof(Spec, nodes)},
    [FIELD_TENT] = {.read = json_read_bool, offsetof(Spec, tent)},
    [FIELD_DRAWS] = {.read = read_rows, offsetof(Spec, draws)},
    [FIELD_TRANSFORM] = {.read = json_read_transform, offsetof(Spec, transform)},
    [FIELD_SEED] = {.read = read_seed, offsetof(Spec, seed)},
    [FIELD_CONFIDENCE] = {.read = json_read_number, offsetof(Spec, confidence)},
    [FIELD_ON_FAILURE] = {.read = read_failure_policy, offsetof(Spec, on_failure)},
    [FIELD_CONTROLS] = {.read = read_controls, WHOLE_SPEC},
    [FIELD_DERIVED] = {.read = read_derived, WHOLE_SPEC},
    [FIELD_QUANTILES] = {.read = read_quantiles, WHOLE_SPEC},
    [FIELD_EXPECTED_SHORTFALL] = {.read = read_shortfalls, WHOLE_SPEC},
    [FIELD_GRADIENT] = {.read = json_read_names, offsetof(Spec, gradient)},
    [FIELD_SENSITIVITY] = {.read = json_read_sensitivity, WHOLE_SPEC},
    [FIELD_TARGET] = {.read = read_target, offsetof(Spec, target)},
    [FIELD_KEEP] = {.read = read_keep, offsetof(Spec, keep)},
    [FIELD_EVALUATOR] = {.read = read_evaluator, offsetof(Spec, evaluator)},
};

// The additional fields of each kind of document.
enum { MAX_EXTRA_FIELDS = 3 };
typedef JsonField ExtraFields[MAX_EXTRA_FIELDS];

#define LABEL_FIELDS                                                                               \
    {"name", read_name, offsetof(Spec, name), nullptr}, {                                          \
        "tags", read_tags, offsetof(Spec, tags), nullptr                                           \
    }

static const ExtraFields request_fields = {LABEL_FIELDS};
static const ExtraFields validation_fields = {LABEL_FIELDS, {"at", skip_field, 0, nullptr}};
static const ExtraFields protocol_fields = {
    {"frozen", read_frozen, offsetof(Spec, frozen), "This is a spec, and not a saved protocol."}};

static Spec *read_spec(const Json *root, const ExtraFields extra, Error *error) {
    if (extra != protocol_fields && json_get_member(root, "frozen")) {
        fail_field(error, ERROR_UNKNOWN_FIELD, "frozen",
                   "`frozen` marks a saved protocol. Replay it, or remove `frozen` to post it as a "
                   "new job.");
        return nullptr;
    }
    JsonField fields[SPEC_FIELD_COUNT + MAX_EXTRA_FIELDS + 1] = {};
    memcpy(fields, spec_fields, sizeof spec_fields);
    memcpy(fields + SPEC_FIELD_COUNT, extra, sizeof(ExtraFields));
    g_autoptr(Spec) spec = spec_new();
    for (SpecField field = 0; field < SPEC_FIELD_COUNT; field++) {
        fields[field].name = spec_field_names[field];
        if (!json_is_absent(json_get_member(root, spec_field_names[field])))
            spec_mark_given(spec, field);
    }
    JsonReader reader = {root, spec->arena, error};
    return json_read_object(&reader, root, fields, spec) ? g_steal_pointer(&spec) : nullptr;
}

Spec *spec_from_json(const char *text, size_t length, Error *error) {
    g_autoptr(Json) root = json_parse(text, length, JSON_STRICT, error);
    return root ? read_spec(root, request_fields, error) : nullptr;
}

Spec *validation_from_json(const char *text, size_t length, Array *at, Error *error) {
    *at = (Array){};
    g_autoptr(Json) root = json_parse(text, length, JSON_STRICT, error);
    g_autoptr(Spec) spec = root ? read_spec(root, validation_fields, error) : nullptr;
    const Json *point = json_get_member(root, "at");
    // An empty list is kept: it is the one point of a model that has no inputs.
    if (spec && (json_get_type(point) == JSON_ARRAY || !json_is_absent(point))) {
        JsonReader reader = {root, spec->arena, error};
        at->shape.rank = 1;
        at->values =
            json_read_list(&reader, point, json_read_number, sizeof(double), at->shape.lengths);
        if (!at->values)
            return nullptr;
    }
    return g_steal_pointer(&spec);
}

Spec *protocol_from_json(const char *text, size_t length, Error *error) {
    g_autoptr(Json) root = json_parse(text, length, JSON_ANY_SIZE, error);
    return root ? read_spec(root, protocol_fields, error) : nullptr;
}
