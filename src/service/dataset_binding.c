// Resolves dataset params against the store.
#include "service/dataset_binding.h"

#include <inttypes.h>

// The dataset of the latest param, which the next one usually shares.
typedef struct {
    Db *db;
    Arena *arena;
    DatasetRecord dataset;
} DatasetLookup;

bool fail_dataset_missing(const char *id, Error *error) {
    return fail_field(error, ERROR_INVALID_VALUE, "params",
                      "There is no dataset %s. Upload its file: the same content has the same id.",
                      id);
}

// Returns the positions of the columns of `param` in `lookup->dataset`, as dataset_find_columns
// does.
static size_t *resolve_param(DatasetLookup *lookup, const DatasetParam *param, Error *error) {
    if (g_strcmp0(lookup->dataset.info.id, param->dataset_id) != 0) {
        arena_free(lookup->arena);
        lookup->arena = arena_new();
        if (!datasets_get(lookup->db, datasets_find(lookup->db, param->dataset_id), lookup->arena,
                          &lookup->dataset)) {
            fail_dataset_missing(param->dataset_id, error);
            error_set_field(error, arena_printf(lookup->arena, "params.%s.dataset", param->name));
            return nullptr;
        }
    }
    return dataset_find_columns(&lookup->dataset.info, param, error);
}

// An error of the store takes precedence over one that it has caused.
static bool end_lookup(DatasetLookup *lookup, Store *store, Error *error) {
    arena_free(lookup->arena);
    return store_end_read(store, lookup->db, error);
}

bool spec_measure_datasets(const Spec *spec, Store *store, uint64_t max_steps,
                           uint64_t *value_count, Error *error) {
    DatasetLookup lookup = {.db = store_begin_read(store)};
    bool is_valid = true;
    *value_count = 0;
    for (size_t i = 0; i < spec->dataset_param_count && is_valid; i++) {
        const DatasetParam *param = &spec->dataset_params[i];
        g_autofree size_t *positions = resolve_param(&lookup, param, error);
        *value_count += lookup.dataset.info.row_count * param->columns.count;
        is_valid = positions &&
                   (*value_count <= max_steps * DATASET_VALUES_PER_STEP ||
                    fail_field(error, ERROR_LIMIT_EXCEEDED, "params",
                               "With '%s', the params have %" PRIu64 " values from datasets, and "
                               "the limit is %" PRIu64 ". Use fewer rows or columns, or ask the "
                               "operator to raise '[limits] steps'.",
                               param->name, *value_count, max_steps * DATASET_VALUES_PER_STEP));
    }
    return end_lookup(&lookup, store, error) && is_valid;
}

static bool load_param(DatasetLookup *lookup, Spec *spec, size_t index, Error *error) {
    const DatasetParam *param = &spec->dataset_params[index];
    g_autofree size_t *positions = resolve_param(lookup, param, error);
    if (!positions)
        return false;
    size_t column_count = param->columns.count;
    size_t value_count = lookup->dataset.info.row_count * column_count;
    double *values = g_new(double, value_count);
    for (size_t k = 0; k < column_count; k++)
        datasets_read_column(lookup->db, &lookup->dataset, positions[k], values + k, column_count);
    spec_bind_dataset_param(spec, index, g_bytes_new_take(values, value_count * sizeof *values));
    return true;
}

bool spec_load_datasets(Spec *spec, Store *store, Error *error) {
    DatasetLookup lookup = {.db = store_begin_read(store)};
    bool is_loaded = true;
    for (size_t i = 0; i < spec->dataset_param_count && is_loaded; i++)
        is_loaded = spec->dataset_params[i].values || load_param(&lookup, spec, i, error);
    return end_lookup(&lookup, store, error) && is_loaded;
}
