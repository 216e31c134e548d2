// The option --data, for the commands that work on a daemon's data directory directly.
#pragma once

#include "cli/commands.h"

extern const GOptionEntry data_option_entries[];

// Returns the option's value. If it is absent, reports that, sets `status` and returns null.
const char *data_option_get_directory(ExitStatus *status);

// Returns the path of the directory's database, which the caller frees with g_free. If there is
// none, reports why, sets `status` and returns null.
char *data_option_find_database(ExitStatus *status);
