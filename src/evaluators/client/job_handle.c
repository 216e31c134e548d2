// Finds the current run of an ask/tell job, and polls it until it is quiescent.
#include "evaluators/client/job_handle.h"

#include "evaluators/client/clients.h"
#include "store/documents.h"
#include "json/tree.h"

enum { TIMEOUT_SECONDS = 5, POLL_INTERVAL_MICROSECONDS = 300 };

static void refresh_handle(ClientJobHandle *handle) {
    broker_unref(handle->broker);
    CallBroker *broker = handle->broker = client_evaluator_find_broker(handle->service, handle->id);
    // broker_is_stopped is checked second, because job_is_idle may describe the job's next run.
    handle->is_quiescent = broker
                               ? job_is_idle(broker_get_job(broker)) && !broker_is_stopped(broker)
                               : !service_job_is_unfinished(handle->service, handle->id);
}

static bool check_evaluator(Service *service, JobId id, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    if (!service_get_job_metadata(service, id, arena, &job, error))
        return false;
    // Without its model and params, the protocol is small.
    g_autofree char *text = document_purge(DOCUMENT_PROTOCOL, job.protocol.text);
    g_autoptr(Json) protocol = json_parse(text, strlen(text), JSON_STRICT, error);
    const char *evaluator = json_get_string(json_get_member(protocol, "evaluator"));
    return protocol && (g_strcmp0(evaluator, "client") == 0 ||
                        fail(error, ERROR_CONFLICT,
                             "Job %s is evaluated by the server. Ask/tell requires a spec with "
                             "\"evaluator\": \"client\".",
                             job_id_to_text(id).text));
}

bool job_handle_open(ClientJobHandle *handle, Service *service, JobId id, Error *error) {
    *handle = (ClientJobHandle){service, id, .deadline = deadline_from_timeout(TIMEOUT_SECONDS)};
    refresh_handle(handle);
    return handle->broker || check_evaluator(service, id, error);
}

// Returns whether the job has no run for a lasting reason, such as the memory budget.
static bool is_waiting_to_start(const ClientJobHandle *handle) {
    g_autoptr(Arena) arena = arena_new();
    JobStatus status;
    return !handle->broker && service_get_job_status(handle->service, handle->id, arena, &status) &&
           status.wait_reason;
}

bool job_handle_poll(ClientJobHandle *handle) {
    if (handle->is_quiescent || deadline_has_passed(handle->deadline) ||
        service_is_stopping(handle->service) || is_waiting_to_start(handle))
        return false;
    g_usleep(POLL_INTERVAL_MICROSECONDS);
    refresh_handle(handle);
    return true;
}

uint64_t job_handle_count_remaining(const ClientJobHandle *handle) {
    if (handle->broker)
        return broker_count_remaining(handle->broker);
    if (!service_job_is_unfinished(handle->service, handle->id))
        return 0;
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Error error;
    bool is_found = service_get_job_metadata(handle->service, handle->id, arena, &job, &error);
    return is_found ? MAX(job.protocol.evaluations - job.progress.evaluations, 1) : 1;
}

void job_handle_close(ClientJobHandle *handle) {
    g_clear_pointer(&handle->broker, broker_unref);
}
