// Resolves the columns of a dataset param.
#include "dataset/dataset.h"

#include <inttypes.h>

enum { MAX_LISTED_COLUMN_COUNT = 20 };

bool dataset_param_reject(const DatasetParam *param, const char *member, Error *error,
                          const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *field = g_strdup_printf("params.%s.%s", param->name, member);
    return fail_field(error, ERROR_INVALID_VALUE, field, "%s", detail);
}

static const char *get_columns_member(const DatasetParam *param) {
    return param->is_matrix ? "columns" : "column";
}

static bool reject_missing_column(const DatasetInfo *dataset, const DatasetParam *param,
                                  const char *name, Error *error) {
    g_autofree const char **names = g_new0(const char *, dataset->column_count + 1);
    for (size_t i = 0; i < dataset->column_count; i++)
        names[i] = dataset->columns[i].name;
    dataset_param_reject(param, get_columns_member(param), error,
                         "The dataset has no column '%.200s'.", name);
    error_suggest_similar(error, name, names);
    if (error->suggestion_count > 0)
        return false;
    for (size_t i = 0; i < MIN(dataset->column_count, MAX_LISTED_COLUMN_COUNT); i++)
        error_append(error, "%s'%s'", i == 0 ? " It has " : ", ", names[i]);
    error_append(error, dataset->column_count > MAX_LISTED_COLUMN_COUNT ? " and more." : ".");
    return false;
}

static bool check_column(const DatasetColumn *column, const DatasetParam *param, Error *error) {
    if (column->invalid_row == 0)
        return true;
    g_autofree char *finding = *column->invalid_cell
                                   ? g_strdup_printf("\"%s\", not a number", column->invalid_cell)
                                   : g_strdup("empty");
    return dataset_param_reject(param, get_columns_member(param), error,
                                "In row %" PRIu64 " of the dataset's file, the column '%.200s' is "
                                "%s. A param needs a finite number in every row: correct or "
                                "remove that row, and upload the file again.",
                                column->invalid_row, column->name, finding);
}

size_t *dataset_find_columns(const DatasetInfo *dataset, const DatasetParam *param, Error *error) {
    g_autoptr(GHashTable) columns_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < dataset->column_count; i++)
        g_hash_table_insert(columns_by_name, (void *)dataset->columns[i].name,
                            (void *)&dataset->columns[i]);
    g_autofree size_t *indices = g_new(size_t, param->columns.count);
    for (size_t i = 0; i < param->columns.count; i++) {
        const char *name = param->columns.items[i];
        const DatasetColumn *column = g_hash_table_lookup(columns_by_name, name);
        if (!column)
            reject_missing_column(dataset, param, name, error);
        if (!column || !check_column(column, param, error))
            return nullptr;
        indices[i] = (size_t)(column - dataset->columns);
    }
    return g_steal_pointer(&indices);
}
