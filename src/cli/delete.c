// `estimand delete`: frees the stored units of jobs and, with --purge, their model and params.
#include "cli/job_action.h"

static gboolean purge;

static const GOptionEntry options[] = {
    {"purge", 0, 0, G_OPTION_ARG_NONE, &purge,
     "Also erase the model and params; the job can no longer be replayed", nullptr},
    G_OPTION_ENTRY_NULL,
};

static ExitStatus delete_jobs(char **ids) {
    JobAction action = {.path_suffix = purge ? "?purge=true" : "",
                        .is_delete = true,
                        .outcome = purge ? "units, model and params erased" : "units deleted"};
    return apply_job_action(action, ids);
}

const Command delete_command = {
    .name = "delete",
    .operands = "ID...",
    .min_operand_count = 1,
    .max_operand_count = UINT_MAX,
    .summary = "Free the storage of jobs that have ended",
    .details = "The result and the hashes stay on record.\n" CLIENT_HELP "Examples:\n"
               "  estimand delete ID\n"
               "  estimand delete --purge $(estimand jobs --tag scratch --all --ids)",
    .options = options,
    .shared_options = {client_options},
    .run = delete_jobs,
};
