// Pages of the events that record each job's end, and long polls for the next one.
#pragma once

#include "service/service.h"
#include "store/events.h"

// Selects the events that follow the request, whatever the store holds.
constexpr EventId AFTER_LATEST_EVENT = -1;

typedef struct {
    JobFilter filter;
    EventId cursor; // the last event that was examined
    size_t limit;

    // Set by service_read_events.
    bool is_at_end;     // no event follows `cursor`
    uint64_t end_count; // the jobs that this daemon had ended before the read
} EventQuery;

// Appends matching events to `events`, an array of EventRecord, and advances `query`. The work is
// bounded, so it may append none and leave `is_at_end` false. May block.
bool service_read_events(Service *service, EventQuery *query, GArray *events, Error *error);

// Calls `waiter->done` once any job has ended since the last read of `query`, or at `deadline`, or
// when the daemon stops. It may be called at once.
void service_wait_for_event(Service *service, const EventQuery *query, Deadline deadline,
                            JobWaiter *waiter);
