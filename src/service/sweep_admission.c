// From a request to a durable sweep. A rejected request stores nothing.
#include "base/text.h"
#include "language/names.h"
#include "service/admission.h"
#include "service/data_directory.h"
#include "service/dataset_binding.h"
#include "service/planner.h"
#include "service/sweeps.h"
#include "json/spec_json.h"
#include "json/sweep_request.h"
#include "json/writer.h"

typedef struct {
    Service *service;
    Submission *submission;
    const char *text;
    size_t length;
    const char *fingerprint;
    Arena *arena;

    Arena *request_arena; // of the latest attempt to compile
    SweepRequest request;
    bool has_seed;
    bool is_error_in_spec; // an error from here on has a path within `spec`

    MemoryReservation *memory; // covers `request`
    QuotaReservation *quota;
    NewSweep row;
    NameList spec_dataset_ids;

    // Results of the write.
    bool is_same_request;
    const char *missing_dataset_id;
    uint64_t owner_stored_bytes;
} SweepAdmission;

// Completes the submission with `error`, which may be null, and frees `admission`.
static void finish_sweep_admission(SweepAdmission *admission, const Error *error) {
    Submission *submission = admission->submission;
    Error conflict;
    if (!error && submission->repeated && !admission->is_same_request) {
        fail(&conflict, ERROR_IDEMPOTENCY_CONFLICT,
             "This Idempotency-Key already created sweep %s, from a different request. Use a new "
             "key for a new sweep.",
             job_id_to_text(submission->id).text);
        error = &conflict;
    }
    arena_free(admission->request_arena);
    memory_reservation_free(admission->memory);
    quota_reservation_free(admission->quota);
    completion_invoke(submission->done, error);
    arena_free(admission->arena);
}

static bool find_existing_sweep(Db *db, SweepAdmission *admission) {
    Submission *submission = admission->submission;
    submission->id = submission->idempotency_key
                         ? sweeps_find_by_idempotency_key(
                               db, submission->caller->owner, submission->idempotency_key,
                               admission->fingerprint, &admission->is_same_request)
                         : 0;
    submission->repeated = submission->id != 0;
    return submission->repeated;
}

static void apply_sweep_admission(Db *db, void *context) {
    SweepAdmission *admission = context;
    NameList swept_ids = admission->request.dataset_ids, spec_ids = admission->spec_dataset_ids;
    admission->missing_dataset_id = nullptr;
    if (find_existing_sweep(db, admission))
        return;
    const char *missing_id = datasets_find_missing(db, swept_ids);
    admission->missing_dataset_id = missing_id ? missing_id : datasets_find_missing(db, spec_ids);
    if (admission->missing_dataset_id)
        return;
    SweepId id = admission->submission->id = sweeps_add(db, &admission->row);
    datasets_add_uses(db, swept_ids, 0, id);
    datasets_add_uses(db, spec_ids, 0, id);
    admission->owner_stored_bytes = owners_get_stored_bytes(db, admission->row.owner);
}

static void accept_sweep(SweepAdmission *admission) {
    Service *service = admission->service;
    const Submission *submission = admission->submission;
    const NewSweep *row = &admission->row;
    quotas_set_stored_bytes(service->quotas, row->owner, admission->owner_stored_bytes);
    log_event(LOG_INFO, "sweep_accepted", LOG_TEXT("sweep", job_id_to_text(submission->id).text),
              LOG_TEXT("request", submission->request_id),
              LOG_TEXT("owner", submission->caller->name), LOG_NUMBER("points", row->point_count));
    SweepRecord sweep = {.id = submission->id,
                         .owner = row->owner,
                         .owner_name = submission->caller->name,
                         .point_count = row->point_count,
                         .point_bytes = row->point_bytes};
    sweep_runner_start(service->sweeps, &sweep, g_steal_pointer(&admission->quota));
}

static void handle_sweep_written(void *context, const Error *error) {
    SweepAdmission *admission = context;
    Error missing;
    if (!error && admission->missing_dataset_id) {
        fail_dataset_missing(admission->missing_dataset_id, &missing);
        error_set_field(&missing, admission->request.field);
        error = &missing;
    }
    if (!error && !admission->submission->repeated)
        accept_sweep(admission);
    finish_sweep_admission(admission, error);
}

// Every point would give the same result, and the usual cause is a misspelt name.
static bool check_params_used(const SweepAdmission *admission, const Spec *spec, Error *error) {
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    bool is_parsed = model_collect_names(spec->model, names);
    for (size_t i = 0; i < spec->derived_count; i++)
        is_parsed &= model_collect_names(spec->derived[i].expression, names);
    if (!is_parsed) // compiling it reports why
        return true;
    const SweepRequest *request = &admission->request;
    for (size_t i = 0; i < request->param_names.count; i++) {
        const char *name = request->param_names.items[i];
        if (g_hash_table_contains(names, name))
            continue;
        g_autofree const char **known =
            (const char **)g_hash_table_get_keys_as_array(names, nullptr);
        g_autofree char *field = g_strconcat(request->field, ".", name, nullptr);
        fail_field(error, ERROR_UNKNOWN_FIELD, field,
                   "The sweep varies '%.100s', which the model does not use.", name);
        error_suggest_similar(error, name, known);
        return false;
    }
    return true;
}

static Spec *create_first_spec(void *context, Error *error) {
    SweepAdmission *admission = context;
    SweepRequest *request = &admission->request;
    arena_free(admission->request_arena);
    Arena *arena = admission->request_arena = arena_new();
    if (!sweep_request_from_json(admission->text, admission->length, arena, request, error))
        return nullptr;
    g_autoptr(Spec) spec =
        sweep_point_from_json(request->spec, sweep_request_get_first_params(request, arena), error);
    admission->is_error_in_spec = true;
    if (!spec)
        return nullptr;
    if (spec->method == METHOD_PILOT) {
        fail_field(error, ERROR_INAPPLICABLE_FIELD, "method",
                   "A pilot has no estimates to tabulate. Run it as one job, and sweep the spec "
                   "that it recommends.");
        return nullptr;
    }
    admission->has_seed = spec_has_field(spec, FIELD_SEED);
    admission->is_error_in_spec = check_params_used(admission, spec, error);
    return admission->is_error_in_spec ? g_steal_pointer(&spec) : nullptr;
}

// Returns the spec with the seed of `protocol`, which gives every point the same random numbers.
static const char *freeze_seed(const SweepAdmission *admission, const Spec *protocol) {
    GString *spec = g_string_append(arena_new_string(admission->arena), admission->request.spec);
    if (admission->has_seed || !spec_has_field(protocol, FIELD_SEED))
        return spec->str;
    char digits[INTEGER_TEXT_SIZE];
    integer_to_text(digits, protocol->seed);
    json_write_string(g_string_truncate(spec, spec->len - 1), "seed", digits);
    json_end_object(spec);
    return spec->str;
}

static void fill_row(SweepAdmission *admission, const Spec *protocol) {
    const SweepRequest *request = &admission->request;
    GString *names = arena_new_string(admission->arena);
    json_write_strings(names, nullptr, request->param_names.items, request->param_names.count);
    NewSweep *row = &admission->row;
    *row = (NewSweep){
        .owner = admission->submission->caller->owner,
        .name = protocol->name ? arena_copy_string(admission->arena, protocol->name) : nullptr,
        .seed = protocol->seed,
        .spec = freeze_seed(admission, protocol),
        .param_names = names->str,
        .axes = request->axes,
        .axis_count = request->axis_count,
        .point_count = request->point_count,
        .idempotency_key = admission->submission->idempotency_key,
        .fingerprint = admission->fingerprint,
    };
    row->request_bytes = row->point_bytes = strlen(row->spec);
    for (size_t axis = 0; axis < row->axis_count; axis++) {
        size_t max_length = 0;
        for (size_t i = 0; i < row->axes[axis].count; i++) {
            size_t length = strlen(row->axes[axis].items[i]);
            row->request_bytes += length;
            max_length = MAX(max_length, length);
        }
        row->point_bytes += max_length;
    }
    admission->spec_dataset_ids = spec_list_dataset_ids(protocol, admission->arena);
}

// The units of all points must fit now. Each job then reserves its own when it starts.
static bool reserve_quota(SweepAdmission *admission, const Plan *plan, Error *error) {
    Service *service = admission->service;
    const NewSweep *row = &admission->row;
    JobUsage point = planner_estimate_usage(service, plan);
    JobUsage usage = {
        .unit_bytes = (uint64_t)MIN((double)point.unit_bytes * (double)row->point_count, 0x1p62),
        .checkpoint_bytes = point.checkpoint_bytes,
        .value_bytes = row->request_bytes};
    admission->quota = quota_reservation_new(service->quotas, row->owner);
    quota_reservation_set_subject(admission->quota, QUOTA_SWEEP);
    return quota_reservation_try_set(admission->quota, usage,
                                     data_directory_get_free_bytes(service->lock_fd), error);
}

static void handle_first_plan(void *context, CompiledPlan compiled, const Error *compile_error) {
    SweepAdmission *admission = context;
    g_autoptr(Plan) plan = compiled.plan;
    admission->memory = compiled.memory;
    Error error;
    if (compile_error) {
        error = *compile_error;
        if (admission->is_error_in_spec && *error.field)
            error_set_field(&error, arena_printf(admission->arena, "spec.%s", error.field));
        finish_sweep_admission(admission, &error);
        return;
    }
    fill_row(admission, plan_get_info(plan)->protocol);
    if (!reserve_quota(admission, plan, &error)) {
        finish_sweep_admission(admission, &error);
        return;
    }
    uint64_t bytes = admission->row.request_bytes;
    store_write(admission->service->store,
                (StoreWrite){apply_sweep_admission, handle_sweep_written, admission,
                             bytes > BULK_COMMIT_BYTES ? bytes : 0});
}

void service_submit_sweep(Service *service, Submission *submission, const char *text,
                          size_t length) {
    Arena *arena = arena_new();
    SweepAdmission *admission = ARENA_NEW(arena, SweepAdmission, 1);
    *admission = (SweepAdmission){service, submission, text, length, .arena = arena};
    if (submission->idempotency_key)
        admission->fingerprint = admission_compute_fingerprint(arena, text, length);
    Error error;
    Db *db = store_begin_read(service->store);
    bool is_repeated = find_existing_sweep(db, admission);
    bool is_read = store_end_read(service->store, db, &error);
    if (is_repeated || !is_read)
        finish_sweep_admission(admission, is_read ? nullptr : &error);
    else
        planner_compile(service, (PlanRequest){.owner = submission->caller->owner,
                                               .purpose = PLAN_TO_ACCEPT,
                                               .input_bytes = length,
                                               .create_spec = create_first_spec,
                                               .done = handle_first_plan,
                                               .context = admission});
}
