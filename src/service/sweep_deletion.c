// Deletes the jobs of a sweep in batches, so that other writes commit in between.
#include "service/internal.h"
#include "service/sweeps.h"

enum { DELETION_BATCH_POINT_COUNT = 500 };

typedef struct {
    Service *service;
    SweepId id;
    bool should_purge;
    Completion done;
    uint64_t first_point; // of the current batch

    // Results of the batch.
    bool is_complete;
    uint64_t next_point, stored_bytes;
    OwnerId owner;
} SweepDeletion;

static void apply_deletion_batch(Db *db, void *context) {
    SweepDeletion *deletion = context;
    SweepPointRecord point;
    size_t count = 0;
    for (deletion->next_point = deletion->first_point;
         count < DELETION_BATCH_POINT_COUNT &&
         sweeps_find_started_point(db, deletion->id, deletion->next_point, &point);
         deletion->next_point = point.index + 1, count++)
        if (point.job)
            (deletion->should_purge ? jobs_purge : jobs_delete_units)(db, point.job);
    deletion->is_complete = count < DELETION_BATCH_POINT_COUNT;
    if (deletion->is_complete)
        sweeps_mark_deleted(db, deletion->id, deletion->should_purge);
    deletion->stored_bytes = owners_get_stored_bytes(db, deletion->owner);
}

static void write_deletion_batch(SweepDeletion *deletion);

static void finish_deletion_batch(void *context, const Error *error) {
    SweepDeletion *deletion = context;
    if (!error)
        quotas_set_stored_bytes(deletion->service->quotas, deletion->owner, deletion->stored_bytes);
    if (!error && !deletion->is_complete) {
        write_deletion_batch(deletion);
        return;
    }
    if (!error)
        log_event(LOG_INFO, "sweep_deleted", LOG_TEXT("sweep", job_id_to_text(deletion->id).text),
                  LOG_TEXT("purge", deletion->should_purge ? "true" : nullptr));
    completion_invoke(deletion->done, error);
    g_free(deletion);
}

static void write_deletion_batch(SweepDeletion *deletion) {
    deletion->first_point = deletion->next_point;
    store_write(deletion->service->store, (StoreWrite){apply_deletion_batch, finish_deletion_batch,
                                                       deletion, .bulk_bytes = BULK_COMMIT_BYTES});
}

void service_delete_sweep(Service *service, const SweepRecord *sweep, bool should_purge,
                          Completion done) {
    SweepDeletion deletion = {service, sweep->id, should_purge, done, .owner = sweep->owner};
    write_deletion_batch(g_memdup2(&deletion, sizeof deletion));
}
