// Streams a file through a CsvImport, and keeps only the columns that a spec uses.
#include "cli/dataset_file.h"

#include <errno.h>
#include <stdio.h>

#include "cli/input.h"
#include "cli/job_filter.h"

enum { READ_BLOCK_BYTES = 1 << 20 };

static char *delimiter, *decimal, *header_row, *first_row, *last_row;
static char **dataset_paths;

// In the order of CSV_OPTION_NAMES.
const GOptionEntry csv_file_options[] = {
    {"delimiter", 0, 0, G_OPTION_ARG_FILENAME, &delimiter,
     "The CSV's: comma, semicolon, tab, pipe or space", "NAME"},
    {"decimal", 0, 0, G_OPTION_ARG_FILENAME, &decimal, "The CSV's decimal mark: point or comma",
     "NAME"},
    {"header-row", 0, 0, G_OPTION_ARG_FILENAME, &header_row,
     "The CSV's header row, from 1; 0 if it has none", "N"},
    {"first-row", 0, 0, G_OPTION_ARG_FILENAME, &first_row, "The CSV's first row of data", "N"},
    {"last-row", 0, 0, G_OPTION_ARG_FILENAME, &last_row, "The CSV's last row of data", "N"},
    G_OPTION_ENTRY_NULL,
};

const GOptionEntry dataset_file_options[] = {
    {"dataset", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &dataset_paths,
     "A CSV file of a dataset that the params refer to; may repeat", "FILE"},
    G_OPTION_ENTRY_NULL,
};

static const char *const option_names[] = {CSV_OPTION_NAMES};
static_assert(G_N_ELEMENTS(csv_file_options) == G_N_ELEMENTS(option_names) + 1);

static const char *get_option_value(size_t index) {
    return *(char **)csv_file_options[index].arg_data;
}

void append_csv_options(GString *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(option_names); i++)
        append_query_parameter(path, option_names[i], get_option_value(i));
}

static bool read_blocks(FILE *stream, CsvImport *import, DatasetRowHandler *handle, void *context,
                        Error *error) {
    g_autofree char *block = g_malloc(READ_BLOCK_BYTES);
    const DatasetInfo *dataset = csv_import_get_info(import);
    for (bool is_last = false; !is_last;) {
        size_t size = fread(block, 1, READ_BLOCK_BYTES, stream);
        if (ferror(stream))
            return fail(error, ERROR_BAD_REQUEST, "It cannot be read: %s.", g_strerror(errno));
        is_last = size < READ_BLOCK_BYTES;
        uint64_t initial_row_count = dataset->row_count;
        if (!csv_import_read(import, block, size, is_last, error))
            return false;
        g_autoptr(GBytes) rows = csv_import_take_rows(import);
        if (handle && dataset->row_count > initial_row_count)
            handle(context, dataset, g_bytes_get_data(rows, nullptr),
                   dataset->row_count - initial_row_count);
    }
    return true;
}

static CsvImport *import_file(const char *path, CsvOptions options, DatasetRowHandler *handle,
                              void *context, Error *error) {
    FILE *stream = open_input(path, error);
    if (!stream)
        return nullptr;
    g_autoptr(CsvImport) import = csv_import_new(options);
    Error cause;
    bool is_read = read_blocks(stream, import, handle, context, &cause);
    close_input(stream);
    if (!is_read)
        fail_field(error, cause.code, cause.field, "%s: %s", path, cause.detail);
    return is_read ? g_steal_pointer(&import) : nullptr;
}

static bool read_csv_flags(CsvOptions *options, Error *error) {
    *options = (CsvOptions){};
    for (size_t i = 0; i < G_N_ELEMENTS(option_names); i++)
        if (!csv_options_set(options, option_names[i], get_option_value(i), error))
            return false;
    return true;
}

CsvImport *read_dataset_file(const char *path, DatasetRowHandler *handle, void *context,
                             Error *error) {
    CsvOptions options;
    return read_csv_flags(&options, error) ? import_file(path, options, handle, context, error)
                                           : nullptr;
}

// The id of a file is known only at its end, so every param that it might serve is collected.
typedef struct {
    const Spec *spec;
    GPtrArray *values; // for each dataset param, a GArray of double
} ParamCollector;

static void collect_params(void *context, const DatasetInfo *dataset, const double *values,
                           size_t row_count) {
    const ParamCollector *collector = context;
    for (size_t i = 0; i < collector->spec->dataset_param_count; i++) {
        const DatasetParam *param = &collector->spec->dataset_params[i];
        g_autofree size_t *positions =
            param->values ? nullptr : dataset_find_columns(dataset, param, &(Error){});
        for (size_t row = 0; positions && row < row_count; row++)
            for (size_t k = 0; k < param->columns.count; k++)
                g_array_append_vals(collector->values->pdata[i],
                                    &values[row * dataset->column_count + positions[k]], 1);
    }
}

// Binds the params of `spec` that are in the file `path`. Fails if there are none.
static bool bind_file(Spec *spec, const char *path, CsvOptions options, Error *error) {
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < spec->dataset_param_count; i++)
        g_ptr_array_add(values, g_array_new(false, false, sizeof(double)));
    g_autoptr(CsvImport) import =
        import_file(path, options, collect_params, &(ParamCollector){spec, values}, error);
    if (!import)
        return false;
    const DatasetInfo *dataset = csv_import_get_info(import);
    bool is_used = false;
    for (size_t i = 0; i < spec->dataset_param_count; i++) {
        const DatasetParam *param = &spec->dataset_params[i];
        bool is_match = g_str_equal(param->dataset_id, dataset->id);
        is_used |= is_match;
        if (!is_match || param->values)
            continue;
        g_autofree size_t *positions = dataset_find_columns(dataset, param, error);
        if (!positions)
            return false;
        size_t count;
        void *items = g_array_steal(values->pdata[i], &count);
        spec_bind_dataset_param(spec, i, g_bytes_new_take(items, count * sizeof(double)));
    }
    return is_used || fail_field(error, ERROR_INVALID_VALUE, "params",
                                 "%s is dataset %s, to which no param refers. Its numbers or its "
                                 "column names differ from those of the file that was uploaded.",
                                 path, dataset->id);
}

bool bind_dataset_files(Spec *spec, Error *error) {
    CsvOptions options;
    if (!read_csv_flags(&options, error))
        return false;
    for (char **path = dataset_paths; path && *path; path++)
        if (!bind_file(spec, *path, options, error) &&
            !(g_file_test(*path, G_FILE_TEST_IS_REGULAR) &&
              bind_file(spec, *path, EXPORTED_CSV_OPTIONS, &(Error){})))
            return false;
    for (size_t i = 0; i < spec->dataset_param_count; i++) {
        const DatasetParam *param = &spec->dataset_params[i];
        if (!param->values)
            return dataset_param_reject(param, "dataset", error,
                                        "The param '%s' is in a dataset. Give its CSV file with "
                                        "--dataset FILE, or fetch that first: estimand dataset "
                                        "show %s --csv >FILE",
                                        param->name, param->dataset_id);
    }
    return true;
}
