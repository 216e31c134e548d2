// `estimand restore`: replaces a stopped daemon's database by a backup.
#include <unistd.h>

#include "cli/data_option.h"
#include "cli/terminal.h"
#include "service/data_directory.h"
#include "store/backup.h"

static gboolean keep_tokens;

static const GOptionEntry options[] = {
    {"keep-tokens", 0, 0, G_OPTION_ARG_NONE, &keep_tokens,
     "Keep the backup's tokens that the directory has no record of", nullptr},
    G_OPTION_ENTRY_NULL,
};

static void print_report(const char *source, const RestoreReport *report) {
    report_notice("Verified and restored %s.", source);
    if (report->archive_directory)
        report_notice("The replaced database is in %s. Delete it when it is no longer needed.",
                      report->archive_directory);
    const GPtrArray *owners = report->removed_owners;
    if (owners->len == 0)
        return;
    g_autoptr(GString) names = g_string_new(owners->pdata[0]);
    for (size_t i = 1; i < owners->len; i++)
        g_string_append_printf(names, ", %s", (const char *)owners->pdata[i]);
    report_notice("This directory has no record of the tokens of: %s. They may have been revoked "
                  "since the backup, so they were removed. Create new ones with 'estimand token "
                  "create', or restore again with --keep-tokens.",
                  names->str);
}

static ExitStatus run_restore(char **operands) {
    ExitStatus status;
    const char *directory = data_option_get_directory(&status);
    if (!directory)
        return status;
    Error error;
    int lock_fd = data_directory_lock(directory, &error);
    if (lock_fd < 0) {
        if (error.code == ERROR_CONFLICT)
            error_append(&error, " Stop it before restoring.");
        return report_command_failure(&error);
    }
    g_autofree char *path = data_directory_get_database_path(directory);
    g_autoptr(Arena) arena = arena_new();
    RestoreReport report;
    bool is_restored = store_restore(operands[0], path, keep_tokens, arena, &report, &error);
    close(lock_fd);
    if (!is_restored)
        return report_command_failure(&error);
    print_report(operands[0], &report);
    return STATUS_OK;
}

const Command restore_command = {
    .name = "restore",
    .operands = "FILE",
    .min_operand_count = 1,
    .max_operand_count = 1,
    .summary = "Replace a stopped daemon's database by a backup",
    .details = "Nothing is replaced unless the backup passes verification, and the replaced "
               "database is kept.\nA token that was revoked after the backup stays revoked.\n\n"
               "  estimand restore --data ./lab lab-monday.db\n",
    .shared_options = {data_option_entries},
    .options = options,
    .run = run_restore,
};
