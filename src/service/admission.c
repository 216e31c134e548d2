// Admission: from a submission or a replay request to a durable job. A rejected request stores
// nothing.
//
// A job that costs less than a commit runs inline, and one commit stores its protocol and result.
// The result is never shown unless the protocol is on record, so no run can be seen and discarded.
#include "service/admission.h"

#include <sodium.h>

#include "service/data_directory.h"
#include "service/dataset_binding.h"
#include "service/planner.h"
#include "service/run.h"
#include "service/scheduler.h"
#include "json/spec_json.h"
#include "json/sweep_request.h"

typedef struct {
    Arena *arena; // owns this struct, and the text of `row`
    Service *service;
    Submission *submission;
    PointSubmission *point; // null unless the job is a point of a sweep
    const char *text;       // of the spec; null for a replay or a point
    size_t length;
    NewJob row;
    NameList dataset_ids;
    const char *missing_dataset_id; // one that was deleted after the compile
    CompiledPlan compiled;
    QuotaReservation *quota;
    JobCommit *inline_commit;    // null unless the job ran inline
    uint64_t owner_stored_bytes; // as of the job's write
    bool is_same_request;        // as the one that first used the idempotency key
} Admission;

const char *admission_compute_fingerprint(Arena *arena, const char *request, size_t length) {
    unsigned char hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)request, length, nullptr, 0);
    return sodium_bin2hex(ARENA_NEW(arena, char, 2 * sizeof hash + 1), 2 * sizeof hash + 1, hash,
                          sizeof hash);
}

// A later request with the same idempotency key must match the `length` bytes of `request`.
static Admission *create_admission(Service *service, Submission *submission, const char *request,
                                   size_t length) {
    Arena *arena = arena_new();
    Admission *admission = ARENA_NEW(arena, Admission, 1);
    const char *key = submission->idempotency_key;
    *admission = (Admission){
        .arena = arena,
        .service = service,
        .submission = submission,
        .row = {.owner = submission->caller->owner,
                .idempotency_key = key,
                .fingerprint =
                    key ? admission_compute_fingerprint(arena, request, length) : nullptr},
    };
    return admission;
}

// Completes the submission with `error`, which may be null, and frees `admission`.
static void finish_admission(Admission *admission, const Error *error) {
    Submission *submission = admission->submission;
    Error conflict;
    if (!error && submission->repeated && !admission->is_same_request) {
        fail(&conflict, ERROR_IDEMPOTENCY_CONFLICT,
             "This Idempotency-Key already created job %s, from a different request. Use a new key "
             "for a new job.",
             job_id_to_text(submission->id).text);
        error = &conflict;
    }
    compiled_plan_clear(&admission->compiled);
    quota_reservation_free(admission->quota);
    job_commit_free(admission->inline_commit);
    completion_invoke(submission->done, error);
    arena_free(admission->arena);
}

// Returns whether the idempotency key already has a job, and records that in the submission.
static bool find_existing_job(Db *db, Admission *admission) {
    const NewJob *row = &admission->row;
    Submission *submission = admission->submission;
    submission->id =
        row->idempotency_key
            ? jobs_find_by_idempotency_key(db, row->owner, row->idempotency_key, row->fingerprint,
                                           &admission->is_same_request)
            : 0;
    submission->repeated = submission->id != 0;
    return submission->repeated;
}

// A repeated request gets its job even if a quota has filled since. Returns whether `admission` was
// finished.
static bool finish_if_repeated(Admission *admission) {
    if (!admission->row.idempotency_key)
        return false;
    Error error;
    Db *db = store_begin_read(admission->service->store);
    bool is_repeated = find_existing_job(db, admission);
    bool has_failed = !store_end_read(admission->service->store, db, &error);
    if (is_repeated || has_failed)
        finish_admission(admission, has_failed ? &error : nullptr);
    return is_repeated || has_failed;
}

static void apply_admission(Db *db, void *context) {
    Admission *admission = context;
    if (find_existing_job(db, admission)) // concurrent requests with one key may all get here
        return;
    admission->missing_dataset_id = datasets_find_missing(db, admission->dataset_ids);
    if (admission->missing_dataset_id)
        return;
    JobId id = admission->submission->id = jobs_add(db, &admission->row);
    datasets_add_uses(db, admission->dataset_ids, id, 0);
    if (admission->point)
        sweeps_add_point(db, admission->point->sweep, admission->point->point, id, nullptr);
    if (admission->inline_commit) {
        admission->inline_commit->started_at = store_get_time(); // not before `created_at`
        job_commit_apply(admission->inline_commit, db, id, admission->row.owner);
    }
    admission->owner_stored_bytes = owners_get_stored_bytes(db, admission->row.owner);
}

static void accept_job(Admission *admission) {
    Service *service = admission->service;
    const Submission *submission = admission->submission;
    const NewJob *row = &admission->row;
    quotas_set_stored_bytes(service->quotas, row->owner, admission->owner_stored_bytes);
    service->accepted_count++;
    log_event(LOG_INFO, "job_accepted", LOG_JOB(submission->id),
              LOG_TEXT("request", submission->request_id),
              LOG_TEXT("owner", submission->caller->name),
              LOG_NUMBER("evaluations", row->protocol.evaluations));
    if (admission->inline_commit) {
        record_job_end(service, submission->id, admission->inline_commit->completion.state);
        return;
    }
    quota_reservation_record_commit(admission->quota, 0);
    g_autoptr(Job) job =
        job_new_accepted(service, submission->id, row, g_steal_pointer(&admission->quota));
    scheduler_start_job(job, admission->compiled.plan, admission->length);
}

static void handle_admission_written(void *context, const Error *error) {
    Admission *admission = context;
    Error missing;
    if (!error && !admission->submission->repeated && admission->missing_dataset_id) {
        fail_dataset_missing(admission->missing_dataset_id, &missing);
        error = &missing;
    }
    if (!error && !admission->submission->repeated)
        accept_job(admission);
    finish_admission(admission, error);
}

// Fills the row from the plan, and reserves the job's quota.
static bool prepare_job(Admission *admission, Error *error) {
    Service *service = admission->service;
    const Plan *plan = admission->compiled.plan;
    const PlanInfo *info = plan_get_info(plan);
    NewJob *row = &admission->row;
    JobUsage usage = planner_estimate_usage(service, plan);
    row->protocol = planner_freeze_protocol(plan, admission->arena);
    row->problem_hash =
        arena_copy_string(admission->arena, model_get_info(info->model)->problem_hash);
    row->seed = info->protocol->seed;
    row->reserved_bytes = usage.unit_bytes;
    admission->quota = quota_reservation_new(service->quotas, row->owner);
    admission->dataset_ids = spec_list_dataset_ids(info->protocol, admission->arena);
    if (admission->point) {
        quota_reservation_set_subject(admission->quota, QUOTA_SWEEP_JOB);
        admission->point->plan_info = *info;
        admission->point->is_local = plan_is_local(plan);
    }
    return planner_add_value_usage(service, row->owner, &row->protocol, &usage, error) &&
           quota_reservation_try_set(admission->quota, usage,
                                     data_directory_get_free_bytes(service->lock_fd), error);
}

static void handle_plan(void *context, CompiledPlan compiled, const Error *compile_error) {
    Admission *admission = context;
    admission->compiled = compiled;
    Error error;
    if (compile_error || !prepare_job(admission, &error)) {
        finish_admission(admission, compile_error ? compile_error : &error);
        return;
    }
    size_t bytes = strlen(admission->row.protocol.text);
    if (run_is_inline(admission->service, compiled.plan)) {
        JobCommit *commit = run_inline(admission->service, compiled.plan, admission->row.replay_of);
        admission->inline_commit = commit;
        // Freed now, so that this thread's next compile reuses the memory while it is in the cache.
        g_clear_pointer(&admission->compiled.plan, plan_unref);
        const JobCompletion *completion = &commit->completion;
        bytes += commit->batch_bytes +
                 strlen(completion->result ? completion->result : completion->error);
    } else {
        bytes += plan_estimate_memory(compiled.plan).plan_bytes;
    }
    memory_reservation_resize(compiled.memory, bytes);
    store_write(admission->service->store, (StoreWrite){.apply = apply_admission,
                                                        .done = handle_admission_written,
                                                        .context = admission});
}

static void copy_labels(Admission *admission, const char *name, NameList tags) {
    Arena *arena = admission->arena;
    const char **items = ARENA_NEW(arena, const char *, tags.count);
    for (size_t i = 0; i < tags.count; i++)
        items[i] = arena_copy_string(arena, tags.items[i]);
    admission->row.name = name ? arena_copy_string(arena, name) : nullptr;
    admission->row.tags = (NameList){items, tags.count};
}

static Spec *load_point_spec(Service *service, const PointSubmission *point, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    Db *db = store_begin_read(service->store);
    const char *spec = sweeps_get_spec(db, point->sweep, arena);
    const char *params = sweeps_get_params(db, point->sweep, point->point, arena);
    return store_end_read(service->store, db, error) ? sweep_point_from_json(spec, params, error)
                                                     : nullptr;
}

static Spec *create_spec(void *context, Error *error) {
    Admission *admission = context;
    if (admission->row.replay_of)
        return planner_load_spec(admission->service, admission->row.replay_of, error);
    Spec *spec = admission->point ? load_point_spec(admission->service, admission->point, error)
                                  : spec_from_json(admission->text, admission->length, error);
    if (spec)
        copy_labels(admission, spec->name, spec->tags);
    return spec;
}

static void compile_job(Admission *admission) {
    planner_compile(admission->service, (PlanRequest){.owner = admission->row.owner,
                                                      .purpose = PLAN_TO_ACCEPT,
                                                      .input_bytes = admission->length,
                                                      .create_spec = create_spec,
                                                      .done = handle_plan,
                                                      .context = admission});
}

void service_submit_job(Service *service, Submission *submission, const char *text, size_t length) {
    Admission *admission = create_admission(service, submission, text, length);
    admission->text = text;
    admission->length = length;
    if (!finish_if_repeated(admission))
        compile_job(admission);
}

void admission_submit_point(Service *service, PointSubmission *point) {
    Admission *admission = create_admission(service, &point->submission, nullptr, 0);
    admission->point = point;
    admission->length = point->input_bytes;
    compile_job(admission);
}

void service_replay_job(Service *service, Submission *submission, JobId original) {
    JobIdText request = job_id_to_text(original);
    Admission *admission = create_admission(service, submission, request.text, JOB_ID_LENGTH);
    if (finish_if_repeated(admission))
        return;
    g_autoptr(Arena) arena = arena_new();
    JobRecord record;
    Error error;
    if (!service_get_job_metadata(service, original, arena, &record, &error) ||
        !job_check_ended(&record, "there is nothing yet to compare a replay with", &error)) {
        finish_admission(admission, &error);
        return;
    }
    admission->row.replay_of = original;
    admission->length = record.document_size;
    copy_labels(admission, record.name, record.tags);
    compile_job(admission);
}
