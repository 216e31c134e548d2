// Writes the units of a local run to a CSV file, as they are merged.
#pragma once

#include <stdio.h>

#include "engine/units.h"

// If `path` is null, every function here does nothing and succeeds.
typedef struct {
    const char *path;
    FILE *stream;
    int write_errno; // of the first write that failed, or 0
} UnitsFile;

// Creates the file, which must not exist, and writes the header row. Call it for each plan of a
// job: it skips a tuning plan, which has no units.
bool units_file_open(UnitsFile *file, const Plan *plan, Error *error);

// Appends a row for each of `units`. A write error is reported by units_file_close.
void units_file_write(UnitsFile *file, const UnitBatch *units);

// Closes the file. If any write failed, reports that, removes the file and returns false.
bool units_file_close(UnitsFile *file);
