// `estimand compare`: prints the difference between the outputs of two jobs.
#include "cli/client.h"
#include "cli/job_filter.h"
#include "cli/summary.h"
#include "cli/terminal.h"

static void print_comparison(const Json *comparison, char **ids) {
    g_autoptr(GString) out = g_string_new(nullptr);
    append_line(out, "Job %s minus job %s: %s", ids[0], ids[1],
                json_is_true(json_get_member(comparison, "paired"))
                    ? "paired by unit, since they share a random stream"
                    : "independent");
    const Json *outputs = json_get_member(comparison, "outputs");
    append_estimates(out, outputs, get_number_member(comparison, "confidence"));
    JSON_FOR_EACH (output, outputs) {
        if (!json_get_member(output, "note"))
            continue;
        g_string_append_c(out, '\n');
        append_line(out, "! no interval for %s", get_text_member(output, "name"));
        append_paragraph(out, 2, get_text_member(output, "note"));
    }
    print_text(out->str, out->len);
}

static ExitStatus compare_jobs(char **operands) {
    g_autoptr(Client) client = client_new();
    g_autoptr(GString) suffix = g_string_new("/compare?");
    append_query_parameter(suffix, "with", operands[1]);
    g_autofree char *path = format_job_path(operands[0], suffix->str);
    g_autoptr(Json) comparison = client_send_request(client, (ClientRequest){.path = path});
    if (comparison && json_output_requested)
        print_json(comparison);
    else if (comparison)
        print_comparison(comparison, operands);
    return client_get_status(client);
}

const Command compare_command = {
    .name = "compare",
    .operands = "ID OTHER_ID",
    .min_operand_count = 2,
    .max_operand_count = 2,
    .summary = "Estimate the difference between two jobs",
    .details =
        "It prints each output of the first job minus that of the second. Jobs with the same\n"
        "seed are paired by unit, which makes the difference far more precise.\n" CLIENT_HELP
        "Example:\n"
        "  estimand compare ID OTHER_ID --json",
    .shared_options = {client_options},
    .run = compare_jobs,
};
