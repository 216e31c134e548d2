// Reads the units of an ended job in order: from the store, or by recomputing them if the job kept
// only summaries. A cursor holds a MEMORY_REQUEST reservation for its buffers and for one page or
// piece of text, so its caller must hold no other. It is used by one thread at a time.
#pragma once

#include "service/table_query.h"

typedef struct UnitCursor UnitCursor;

// Returns a cursor that is not yet open.
UnitCursor *unit_cursor_new(Service *service, TableQuery query);

// Frees `cursor`, which may be null, and releases its memory. No completion may be pending.
void unit_cursor_free(UnitCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnitCursor, unit_cursor_free)

// Checks the job and waits for the cursor's memory. Call it from a TASK_READ task. `done` is called
// once: on success from a task of the cursor's kind, and with an error from any thread.
void unit_cursor_open(UnitCursor *cursor, Completion done);

// Returns the kind of task from which the open `cursor` must be read.
TaskKind unit_cursor_get_task_kind(const UnitCursor *cursor);

// Appends the JSON reply of the units route to `out`. The page ends early at a limit on its size or
// time. May block.
bool unit_cursor_to_json(UnitCursor *cursor, GString *out, Error *error);

// Appends the next piece of the CSV to `out`; the first begins with the header row. May block.
bool unit_cursor_to_csv(UnitCursor *cursor, GString *out, Error *error);

// Returns whether every selected unit has been read.
bool unit_cursor_is_at_end(const UnitCursor *cursor);

// Returns the open `cursor` to its first unit, and to the CSV's header row.
void unit_cursor_rewind(UnitCursor *cursor);
