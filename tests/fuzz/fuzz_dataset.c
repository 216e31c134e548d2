// Any bytes as a CSV file, after one byte that selects the options. The result must not depend on
// how the file is divided, and the export of a dataset that a job can use must have its id.
#include "dataset/csv_import.h"
#include "fuzz.h"
#include "json/dataset_json.h"

static CsvOptions decode_options(uint8_t selector) {
    if (selector < 128) // as for every byte of ASCII, apart from control characters
        return (CsvOptions){.header_bytes = selector < '\t' ? selector : 0};
    return (CsvOptions){.delimiter = "\0,; "[selector & 3],
                        .decimal_mark = "\0\0.,"[selector >> 2 & 3],
                        .has_no_header = (selector >> 4 & 3) == 3,
                        .header_row = (selector >> 4 & 3) % 3,
                        .first_row = selector & 64 ? 3 : 0,
                        .last_row = selector & 64 ? 6 : 0};
}

// Returns null, with `error` set, if the file is rejected.
static CsvImport *import_in_two_parts(CsvOptions options, const char *text, size_t size,
                                      size_t first_size, Error *error) {
    g_autoptr(CsvImport) import = csv_import_new(options);
    bool is_read = csv_import_read(import, text, first_size, false, error) &&
                   csv_import_read(import, text + first_size, size - first_size, true, error);
    return is_read ? g_steal_pointer(&import) : nullptr;
}

static bool has_usable_column(const DatasetInfo *dataset) {
    for (size_t i = 0; i < dataset->column_count; i++)
        if (dataset->columns[i].invalid_row == 0)
            return true;
    return false;
}

static void check_export(CsvImport *import) {
    const DatasetInfo *dataset = csv_import_get_info(import);
    g_autoptr(GBytes) rows = csv_import_take_rows(import);
    g_assert(g_bytes_get_size(rows) == dataset_get_bytes(dataset));
    g_autoptr(GString) text = g_string_new(nullptr);
    dataset_write_csv_header(text, dataset);
    dataset_write_csv_rows(text, dataset, rows);
    Error error;
    g_autoptr(CsvImport) copy =
        import_in_two_parts(EXPORTED_CSV_OPTIONS, text->str, text->len, 0, &error);
    if (!copy)
        g_error("An export was rejected: %s", error.detail);
    g_assert_true(g_str_equal(csv_import_get_info(copy)->id, dataset->id));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    CsvOptions options = decode_options(data[0]);
    const char *text = (const char *)data + 1;
    Error error, split_error;
    g_autoptr(CsvImport) whole = import_in_two_parts(options, text, size - 1, 0, &error);
    g_autoptr(CsvImport) split =
        import_in_two_parts(options, text, size - 1, size / 2, &split_error);
    g_assert(!whole == !split);
    if (!whole) {
        check_rejection(&error);
        g_assert_true(g_str_equal(error.detail, split_error.detail));
        return 0;
    }
    g_assert_true(g_str_equal(csv_import_get_info(whole)->id, csv_import_get_info(split)->id));
    if (has_usable_column(csv_import_get_info(whole)))
        check_export(whole);
    return 0;
}
