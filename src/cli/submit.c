// `estimand submit`: posts a spec to a daemon, and waits for the result.
#include "cli/follow.h"
#include "cli/input.h"
#include "cli/terminal.h"

static gboolean detach;

static const GOptionEntry options[] = {DETACH_OPTION(&detach), G_OPTION_ENTRY_NULL};

static ExitStatus submit_job(char **operands) {
    ExitStatus usage_status = check_spec_usage(operands[0]);
    if (usage_status != STATUS_OK)
        return usage_status;
    g_autoptr(Client) client = client_new();
    if (client_get_status(client) != STATUS_OK)
        return client_get_status(client);
    Error error;
    g_autoptr(GString) spec = read_spec_text(operands[0], &error);
    return spec ? start_job(client, "/v1/jobs", spec, detach) : report_error(&error);
}

const Command submit_command = {
    .name = "submit",
    .operands = "[SPEC.json]",
    .max_operand_count = 1,
    .summary = "Send a job to a daemon, and wait for its result",
    .details = "A file named - is standard input. Flags replace the spec's fields.\n" CLIENT_HELP
               "Examples:\n"
               "  estimand submit spec.json\n"
               "  estimand submit spec.json --param K=110 --tag sweep --detach",
    .options = options,
    .shared_options = {spec_options, client_options},
    .run = submit_job,
};
