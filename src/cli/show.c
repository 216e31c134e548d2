// `estimand show`: prints one job's summary, protocol, units or evaluations.
#include "cli/follow.h"
#include "cli/summary.h"

static gboolean should_wait, show_protocol, show_units, show_evaluations;
static int pilot_number;

static const GOptionEntry options[] = {
    {"wait", 'w', 0, G_OPTION_ARG_NONE, &should_wait, "Wait for the job to end", nullptr},
    {"protocol", 0, 0, G_OPTION_ARG_NONE, &show_protocol,
     "Print the frozen protocol, byte for byte", nullptr},
    {"units", 0, 0, G_OPTION_ARG_NONE, &show_units, "Print every unit, as CSV", nullptr},
    {"evaluations", 0, 0, G_OPTION_ARG_NONE, &show_evaluations,
     "Print every evaluation's inputs and outputs, as CSV", nullptr},
    {"pilot", 0, 0, G_OPTION_ARG_INT, &pilot_number,
     "With --evaluations, print those of this pilot, from 1", "N"},
    G_OPTION_ENTRY_NULL,
};

// Returns the route of what is printed verbatim, for g_free; or null.
static char *format_stream_suffix() {
    if (show_evaluations)
        return g_strdup_printf("/evaluations?format=csv&pilot=%d", pilot_number);
    return g_strdup(show_protocol ? "/protocol" : show_units ? "/units?format=csv" : nullptr);
}

static ExitStatus show_job(char **operands) {
    if (should_wait + show_protocol + show_units + show_evaluations > 1)
        return report_usage("Give only one of --wait, --protocol, --units and --evaluations.");
    if (pilot_number && !show_evaluations)
        return report_usage("--pilot applies only to --evaluations.");
    const char *id = operands[0];
    g_autoptr(Client) client = client_new();
    if (should_wait)
        return follow_job(client, id);
    g_autofree char *suffix = format_stream_suffix();
    if (suffix) {
        g_autofree char *path = format_job_path(id, suffix);
        client_print_reply(client, path);
        return client_get_status(client);
    }
    g_autofree char *path = format_job_path(id, "");
    g_autoptr(Json) job = client_send_request(client, (ClientRequest){.path = path});
    return job ? print_job(job) : client_get_status(client);
}

const Command show_command = {
    .name = "show",
    .operands = "ID",
    .min_operand_count = 1,
    .max_operand_count = 1,
    .summary = "Show a job, its protocol, its units or its evaluations",
    .details = CLIENT_HELP "Examples:\n"
                           "  estimand show ID --wait\n"
                           "  estimand show ID --json >job.json\n"
                           "  estimand show ID --units >units.csv\n"
                           "  estimand show ID --evaluations >runs.csv",
    .options = options,
    .shared_options = {client_options},
    .run = show_job,
};
