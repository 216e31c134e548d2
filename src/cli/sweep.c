// `estimand sweep`: runs a spec at many values of its params, and lists, shows, cancels and deletes
// sweeps.
#include "cli/dataset_file.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/progress.h"
#include "cli/summary.h"
#include "cli/sweep_input.h"
#include "cli/sweep_summary.h"
#include "cli/terminal.h"

static gboolean detach, print_csv, should_wait, purge;

static const GOptionEntry options[] = {
    {"csv", 0, 0, G_OPTION_ARG_NONE, &print_csv, "Print the table as CSV", nullptr},
    {"detach", 'd', 0, G_OPTION_ARG_NONE, &detach, "Print the new sweep's id, and do not wait",
     nullptr},
    {"wait", 'w', 0, G_OPTION_ARG_NONE, &should_wait, "With show: wait for the sweep to end",
     nullptr},
    {"purge", 0, 0, G_OPTION_ARG_NONE, &purge, "With delete: also erase the model and params",
     nullptr},
    G_OPTION_ENTRY_NULL,
};

static Json *fetch_sweep(Client *client, const char *id, const char *query) {
    g_autofree char *path = format_resource_path("sweeps", id, query);
    return client_send_request(client, (ClientRequest){.path = path});
}

// Takes ownership of `sweep`, and returns its document once it has ended; or null.
static Json *wait_for_sweep(Client *client, Json *sweep) {
    ProgressBar bar = progress_start();
    while (job_has_state(sweep, "running")) {
        g_autoptr(Json) previous = sweep;
        const Json *progress = json_get_member(previous, "progress");
        const char *wait_reason = get_text_member(previous, "waiting");
        progress_update(&bar, *wait_reason ? wait_reason : "running",
                        get_number_member(progress, "points_done") +
                            get_number_member(progress, "points_failed"),
                        get_number_member(progress, "points"));
        sweep = fetch_sweep(client, get_text_member(previous, "id"),
                            bar.on_terminal ? "?wait=0.25" : "?wait=30");
    }
    show_status_line(nullptr);
    return sweep;
}

// Takes ownership of `document`, which may be null. The status is a failure unless every point that
// has ended is done.
static ExitStatus print_sweep(Client *client, Json *document) {
    g_autoptr(Json) sweep = document;
    if (!sweep)
        return client_get_status(client);
    g_autofree char *csv_path =
        format_resource_path("sweeps", get_text_member(sweep, "id"), "/results?format=csv");
    if (print_csv ? !client_print_reply(client, csv_path) : !print_sweep_results(client, sweep))
        return client_get_status(client);
    const Json *progress = json_get_member(sweep, "progress");
    if (get_number_member(progress, "points_failed") == 0 &&
        get_number_member(progress, "points_cancelled") == 0)
        return STATUS_OK;
    g_autofree char *state = describe_sweep_state(sweep);
    if (print_csv)
        report_notice("Sweep %s, %s.", get_text_member(sweep, "id"), state);
    return STATUS_FAILED;
}

static ExitStatus start_sweep(const char *path) {
    ExitStatus usage_status = check_spec_usage(path);
    if (usage_status != STATUS_OK)
        return usage_status;
    g_autoptr(Client) client = client_new();
    if (client_get_status(client) != STATUS_OK)
        return client_get_status(client);
    Error error;
    g_autoptr(GString) body = read_sweep_request(path, &error);
    if (!body)
        return report_error(&error);
    g_autoptr(Json) sweep = client_send_request(
        client, (ClientRequest){.path = detach ? "/v1/sweeps" : "/v1/sweeps?wait=0.25",
                                .is_post = true,
                                .body = body,
                                .creates_job = true});
    if (sweep && detach) {
        if (json_output_requested)
            print_json(sweep);
        else
            print_line("%s", get_text_member(sweep, "id"));
        return STATUS_OK;
    }
    if (job_has_state(sweep, "running"))
        report_notice("Waiting for sweep %s. It continues if you stop waiting.",
                      get_text_member(sweep, "id"));
    return print_sweep(client, wait_for_sweep(client, g_steal_pointer(&sweep)));
}

static ExitStatus show_sweep(const char *id) {
    g_autoptr(Client) client = client_new();
    Json *sweep = fetch_sweep(client, id, "");
    return print_sweep(client, should_wait ? wait_for_sweep(client, sweep) : sweep);
}

static ExitStatus end_sweep(const char *id, bool is_delete) {
    g_autoptr(Client) client = client_new();
    g_autofree char *path = format_resource_path("sweeps", id,
                                                 !is_delete ? "/cancel"
                                                 : purge    ? "?purge=true"
                                                            : "");
    g_autoptr(Json) sweep = client_send_request(
        client, (ClientRequest){.path = path, .is_post = !is_delete, .is_delete = is_delete});
    g_autofree char *state = describe_sweep_state(sweep);
    if (sweep && json_output_requested)
        print_json(sweep);
    else if (sweep)
        print_line("Sweep %s, %s%s", get_text_member(sweep, "id"), state,
                   !is_delete ? ""
                   : purge    ? "; units, model and params erased"
                              : "; units deleted");
    return client_get_status(client);
}

static void add_sweep_row(Table *table, const Json *sweep) {
    g_autofree char *state = describe_sweep_state(sweep);
    TABLE_ROW(table, get_text_member(sweep, "id"), get_text_member(sweep, "owner"), state,
              get_text_member(sweep, "name"));
}

static ExitStatus list_sweeps() {
    g_autoptr(Table) table = table_new("llll");
    TABLE_ROW(table, "id", "owner", "state", "name");
    return print_collection("sweeps", table, add_sweep_row);
}

static ExitStatus run_sweep_action(char **operands) {
    const char *action = operands[0] ? operands[0] : "", *id = *action ? operands[1] : nullptr;
    if (print_csv && (json_output_requested || detach))
        return report_usage("--csv cannot be combined with --json or --detach.");
    if (purge && !g_str_equal(action, "delete"))
        return report_usage("--purge is for 'estimand sweep delete'.");
    bool takes_id = g_strv_contains((const char *[]){"show", "cancel", "delete", nullptr}, action);
    if (takes_id != (id != nullptr))
        return report_usage("Give one of: SPEC.json, list, show ID, cancel ID or delete ID.");
    if (g_str_equal(action, "show"))
        return show_sweep(id);
    if (takes_id)
        return end_sweep(id, g_str_equal(action, "delete"));
    return g_str_equal(action, "list") ? list_sweeps() : start_sweep(operands[0]);
}

const Command sweep_command = {
    .name = "sweep",
    .operands = "SPEC.json | list | show ID | cancel ID | delete ID",
    .max_operand_count = 2,
    .summary = "Run a job at many values of its params, and print one table",
    .details =
        "Every point is a job on the daemon, and all have one seed. The exit status is 1 if\n"
        "any point failed or was cancelled.\n" CLIENT_HELP "Examples:\n"
        "  estimand sweep spec.json --grid K=90,100,110 --grid T=0.5,1\n"
        "  estimand sweep spec.json --grid K=$(seq -s, 80 120) --csv >surface.csv\n"
        "  estimand sweep spec.json --rows scenarios.csv --detach\n"
        "  estimand sweep show ID --wait --json",
    .options = options,
    .shared_options = {sweep_point_options, spec_options, csv_file_options, client_options},
    .run = run_sweep_action,
};
