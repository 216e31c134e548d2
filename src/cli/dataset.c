// `estimand dataset`: uploads, inspects, lists, shows and deletes datasets.
#include <string.h>

#include "cli/dataset_file.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/number_format.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "json/dataset_json.h"

enum { MAX_LISTED_NAMES_LENGTH = 60 };

static gboolean print_csv;

static const GOptionEntry options[] = {
    {"csv", 0, 0, G_OPTION_ARG_NONE, &print_csv, "With show: print the values, as CSV", nullptr},
    G_OPTION_ENTRY_NULL,
};

// Returns the strings of `list` with commas between them, and "..." for any beyond `max_length`.
static char *join_names(const Json *list, size_t max_length) {
    GString *text = g_string_new(nullptr);
    JSON_FOR_EACH (item, list) {
        const char *name = json_get_string(item);
        bool is_omitted = !name || text->len + strlen(name) > max_length;
        g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "", is_omitted ? "..." : name);
        if (is_omitted)
            break;
    }
    return g_string_free(text, false);
}

// The id alone goes to standard output if `is_id_only`, so that a script can capture it.
static void print_dataset(const Json *dataset, bool is_id_only) {
    if (json_output_requested) {
        print_json(dataset);
        return;
    }
    void (*print)(const char *format, ...) = is_id_only ? report_notice : print_line;
    print_line("%s", get_text_member(dataset, "id"));
    g_autofree char *columns = join_names(json_get_member(dataset, "columns"), SIZE_MAX / 2);
    print("%s rows of: %s", format_count(get_number_member(dataset, "row_count")).text, columns);
    JSON_FOR_EACH (column, json_get_member(dataset, "unusable_columns"))
        print("'%s' cannot be a param: row %.0f has \"%s\".", get_text_member(column, "name"),
              get_number_member(column, "row"), get_text_member(column, "cell"));
}

static ExitStatus upload_dataset(const char *file_path) {
    g_autoptr(Client) client = client_new();
    if (client_get_status(client) != STATUS_OK)
        return client_get_status(client);
    Error error;
    FILE *file = open_input(file_path, &error);
    if (!file)
        return report_error(&error);
    g_autoptr(GString) path = g_string_new("/v1/datasets?");
    append_csv_options(path);
    g_autoptr(Json) dataset =
        client_send_request(client, (ClientRequest){.path = path->str, .csv_file = file});
    close_input(file);
    if (dataset)
        print_dataset(dataset, true);
    return client_get_status(client);
}

static ExitStatus inspect_dataset(const char *path) {
    Error error;
    g_autoptr(CsvImport) import = read_dataset_file(path, nullptr, nullptr, &error);
    if (!import)
        return report_error(&error);
    g_autoptr(GString) text = g_string_new(nullptr);
    dataset_to_json(text, csv_import_get_info(import), (NameList){});
    g_autoptr(Json) dataset = json_parse(text->str, text->len, JSON_ANY_SIZE, &error);
    print_dataset(dataset, true);
    return STATUS_OK;
}

static ExitStatus show_dataset(const char *id) {
    g_autoptr(Client) client = client_new();
    g_autofree char *path = format_resource_path("datasets", id, print_csv ? "?format=csv" : "");
    g_autoptr(Json) dataset =
        print_csv ? nullptr : client_send_request(client, (ClientRequest){.path = path});
    if (print_csv)
        client_print_reply(client, path);
    else if (dataset)
        print_dataset(dataset, false);
    return client_get_status(client);
}

static ExitStatus delete_dataset(const char *id) {
    g_autoptr(Client) client = client_new();
    g_autofree char *path = format_resource_path("datasets", id, "");
    g_autoptr(Json) dataset =
        client_send_request(client, (ClientRequest){.path = path, .is_delete = true});
    if (dataset && json_output_requested)
        print_json(dataset);
    else if (dataset)
        print_line("Dataset %s: deleted", get_text_member(dataset, "id"));
    return client_get_status(client);
}

static void add_dataset_row(Table *table, const Json *dataset) {
    g_autofree char *owners =
        join_names(json_get_member(dataset, "owners"), MAX_LISTED_NAMES_LENGTH);
    g_autofree char *columns =
        join_names(json_get_member(dataset, "columns"), MAX_LISTED_NAMES_LENGTH);
    TABLE_ROW(table, get_text_member(dataset, "id"), owners,
              format_count(get_number_member(dataset, "row_count")).text, columns);
}

static ExitStatus list_datasets() {
    g_autoptr(Table) table = table_new("llrl");
    TABLE_ROW(table, "id", "owners", "rows", "columns");
    return print_collection("datasets", table, add_dataset_row);
}

static ExitStatus run_dataset_action(char **operands) {
    static const struct {
        const char *name;
        ExitStatus (*run)(const char *operand);
    } actions[] = {{"upload", upload_dataset},
                   {"inspect", inspect_dataset},
                   {"show", show_dataset},
                   {"delete", delete_dataset}};
    if (print_csv && !g_str_equal(operands[0], "show"))
        return report_usage("--csv is for 'estimand dataset show'.");
    if (g_str_equal(operands[0], "list") && !operands[1])
        return list_datasets();
    for (size_t i = 0; i < G_N_ELEMENTS(actions) && operands[1]; i++)
        if (g_str_equal(operands[0], actions[i].name))
            return actions[i].run(operands[1]);
    return report_usage("Give one of: upload FILE, inspect FILE, list, show ID or delete ID.");
}

const Command dataset_command = {
    .name = "dataset",
    .operands = "upload FILE | inspect FILE | list | show ID | delete ID",
    .min_operand_count = 1,
    .max_operand_count = 2,
    .summary = "Upload a CSV file, to use its columns as params",
    .details =
        "upload prints the dataset's id. inspect prints the same with no daemon. A file named -\n"
        "is standard input. The form of a file is detected, unless flags give it.\n" CLIENT_HELP
        "Examples:\n"
        "  id=$(estimand dataset upload losses.csv)\n"
        "  estimand submit spec.json -p \"x={\\\"dataset\\\": \\\"$id\\\", \\\"column\\\": "
        "\\\"loss\\\"}\"\n"
        "  estimand dataset show $id --csv >losses.csv",
    .options = options,
    .shared_options = {csv_file_options, client_options},
    .run = run_dataset_action,
};
