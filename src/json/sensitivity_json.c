// Reads the `sensitivity` field.
#include "json/sensitivity_json.h"

static bool read_group(const JsonReader *reader, const Json *value, void *out) {
    SensitivityGroup *group = out;
    group->name = arena_copy_string(reader->arena, json_get_key(value));
    return json_read_names(reader, value, &group->inputs);
}

static bool read_groups(const JsonReader *reader, const Json *value, void *out) {
    SensitivityOptions *options = out;
    options->groups = json_read_map(reader, value, "{\"soil\": [\"a\", \"b\"]}", read_group,
                                    sizeof(SensitivityGroup), &options->group_count);
    return options->groups;
}

static bool read_order(const JsonReader *reader, const Json *value, void *out) {
    uint64_t order = 0;
    if (!json_read_count(reader, value, &order))
        return false;
    *(bool *)out = order == 2;
    return order == 1 || order == 2 ||
           json_reject(reader, value, ERROR_INVALID_VALUE, "must be 1 or 2.");
}

bool json_read_sensitivity(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"groups", read_groups, 0, nullptr},
        {"order", read_order, offsetof(SensitivityOptions, has_second_order), nullptr},
        {},
    };
    Spec *spec = out;
    if (json_get_type(value) != JSON_OBJECT)
        return json_read_bool(reader, value, &spec->sensitivity);
    spec->sensitivity = true;
    return json_read_object(reader, value, fields, &spec->sensitivity_options);
}
