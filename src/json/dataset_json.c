// Writes datasets.
#include "json/dataset_json.h"

#include "base/csv_writer.h"
#include "json/writer.h"

static void write_unusable_column(GString *out, const DatasetColumn *column) {
    json_begin_object(out, nullptr);
    json_write_string(out, "name", column->name);
    json_write_integer(out, "row", column->invalid_row);
    json_write_string(out, "cell", column->invalid_cell);
    json_end_object(out);
}

void dataset_to_json(GString *out, const DatasetInfo *dataset, NameList owner_names) {
    json_begin_object(out, nullptr);
    json_write_string(out, "id", dataset->id);
    json_write_integer(out, "row_count", dataset->row_count);
    json_begin_array(out, "columns");
    for (size_t i = 0; i < dataset->column_count; i++)
        json_write_string(out, nullptr, dataset->columns[i].name);
    json_end_array(out);
    json_begin_array(out, "unusable_columns");
    for (size_t i = 0; i < dataset->column_count; i++)
        if (dataset->columns[i].invalid_row)
            write_unusable_column(out, &dataset->columns[i]);
    json_end_array(out);
    json_write_integer(out, "bytes", dataset_get_bytes(dataset));
    json_write_strings(out, "owners", owner_names.items, owner_names.count);
    json_end_object(out);
}

void dataset_write_csv_header(GString *out, const DatasetInfo *dataset) {
    for (size_t i = 0; i < dataset->column_count; i++)
        csv_write_text(out, dataset->columns[i].name);
    csv_end_row(out);
}

void dataset_write_csv_rows(GString *out, const DatasetInfo *dataset, GBytes *rows) {
    const double *values = g_bytes_get_data(rows, nullptr);
    size_t value_count = g_bytes_get_size(rows) / sizeof *values;
    for (size_t i = 0; i < value_count; i++) {
        if (isnan(values[i]))
            csv_write_text(out, "NaN");
        else
            csv_write_number(out, values[i]);
        if ((i + 1) % dataset->column_count == 0)
            csv_end_row(out);
    }
}
