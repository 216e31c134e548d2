// Prints every page of a list of datasets or of sweeps.
#pragma once

#include "cli/client.h"
#include "cli/table.h"

// Fetches /v1/`collection`, and prints its items as one JSON document with --json, and otherwise in
// `table`, which has its header, by calling `add_row` for each.
ExitStatus print_collection(const char *collection, Table *table,
                            void (*add_row)(Table *table, const Json *item));
