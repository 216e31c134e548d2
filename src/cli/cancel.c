// `estimand cancel`: stops queued or running jobs.
#include "cli/job_action.h"

static ExitStatus cancel_jobs(char **ids) {
    return apply_job_action((JobAction){.path_suffix = "/cancel"}, ids);
}

const Command cancel_command = {
    .name = "cancel",
    .operands = "ID...",
    .min_operand_count = 1,
    .max_operand_count = UINT_MAX,
    .summary = "Stop jobs that are queued or running",
    .details = CLIENT_HELP "Example:\n"
                           "  estimand cancel $(estimand jobs --tag sweep --all --ids)",
    .shared_options = {client_options},
    .run = cancel_jobs,
};
