// The `replay` command: repeats a job on the daemon, or a saved job in this process.
#include <string.h>

#include "cli/dataset_file.h"
#include "cli/follow.h"
#include "cli/input.h"
#include "cli/local.h"

static gboolean detach;

static const GOptionEntry options[] = {DETACH_OPTION(&detach), G_OPTION_ENTRY_NULL};

// A job ID contains no dot and no slash.
static bool is_file_operand(const char *operand) {
    return g_str_equal(operand, "-") || strpbrk(operand, "./") ||
           g_file_test(operand, G_FILE_TEST_IS_REGULAR);
}

static ExitStatus replay_file(const char *path) {
    if (detach)
        return report_usage("--detach is for a job on a daemon, not a file.");
    Error error;
    g_autoptr(GString) text = read_input(path, &error);
    return text ? run_locally(text, path, true) : report_error(&error);
}

static ExitStatus replay_job(char **operands) {
    if (is_file_operand(operands[0]))
        return replay_file(operands[0]);
    if (has_local_options())
        return report_usage(
            "--workers, --digest and --units-file are for a saved file, not an ID.");
    g_autoptr(Client) client = client_new();
    g_autofree char *path = format_job_path(operands[0], "/replay");
    return start_job(client, path, nullptr, detach);
}

const Command replay_command = {
    .name = "replay",
    .operands = "ID|FILE",
    .min_operand_count = 1,
    .max_operand_count = 1,
    .summary = "Run a frozen protocol again, and check that the bits are the same",
    .details = "An ID is replayed on the daemon. A FILE, or - for standard input, is a saved job\n"
               "document or protocol, and runs here with no daemon. The exit status is 5 if the\n"
               "result differs.\n" CLIENT_HELP "Examples:\n"
               "  estimand replay ID\n"
               "  estimand show ID --json >job.json && estimand replay job.json\n"
               "  estimand replay job.json --dataset losses.csv\n"
               "  estimand replay protocol.json --digest DIGEST",
    .options = options,
    .shared_options = {local_options, dataset_file_options, csv_file_options, client_options},
    .run = replay_job,
};
