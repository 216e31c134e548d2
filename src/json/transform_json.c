// Reads transforms from the descriptors of their kinds.
#include "json/transform_json.h"

#define X(descriptor) &descriptor,
static const TransformKind *const kinds[] = {TRANSFORM_KINDS(X)};
#undef X

static bool read_kind(const JsonReader *reader, const Json *value, void *out) {
    const char *names[G_N_ELEMENTS(kinds) + 1] = {};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        names[i] = kinds[i]->name;
    int choice = json_read_choice(reader, value, names);
    *(const TransformKind **)out = kinds[MAX(choice, 0)];
    return choice >= 0;
}

static bool read_scalar(const JsonReader *reader, const Json *value, void *out) {
    double *number = ARENA_NEW(reader->arena, double, 1);
    *(Array *)out = (Array){.values = number};
    return json_read_number(reader, value, number);
}

static bool read_vector(const JsonReader *reader, const Json *value, void *out) {
    Array *vector = out;
    vector->shape.rank = 1;
    vector->values =
        json_read_list(reader, value, json_read_number, sizeof(double), vector->shape.lengths);
    return vector->values;
}

// A number or a flat list is one row.
static bool read_rows(const JsonReader *reader, const Json *value, void *out) {
    Array *rows = out;
    if (!json_read_array(reader, value, rows))
        return false;
    if (rows->shape.rank < 2)
        rows->shape = (Shape){2, {1, shape_size(rows->shape)}};
    return true;
}

static bool read_step(const JsonReader *reader, const Json *value, void *out) {
    static JsonRead *const readers_by_rank[] = {read_scalar, read_vector, read_rows};
    TransformStep *step = out;
    const Json *kind = json_get_member(json_unwrap(value), "kind");
    if (json_is_absent(kind))
        return json_reject(reader, value, ERROR_INVALID_VALUE,
                           "must be an object with a `kind`, as in {\"kind\": \"mixture\", ...}.");
    if (!read_kind(reader, kind, (void *)&step->kind))
        return false;
    JsonField fields[MAX_TRANSFORM_PARAMETERS + 2] = {
        {"kind", read_kind, offsetof(TransformStep, kind), nullptr}};
    for (size_t i = 0; i < transform_kind_count_parameters(step->kind); i++) {
        const TransformParameter *parameter = &step->kind->parameters[i];
        fields[i + 1] =
            (JsonField){parameter->name, readers_by_rank[parameter->rank],
                        offsetof(TransformStep, parameters) + i * sizeof(Array),
                        parameter->is_optional ? nullptr : "This kind of step requires it."};
    }
    return json_read_object(reader, value, fields, step);
}

static bool read_steps(const JsonReader *reader, const Json *value, void *out) {
    Transform *transform = out;
    if (json_get_type(value) == JSON_ARRAY && json_get_length(value) > MAX_TRANSFORM_STEPS)
        return json_reject(reader, value, ERROR_LIMIT_EXCEEDED,
                           "has %zu steps, and the limit is %d.", json_get_length(value),
                           MAX_TRANSFORM_STEPS);
    transform->steps =
        json_read_list(reader, value, read_step, sizeof(TransformStep), &transform->step_count);
    return transform->steps;
}

static bool read_centers(const JsonReader *reader, const Json *value, void *out) {
    Transform *transform = out;
    transform->centers =
        json_read_list(reader, value, json_read_number, sizeof(double), &transform->center_count);
    return transform->centers;
}

bool json_read_transform(const JsonReader *reader, const Json *value, void *out) {
    static const JsonField fields[] = {
        {"steps", read_steps, 0, "Give the transform as the protocol of an `auto` job shows it."},
        {"centers", read_centers, 0, nullptr},
        {},
    };
    return json_read_object(reader, value, fields, out);
}
