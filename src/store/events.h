// The table `events`: every job's end, in the order of the commits. The store has one writer, so a
// reader that sees an event also sees every earlier one.
#pragma once

#include "store/jobs.h"

// Increases with each event, also across the restore of a backup. 0 precedes every event.
typedef int64_t EventId;

typedef struct {
    JobId job;
    JobState state;
} EventRecord;

// Appends the event of `job`, which ended at the store time `ended_at`.
void events_add(Db *db, JobId job, int64_t ended_at);

// Returns the id of the latest event, or 0 if there is none.
EventId events_get_latest(Db *db);

// Appends to `events`, an array of EventRecord, the events after `*cursor` whose jobs match
// `filter`, and advances `*cursor` past each event that it examines. It stops once `events` has
// `max_count` elements, or after a bounded amount of work. Returns false if events remain.
bool events_read(Db *db, const JobFilter *filter, EventId *cursor, size_t max_count,
                 GArray *events);
