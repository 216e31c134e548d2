// `estimand backup`: writes a verified snapshot of a daemon's database.
#include "store/backup.h"
#include "cli/data_option.h"
#include "cli/terminal.h"

static ExitStatus run_backup(char **operands) {
    ExitStatus status;
    g_autofree char *database_path = data_option_find_database(&status);
    if (!database_path)
        return status;
    Error error;
    if (!store_backup(database_path, operands[0], &error))
        return report_command_failure(&error);
    report_notice("Backed up to %s.", operands[0]);
    return STATUS_OK;
}

const Command backup_command = {
    .name = "backup",
    .operands = "FILE",
    .min_operand_count = 1,
    .max_operand_count = 1,
    .summary = "Copy a daemon's database, even while it runs",
    .details =
        "The copy is verified, and never overwrites a file. 'estimand restore' restores it.\n\n"
        "  estimand backup --data ./lab lab-monday.db\n",
    .shared_options = {data_option_entries},
    .run = run_backup,
};
