// Reads jobs from the store, and writes their JSON documents.
#include "json/documents.h"
#include "service/internal.h"
#include "service/job_documents.h"
#include "store/answers.h"
#include "store/job_devices.h"
#include "json/writer.h"

enum {
    MAX_SHARED_STREAM_JOB_COUNT = 32,
    MAX_PAGE_BYTES = 8 << 20,     // a list ends after the job that reaches this size
    MEMORY_PER_DOCUMENT_BYTE = 2, // the unpacked text, and its copy in the output
};

bool service_get_job(Service *service, JobId id, Arena *arena, JobRecord *job, Error *error) {
    Db *db = store_begin_read(service->store);
    bool is_found = jobs_get(db, id, arena, job);
    return store_end_read(service->store, db, error) && (is_found || fail_job_not_found(id, error));
}

bool service_get_job_metadata(Service *service, JobId id, Arena *arena, JobRecord *job,
                              Error *error) {
    Db *db = store_begin_read(service->store);
    bool is_found = jobs_get_metadata(db, id, arena, job);
    return store_end_read(service->store, db, error) && (is_found || fail_job_not_found(id, error));
}

bool job_check_ended(const JobRecord *job, const char *consequence, Error *error) {
    return job_state_has_ended(job->completion.state) ||
           fail(error, ERROR_JOB_NOT_ENDED,
                "Job %s has not ended, so %s. Wait for it, or cancel it.",
                job_id_to_text(job->id).text, consequence);
}

bool job_check_not_purged(const JobRecord *job, Error *error) {
    return !job->is_purged ||
           fail(error, ERROR_JOB_PURGED, "Job %s was purged, which erased its model and params.",
                job_id_to_text(job->id).text);
}

// Adds the status of an unfinished job, which is not in the store. Returns its state.
static JobState add_job_status(Service *service, JobId id, Arena *arena, JobDocument *document) {
    JobStatus status;
    if (!service_get_job_status(service, id, arena, &status)) // it has ended since the snapshot
        return JOB_RUNNING;
    document->started_at = status.started_at;
    document->evaluations_done = MAX(document->evaluations_done, status.evaluation_count);
    document->waiting = status.wait_reason;
    return document->started_at ? JOB_RUNNING : JOB_QUEUED;
}

static const char *format_optional_id(Arena *arena, JobId id) {
    return id ? arena_copy_string(arena, job_id_to_text(id).text) : nullptr;
}

static NameList list_jobs_sharing_stream(Db *db, const JobRecord *job, Arena *arena) {
    JobId ids[MAX_SHARED_STREAM_JOB_COUNT];
    size_t count = jobs_list_sharing_stream(db, job, ids, MAX_SHARED_STREAM_JOB_COUNT);
    const char **names = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = format_optional_id(arena, ids[i]);
    return (NameList){names, count};
}

// Unpacks `job`, from jobs_get_metadata, and writes its document. Returns false, and writes
// nothing, if `required_state` is not null and the job is in another state.
static bool write_job(Service *service, Db *db, Arena *arena, JobRecord *job,
                      const JobState *required_state, GString *out) {
    jobs_unpack_documents(db, arena, job);
    bool is_identical = job->completion.replay == REPLAY_IDENTICAL;
    JobState state = job->completion.state;
    JobDocument document = {
        .id = format_optional_id(arena, job->id),
        .name = job->name,
        .owner = job->owner_name,
        .tags = job->tags,
        .created_at = job->created_at,
        .started_at = job->started_at,
        .ended_at = job->ended_at,
        .evaluations_done = job->progress.evaluations,
        // A pilot may use less than its budget.
        .evaluations = state == JOB_DONE ? job->progress.evaluations : job->protocol.evaluations,
        .sweep = format_optional_id(arena, sweeps_find_by_job(db, job->id)),
        .reused_values = answers_count_reused(db, job->id),
        .device = jobs_get_device(db, job->id, arena),
        .units_deleted = job->units_deleted,
        .is_purged = job->is_purged,
        .protocol_json = job->protocol.text,
        .protocol_hash = job->protocol.hash,
        .problem_hash = job->problem_hash,
        .request_protocol_json = job->first_protocol,
        .runs_of_problem = job->runs_of_problem,
        .shares_stream_with = list_jobs_sharing_stream(db, job, arena),
        .replay_of = format_optional_id(arena, job->replay_of),
        .replay_identical = job->completion.replay == REPLAY_UNKNOWN ? nullptr : &is_identical,
        .replay_note = job->completion.replay_note,
        .result_json = job->completion.result,
        .timings_json = job->completion.timings,
        .error_json = job->completion.error,
    };
    if (!job_state_has_ended(state))
        state = add_job_status(service, job->id, arena, &document);
    if (required_state && state != *required_state)
        return false;
    document.state = job_state_names[state];
    job_to_json(out, &document);
    return true;
}

// Returns whether `job` fits in `output`. Otherwise sets its `required_bytes`.
static bool check_memory(DocumentOutput *output, const JobRecord *job) {
    uint64_t bytes = MEMORY_PER_DOCUMENT_BYTE * job->document_size;
    output->required_bytes = bytes > output->available_bytes ? bytes : 0;
    return output->required_bytes == 0;
}

bool service_write_job(Service *service, JobId id, DocumentOutput *output, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Db *db = store_begin_read(service->store);
    bool is_found = jobs_get_metadata(db, id, arena, &job);
    if (is_found && check_memory(output, &job))
        write_job(service, db, arena, &job, nullptr, output->text);
    return store_end_read(service->store, db, error) && (is_found || fail_job_not_found(id, error));
}

bool service_write_protocol(Service *service, JobId id, DocumentOutput *output, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    JobRecord job;
    Db *db = store_begin_read(service->store);
    bool is_found = jobs_get_metadata(db, id, arena, &job);
    if (is_found && check_memory(output, &job)) {
        jobs_unpack_documents(db, arena, &job);
        g_string_append(output->text, job.protocol.text);
    }
    return store_end_read(service->store, db, error) &&
           (is_found ? job_check_not_purged(&job, error) : fail_job_not_found(id, error));
}

// Writes the documents of a page, starting at job `id`. Returns the id of the last job that it
// examined, or 0 if no more jobs match.
static JobId write_page(Service *service, Db *db, const JobFilter *filter, JobId id, size_t limit,
                        DocumentOutput *output) {
    JobId last_id = 0;
    size_t job_count = 0;
    for (; id && job_count < limit && output->text->len < MAX_PAGE_BYTES;
         last_id = id, id = jobs_search(db, filter, id)) {
        g_autoptr(Arena) arena = arena_new();
        JobRecord job;
        if (!jobs_get_metadata(db, id, arena, &job))
            continue;
        uint64_t job_bytes = MEMORY_PER_DOCUMENT_BYTE * job.document_size;
        if (output->text->len + job_bytes > output->available_bytes) {
            if (job_count == 0 || output->available_bytes < MAX_PAGE_BYTES)
                output->required_bytes = MAX_PAGE_BYTES + job_bytes;
            break;
        }
        job_count += write_job(service, db, arena, &job, filter->state, output->text);
    }
    return id ? last_id : 0;
}

bool service_write_job_list(Service *service, const JobFilter *filter, JobId cursor, size_t limit,
                            DocumentOutput *output, Error *error) {
    GString *out = output->text;
    json_begin_object(out, nullptr);
    json_begin_array(out, "jobs");
    Db *db = store_begin_read(service->store);
    JobId first_id = jobs_search(db, filter, cursor ? cursor : INT64_MAX);
    JobId next_cursor = write_page(service, db, filter, first_id, limit, output);
    json_end_array(out);
    json_write_string(out, "next", next_cursor ? job_id_to_text(next_cursor).text : nullptr);
    json_end_object(out);
    return store_end_read(service->store, db, error);
}
