// Reads the grid or the rows of a sweep into axes of JSON text.
#include "json/sweep_request.h"

#include <stdckdint.h>
#include <string.h>

#include "base/text.h"
#include "json/params_json.h"
#include "json/spec_json.h"
#include "json/writer.h"

// Each value is stored with its name, so the axes can be larger than the request. These bound them.
enum { MAX_EXPANSION = 4, MIN_EXPANDED_BYTES = 8 << 20 };

typedef struct {
    const Json *spec, *grid, *rows;
} SweepMembers;

typedef struct {
    const JsonReader *reader;
    GString *members; // of the value that is being written
    GHashTable *dataset_ids;
    const char **param_names; // null-terminated
    size_t param_count;
    size_t remaining_bytes;
} AxisReader;

static bool borrow_value([[maybe_unused]] const JsonReader *reader, const Json *value, void *out) {
    *(const Json **)out = value;
    return true;
}

// Checks `value`, and adds it to the current members as the param `name`.
static bool add_param(AxisReader *axes, const char *name, const Json *value) {
    const char *dataset_id;
    if (!json_check_param(axes->reader, value, &dataset_id))
        return false;
    if (dataset_id)
        g_hash_table_add(axes->dataset_ids, (void *)dataset_id);
    size_t initial_length = axes->members->len;
    json_write_value(axes->members, name, value);
    return !ckd_sub(&axes->remaining_bytes, axes->remaining_bytes,
                    axes->members->len - initial_length) ||
           fail(axes->reader->error, ERROR_LIMIT_EXCEEDED,
                "With the names and defaults of their params, the points are more than %d times "
                "as large as the request. Use shorter names, or fewer points.",
                MAX_EXPANSION);
}

static const char *take_members(AxisReader *axes) {
    const char *members = arena_copy_string(axes->reader->arena, axes->members->str);
    g_string_truncate(axes->members, 0);
    return members;
}

// Adds the keys of `object` to the swept params.
static bool add_param_names(AxisReader *axes, const Json *object, const char *example) {
    if (json_get_type(object) != JSON_OBJECT)
        return json_reject_type(axes->reader, object, example);
    JSON_FOR_EACH (member, object) {
        if (text_find_index(json_get_key(member), axes->param_names) >= 0)
            continue;
        if (axes->param_count == MAX_SWEPT_PARAM_COUNT)
            return json_reject(axes->reader, object, ERROR_LIMIT_EXCEEDED,
                               "exceeds the limit of %d swept params. Sweep a vector instead.",
                               MAX_SWEPT_PARAM_COUNT);
        axes->param_names[axes->param_count++] =
            arena_copy_string(axes->reader->arena, json_get_key(member));
    }
    return true;
}

// As in a spec, x stands for the list [x].
static const Json *get_first_item(const Json *list) {
    return json_get_type(list) == JSON_ARRAY ? json_get_first(list) : list;
}

static size_t count_items(const Json *list) {
    return json_get_type(list) == JSON_ARRAY ? json_get_length(list) : 1;
}

static bool check_point_count(const JsonReader *reader, const Json *value, double count) {
    return count <= MAX_SWEEP_POINT_COUNT ||
           json_reject(reader, value, ERROR_LIMIT_EXCEEDED,
                       "has %.15g points, and the limit is %d. Divide it into several sweeps with "
                       "one seed.",
                       count, MAX_SWEEP_POINT_COUNT);
}

static bool read_grid_axis(AxisReader *axes, const Json *list, NameList *axis) {
    size_t count = count_items(list);
    const char **values = ARENA_NEW(axes->reader->arena, const char *, count);
    *axis = (NameList){values, count};
    const Json *value = get_first_item(list);
    for (size_t i = 0; i < count; i++, value = json_get_next(value)) {
        if (!add_param(axes, json_get_key(list), value))
            return false;
        values[i] = take_members(axes);
    }
    return true;
}

static bool read_grid(AxisReader *axes, const Json *grid, SweepRequest *request) {
    if (!add_param_names(axes, grid, "an object of lists, such as {\"k\": [90, 100]}"))
        return false;
    double point_count = 1;
    JSON_FOR_EACH (list, grid) {
        if (count_items(list) == 0)
            return json_reject(axes->reader, list, ERROR_INVALID_VALUE,
                               "needs at least one value.");
        point_count *= (double)count_items(list);
    }
    if (!check_point_count(axes->reader, grid, point_count))
        return false;
    request->point_count = (uint64_t)point_count;
    NameList *lists = ARENA_NEW(axes->reader->arena, NameList, axes->param_count);
    request->axes = lists;
    JSON_FOR_EACH (list, grid)
        if (!read_grid_axis(axes, list, &lists[request->axis_count++]))
            return false;
    return true;
}

// A param that `row` omits takes its element of `defaults`, if that is a number.
static bool read_row(AxisReader *axes, const Json *row, const Json *const *defaults) {
    JSON_FOR_EACH (member, row)
        if (json_get_type(member) == JSON_NULL)
            return json_reject_type(axes->reader, member, "a number");
    for (size_t k = 0; k < axes->param_count; k++) {
        const char *name = axes->param_names[k];
        const Json *value = json_get_member(row, name);
        if (!value && json_get_type(defaults[k]) != JSON_NUMBER)
            return json_reject(axes->reader, row, ERROR_MISSING_FIELD,
                               "has no '%.100s'. Give it in every row, or as a number in the "
                               "spec's `params`.",
                               name);
        if (!add_param(axes, name, value ? value : defaults[k]))
            return false;
    }
    return true;
}

static bool read_rows(AxisReader *axes, const Json *rows, const Json *spec, SweepRequest *request) {
    size_t count = count_items(rows);
    if (!check_point_count(axes->reader, rows, (double)count))
        return false;
    const Json *row = get_first_item(rows);
    for (size_t i = 0; i < count; i++, row = json_get_next(row))
        if (!add_param_names(axes, row, "an object of params, such as {\"k\": 90}"))
            return false;
    const Json *defaults[MAX_SWEPT_PARAM_COUNT];
    for (size_t k = 0; k < axes->param_count; k++)
        defaults[k] = json_unwrap(
            json_get_member(json_unwrap(json_get_member(spec, "params")), axes->param_names[k]));
    Arena *arena = axes->reader->arena;
    const char **values = ARENA_NEW(arena, const char *, count);
    row = get_first_item(rows);
    for (size_t i = 0; i < count; i++, row = json_get_next(row)) {
        if (!read_row(axes, row, defaults))
            return false;
        values[i] = take_members(axes);
    }
    request->axes = arena_copy(arena, &(NameList){values, count}, 1, sizeof(NameList));
    request->axis_count = 1;
    request->point_count = count;
    return true;
}

static const char *serialize_spec(const Json *spec, Arena *arena) {
    GString *out = arena_new_string(arena);
    json_begin_object(out, nullptr);
    JSON_FOR_EACH (member, spec)
        if (!g_str_equal(json_get_key(member), "seed") || !json_is_absent(member))
            json_write_value(out, json_get_key(member), member);
    json_end_object(out);
    return out->str;
}

static bool read_members(const JsonReader *reader, SweepMembers *members) {
    static const JsonField fields[] = {
        {"spec", borrow_value, offsetof(SweepMembers, spec), "Give the job to repeat."},
        {"grid", borrow_value, offsetof(SweepMembers, grid), nullptr},
        {"rows", borrow_value, offsetof(SweepMembers, rows), nullptr},
        {},
    };
    if (!json_read_object(reader, reader->root, fields, members))
        return false;
    members->spec = json_unwrap(members->spec);
    if (json_get_type(members->spec) != JSON_OBJECT)
        return json_reject_type(reader, members->spec, "an object");
    if (members->grid && members->rows)
        return fail_field(reader->error, ERROR_INAPPLICABLE_FIELD, "rows",
                          "Give either `grid` or `rows`, not both.");
    return members->grid || members->rows ||
           fail_field(reader->error, ERROR_MISSING_FIELD, "grid",
                      "Give the points: a `grid` such as {\"k\": [90, 100]}, or `rows` such as "
                      "[{\"k\": 90}, {\"k\": 100}].");
}

bool sweep_request_from_json(const char *text, size_t length, Arena *arena, SweepRequest *request,
                             Error *error) {
    g_autoptr(Json) root = json_parse(text, length, JSON_STRICT, error);
    JsonReader reader = {root, arena, error};
    SweepMembers members = {};
    if (!root || !read_members(&reader, &members))
        return false;
    g_autoptr(GHashTable) dataset_ids = g_hash_table_new(g_str_hash, g_str_equal);
    AxisReader axes = {.reader = &reader,
                       .members = arena_new_string(arena),
                       .dataset_ids = dataset_ids,
                       .param_names = ARENA_NEW(arena, const char *, MAX_SWEPT_PARAM_COUNT + 1),
                       .remaining_bytes = MAX_EXPANSION * length + MIN_EXPANDED_BYTES};
    *request = (SweepRequest){.spec = serialize_spec(members.spec, arena),
                              .field = members.grid ? "grid" : "rows"};
    if (members.grid ? !read_grid(&axes, json_unwrap(members.grid), request)
                     : !read_rows(&axes, members.rows, members.spec, request))
        return false;
    request->param_names = (NameList){axes.param_names, axes.param_count};
    unsigned id_count;
    request->dataset_ids.items =
        arena_adopt(arena, g_hash_table_get_keys_as_array(dataset_ids, &id_count), g_free);
    request->dataset_ids.count = id_count;
    return request->param_names.count > 0 || fail_field(error, ERROR_INVALID_VALUE, request->field,
                                                        "`%s` names no param.", request->field);
}

const char *sweep_request_get_first_params(const SweepRequest *request, Arena *arena) {
    GString *params = arena_new_string(arena);
    json_begin_object(params, nullptr);
    for (size_t i = 0; i < request->axis_count; i++)
        json_write_raw(params, nullptr, request->axes[i].items[0]);
    json_end_object(params);
    return params->str;
}

Spec *sweep_point_from_json(const char *spec, const char *params, Error *error) {
    g_autoptr(Spec) point = spec_from_json(spec, strlen(spec), error);
    return point && spec_override_params(point, params, error) ? g_steal_pointer(&point) : nullptr;
}
