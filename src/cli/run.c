// The `run` command: runs a job in this process.
#include "cli/dataset_file.h"
#include "cli/input.h"
#include "cli/local.h"
#include "cli/terminal.h"

static const GOptionEntry options[] = {
    JSON_OPTION("Print the job document, not a summary"),
    G_OPTION_ENTRY_NULL,
};

static ExitStatus run_job_file(char **operands) {
    ExitStatus usage_status = check_spec_usage(operands[0]);
    if (usage_status != STATUS_OK)
        return usage_status;
    Error error;
    g_autoptr(GString) text = read_spec_text(operands[0], &error);
    return text ? run_locally(text, operands[0], false) : report_error(&error);
}

const Command run_command = {
    .name = "run",
    .operands = "[SPEC.json]",
    .max_operand_count = 1,
    .summary = "Run a job on this machine, with no daemon",
    .details = "A file named - is standard input. Flags replace the spec's fields. A saved job or\n"
               "protocol runs too, as with 'estimand replay'.\n\n"
               "Examples:\n"
               "  estimand run spec.json\n"
               "  estimand run spec.json --param K=110 --seed 1 --json >job.json\n"
               "  estimand run --model asian.txt --method rqmc --points 4096",
    .options = options,
    .shared_options = {spec_options, local_options, dataset_file_options, csv_file_options},
    .run = run_job_file,
};
