// Deletes an ended job's units, or purges the job, and updates its owner's quota.
#include "service/internal.h"

typedef struct {
    Service *service;
    JobId id;
    bool should_purge;
    Completion done;
    OwnerId owner;
    uint64_t freed_bytes, stored_bytes;
} JobDeletion;

static void apply_deletion(Db *db, void *context) {
    JobDeletion *deletion = context;
    deletion->owner = jobs_get_owner(db, deletion->id);
    uint64_t initial_bytes = owners_get_stored_bytes(db, deletion->owner);
    (deletion->should_purge ? jobs_purge : jobs_delete_units)(db, deletion->id);
    deletion->stored_bytes = owners_get_stored_bytes(db, deletion->owner);
    deletion->freed_bytes = initial_bytes - deletion->stored_bytes;
}

static void complete_deletion(void *context, const Error *error) {
    g_autofree JobDeletion *deletion = context;
    if (!error) {
        log_event(LOG_INFO, "job_deleted", LOG_JOB(deletion->id),
                  LOG_NUMBER("bytes", deletion->freed_bytes),
                  LOG_TEXT("purge", deletion->should_purge ? "true" : nullptr));
        quotas_set_stored_bytes(deletion->service->quotas, deletion->owner, deletion->stored_bytes);
    }
    completion_invoke(deletion->done, error);
}

void service_delete_job(Service *service, JobId id, bool should_purge, Completion done) {
    JobDeletion *deletion = g_new(JobDeletion, 1);
    *deletion =
        (JobDeletion){.service = service, .id = id, .should_purge = should_purge, .done = done};
    store_write(
        service->store,
        (StoreWrite){.apply = apply_deletion, .done = complete_deletion, .context = deletion});
}
