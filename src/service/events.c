// Reads events from the store, and waits for new ones without missing any.
#include "service/events.h"

#include "service/internal.h"

static uint64_t count_ended_jobs(const Service *service) {
    uint64_t count = 0;
    for (size_t state = 0; state < G_N_ELEMENTS(service->ended_counts); state++)
        count += service->ended_counts[state];
    return count;
}

bool service_read_events(Service *service, EventQuery *query, GArray *events, Error *error) {
    query->end_count = count_ended_jobs(service);
    Db *db = store_begin_read(service->store);
    if (query->cursor == AFTER_LATEST_EVENT)
        query->cursor = events_get_latest(db);
    query->is_at_end = events_read(db, &query->filter, &query->cursor, query->limit, events);
    return store_end_read(service->store, db, error);
}

// record_job_end counts a job after its commit, and then wakes the waiters. So a job that the read
// did not see either wakes `waiter`, or has changed the count by the time that it is added.
void service_wait_for_event(Service *service, const EventQuery *query, Deadline deadline,
                            JobWaiter *waiter) {
    uint64_t end_count = query->end_count; // `query` may be gone once `waiter` is added
    if (!waiter_list_add(service->waiters, waiter, ANY_JOB, JOB_EVENT_ENDED, deadline))
        completion_invoke(waiter->done, nullptr);
    else if (count_ended_jobs(service) != end_count)
        waiter_list_expire(service->waiters, ANY_JOB);
}
