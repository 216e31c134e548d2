// Reads and merges params.
#include "json/params_json.h"

#include <stdlib.h>
#include <string.h>

#include "engine/dataset_params.h"

// A param as it is read. `dataset.name` is null unless it comes from a dataset.
typedef struct {
    NamedArray named;
    DatasetParam dataset;
} ParamEntry;

static bool read_dataset_id(const JsonReader *reader, const Json *value, void *out) {
    return json_read_text(reader, value, out) &&
           (dataset_id_is_valid(*(const char **)out) ||
            json_reject_type(reader, value, "the `id` of a dataset, of 64 hexadecimal digits"));
}

static bool read_column(const JsonReader *reader, const Json *value, void *out) {
    const char **names = ARENA_NEW(reader->arena, const char *, 2);
    *(NameList *)out = (NameList){names, 1};
    return json_read_text(reader, value, names);
}

static bool read_dataset_param(const JsonReader *reader, const Json *value, DatasetParam *param) {
    static const JsonField fields[] = {
        {"dataset", read_dataset_id, offsetof(DatasetParam, dataset_id),
         "A param is a number, a list, a matrix, or {\"dataset\": ID, \"column\": NAME}."},
        {"column", read_column, offsetof(DatasetParam, columns), nullptr},
        {"columns", json_read_names, offsetof(DatasetParam, columns), nullptr},
        {},
    };
    if (!json_read_object(reader, value, fields, param))
        return false;
    const Json *object = json_unwrap(value);
    param->is_matrix = !json_is_absent(json_get_member(object, "columns"));
    return param->is_matrix == json_is_absent(json_get_member(object, "column")) ||
           json_reject(reader, value, ERROR_INVALID_VALUE,
                       "must have either `column`, for a vector, or `columns`, for a matrix.");
}

static bool read_param_value(const JsonReader *reader, const Json *value, ParamEntry *entry) {
    if (json_get_member(json_unwrap(value), "dataset")) {
        entry->dataset.name = entry->named.name;
        return read_dataset_param(reader, value, &entry->dataset);
    }
    Array *array = &entry->named.array;
    if (!json_read_array(reader, value, array))
        return false;
    // R writes a scalar as a list of one, which must give the same protocol as the scalar.
    if (array->shape.rank == 1 && array->shape.lengths[0] == 1)
        array->shape = (Shape){};
    return true;
}

static bool read_param(const JsonReader *reader, const Json *value, void *out) {
    ParamEntry *entry = out;
    entry->named.name = arena_copy_string(reader->arena, json_get_key(value));
    return read_param_value(reader, value, entry);
}

bool json_check_param(const JsonReader *reader, const Json *value, const char **dataset_id) {
    ParamEntry entry = {};
    bool is_valid = read_param_value(reader, value, &entry);
    *dataset_id = entry.dataset.dataset_id;
    return is_valid;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const ParamEntry *)a)->named.name, ((const ParamEntry *)b)->named.name);
}

// Sorts `entries`, whose contents the arena of `spec` owns, and makes them its params.
static void set_params(Spec *spec, ParamEntry *entries, size_t count) {
    qsort(entries, count, sizeof *entries, compare_entries);
    NamedArray *params = ARENA_NEW(spec->arena, NamedArray, count);
    size_t dataset_count = 0;
    for (size_t i = 0; i < count; i++) {
        params[i] = entries[i].named;
        dataset_count += entries[i].dataset.name != nullptr;
    }
    spec->params = params;
    spec->param_count = count;
    spec->dataset_params = ARENA_NEW(spec->arena, DatasetParam, dataset_count);
    spec->dataset_param_count = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].dataset.name)
            spec->dataset_params[spec->dataset_param_count++] = entries[i].dataset;
}

static ParamEntry *read_entries(const JsonReader *reader, const Json *value, size_t *count) {
    return json_read_map(reader, value, "{\"r\": 0.05, \"w\": [1, 2]}", read_param,
                         sizeof(ParamEntry), count);
}

bool json_read_params(const JsonReader *reader, const Json *value, void *out) {
    size_t count;
    ParamEntry *entries = read_entries(reader, value, &count);
    if (entries)
        set_params(out, entries, count);
    return entries;
}

bool spec_override_params(Spec *spec, const char *text, Error *error) {
    g_autoptr(Json) root = json_parse(text, strlen(text), JSON_ANY_SIZE, error);
    size_t count;
    const ParamEntry *overrides =
        root ? read_entries(&(JsonReader){root, spec->arena, error}, root, &count) : nullptr;
    if (!overrides)
        return false;
    g_autoptr(GArray) entries = g_array_sized_new(false, false, sizeof(ParamEntry), 1);
    g_array_append_vals(entries, overrides, count);
    for (size_t i = 0; i < spec->param_count; i++) {
        if (json_get_member(root, spec->params[i].name))
            continue;
        const DatasetParam *dataset = spec_find_dataset_param(spec, spec->params[i].name);
        ParamEntry entry = {spec->params[i], dataset ? *dataset : (DatasetParam){}};
        g_array_append_val(entries, entry);
    }
    set_params(spec, &g_array_index(entries, ParamEntry, 0), entries->len);
    spec_mark_given(spec, FIELD_PARAMS);
    return true;
}
