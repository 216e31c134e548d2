// The option --data.
#include "cli/data_option.h"

#include "service/data_directory.h"

static char *data_directory;

const GOptionEntry data_option_entries[] = {
    {"data", 0, 0, G_OPTION_ARG_FILENAME, &data_directory, "The daemon's data directory", "DIR"},
    G_OPTION_ENTRY_NULL,
};

const char *data_option_get_directory(ExitStatus *status) {
    if (!data_directory)
        *status = report_usage("Name the daemon's data directory, as in: --data ./lab");
    return data_directory;
}

char *data_option_find_database(ExitStatus *status) {
    if (!data_option_get_directory(status))
        return nullptr;
    Error error;
    char *path = data_directory_find_database(data_directory, &error);
    if (!path)
        *status = report_command_failure(&error);
    return path;
}
