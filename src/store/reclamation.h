// Background removal of deleted jobs' units and answers, of deleted datasets, and of free pages. It
// works in slices, because removing a gibibyte in one transaction would block every other write for
// a second.
#pragma once

#include "store/store.h"

// Returns whether the rows of any deleted job or dataset remain to be removed.
bool reclamation_is_due(Db *db);

// Removes one slice of deleted rows or, if there are none, truncates some free pages from the file.
// Returns whether work remains.
bool reclamation_run_slice(Db *db);
