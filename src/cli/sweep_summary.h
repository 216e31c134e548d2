// Prints a sweep and its table of results.
#pragma once

#include "cli/client.h"

// Returns the sweep's state with its counts, such as "done: 398 of 400 points, 2 failed". The
// caller frees it with g_free.
char *describe_sweep_state(const Json *sweep);

// Fetches the rows of `sweep`, and prints them as a table or, with --json, as its document with the
// additional member `rows`. Returns false if a request failed.
bool print_sweep_results(Client *client, const Json *sweep);
