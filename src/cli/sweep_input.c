// Turns --grid and --rows into JSON.
#include "cli/sweep_input.h"

#include <inttypes.h>
#include <string.h>

#include "cli/dataset_file.h"
#include "cli/input.h"
#include "json/sweep_request.h"
#include "json/tree.h"
#include "json/writer.h"

static char **grid_axes, *rows_path;

const GOptionEntry sweep_point_options[] = {
    {"grid", 'g', 0, G_OPTION_ARG_FILENAME_ARRAY, &grid_axes,
     "The values of one param; may repeat, for every combination", "NAME=A,B,..."},
    {"rows", 0, 0, G_OPTION_ARG_FILENAME, &rows_path,
     "A CSV file with a column for each param and a row for each point", "FILE"},
    G_OPTION_ENTRY_NULL,
};

// The values are JSON. One list alone, as in K=[90,100], is the list of values.
static bool write_grid_axis(GString *out, const char *axis, Error *error) {
    g_auto(GStrv) name_and_values = g_strsplit(axis, "=", 2);
    g_autofree char *text = g_strv_length(name_and_values) == 2
                                ? g_strconcat("[", name_and_values[1], "]", nullptr)
                                : g_strdup("");
    g_autoptr(Json) list = json_parse(text, strlen(text), JSON_STRICT, error);
    if (!list)
        return fail_field(error, ERROR_INVALID_VALUE, "grid",
                          "Write --grid NAME=0.5,1,2, with JSON numbers, not '%.200s'.", axis);
    const Json *first = json_get_first(list);
    bool is_one_list = json_get_type(first) == JSON_ARRAY && !json_get_next(first);
    json_write_value(out, g_strstrip(name_and_values[0]), is_one_list ? first : list);
    return true;
}

static bool write_grid(GString *out, Error *error) {
    json_begin_object(out, "grid");
    for (char **axis = grid_axes; *axis; axis++)
        if (!write_grid_axis(out, *axis, error))
            return false;
    json_end_object(out);
    return true;
}

// R and pandas save their index as a first column with no name.
static size_t find_first_param_column(const DatasetInfo *dataset) {
    return g_str_equal(dataset->columns[0].name, "column_1");
}

// A DatasetRowHandler.
static void append_rows(void *out, const DatasetInfo *dataset, const double *values,
                        size_t row_count) {
    for (size_t row = 0; row < row_count && dataset->row_count <= MAX_SWEEP_POINT_COUNT; row++) {
        json_begin_object(out, nullptr);
        for (size_t k = find_first_param_column(dataset); k < dataset->column_count; k++)
            json_write_number(out, dataset->columns[k].name,
                              values[row * dataset->column_count + k]);
        json_end_object(out);
    }
}

static bool write_rows(GString *out, Error *error) {
    json_begin_array(out, "rows");
    g_autoptr(CsvImport) import = read_dataset_file(rows_path, append_rows, out, error);
    if (!import)
        return false;
    json_end_array(out);
    const DatasetInfo *dataset = csv_import_get_info(import);
    for (size_t k = find_first_param_column(dataset); k < dataset->column_count; k++) {
        const DatasetColumn *column = &dataset->columns[k];
        if (column->invalid_row)
            return fail_field(error, ERROR_INVALID_VALUE, "rows",
                              "In row %" PRIu64 " of %s, the column '%s' is \"%s\", not a number.",
                              column->invalid_row, rows_path, column->name, column->invalid_cell);
    }
    return dataset->row_count <= MAX_SWEEP_POINT_COUNT ||
           fail_field(error, ERROR_LIMIT_EXCEEDED, "rows",
                      "%s has %" PRIu64 " rows, and the limit on a sweep's points is %d.",
                      rows_path, dataset->row_count, MAX_SWEEP_POINT_COUNT);
}

GString *read_sweep_request(const char *path, Error *error) {
    g_autoptr(GString) text = read_spec_text(path, error);
    g_autoptr(Json) root = text ? json_parse(text->str, text->len, JSON_STRICT, error) : nullptr;
    if (!root)
        return nullptr;
    bool has_point_flags = grid_axes || rows_path;
    if (json_get_member(root, "spec") && !has_point_flags && !has_spec_options())
        return g_steal_pointer(&text);
    if (json_get_member(root, "spec") || !has_point_flags) {
        fail(error, ERROR_INVALID_VALUE,
             "Give a spec with --grid or --rows, or else a whole request, {\"spec\": ..., "
             "\"grid\": ...}, with no flag that changes it.");
        return nullptr;
    }
    json_begin_object(g_string_truncate(text, 0), nullptr);
    json_write_value(text, "spec", root);
    if ((grid_axes && !write_grid(text, error)) || (rows_path && !write_rows(text, error)))
        return nullptr;
    json_end_object(text);
    return g_steal_pointer(&text);
}
