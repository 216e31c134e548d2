// Finds and binds the dataset params of a spec.
#include "engine/dataset_params.h"

#include <stdlib.h>
#include <string.h>

bool dataset_id_is_valid(const char *text) {
    return strspn(text, "0123456789abcdef") == DATASET_ID_LENGTH && !text[DATASET_ID_LENGTH];
}

// `item` is a NamedArray or a DatasetParam, each of which starts with its name.
static int compare_name(const void *name, const void *item) {
    return strcmp(name, *(const char *const *)item);
}

const DatasetParam *spec_find_dataset_param(const Spec *spec, const char *name) {
    if (spec->dataset_param_count == 0)
        return nullptr;
    return bsearch(name, spec->dataset_params, spec->dataset_param_count, sizeof(DatasetParam),
                   compare_name);
}

void spec_bind_dataset_param(Spec *spec, size_t index, GBytes *values) {
    DatasetParam *param = &spec->dataset_params[index];
    param->values = arena_adopt(spec->arena, values, (GDestroyNotify)g_bytes_unref);
    size_t row_count = g_bytes_get_size(values) / sizeof(double) / param->columns.count;
    Shape shape = {param->is_matrix ? 2 : 1, {row_count, param->columns.count}};
    NamedArray *named = bsearch(param->name, (NamedArray *)spec->params, spec->param_count,
                                sizeof *named, compare_name);
    named->array = (Array){shape, g_bytes_get_data(values, nullptr)};
}

NameList spec_list_dataset_ids(const Spec *spec, Arena *arena) {
    const char **ids = ARENA_NEW(arena, const char *, spec->dataset_param_count);
    for (size_t i = 0; i < spec->dataset_param_count; i++)
        ids[i] = arena_copy_string(arena, spec->dataset_params[i].dataset_id);
    return (NameList){ids, spec->dataset_param_count};
}

size_t spec_get_dataset_bytes(const Spec *spec) {
    size_t bytes = 0;
    for (size_t i = 0; i < spec->dataset_param_count; i++)
        if (spec->dataset_params[i].values)
            bytes += g_bytes_get_size(spec->dataset_params[i].values);
    return bytes;
}

bool spec_check_datasets_bound(const Spec *spec, Error *error) {
    for (size_t i = 0; i < spec->dataset_param_count; i++) {
        const DatasetParam *param = &spec->dataset_params[i];
        if (!param->values)
            return fail_field(error, ERROR_INVALID_VALUE, "params",
                              "The param '%s' is in dataset %s, which is not available here. Give "
                              "its numbers instead.",
                              param->name, param->dataset_id);
    }
    return true;
}
