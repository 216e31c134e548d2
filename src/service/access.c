// Access control: the caller behind a token, and the jobs that a caller may change.
#include "service/internal.h"

bool service_authenticate(Service *service, const char *token, Caller *caller, Error *error) {
    Db *db = store_begin_read(service->store);
    bool is_known = tokens_find_caller(db, token, caller);
    return store_end_read(service->store, db, error) &&
           (is_known ||
            fail(error, ERROR_UNAUTHORIZED, "This token is unknown or has been revoked."));
}

bool service_authorize(Service *service, const Caller *caller, JobId id, Error *error) {
    Db *db = store_begin_read(service->store);
    OwnerId owner = jobs_get_owner(db, id);
    if (!store_end_read(service->store, db, error))
        return false;
    if (!owner)
        return fail_job_not_found(id, error);
    return owner == caller->owner || caller->role == ROLE_ADMIN ||
           fail(error, ERROR_FORBIDDEN, "Only the owner of job %s, or an admin, may do this.",
                job_id_to_text(id).text);
}
