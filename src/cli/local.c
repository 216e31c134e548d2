// The command line's side of the job driver: options, progress, the units file and the document.
#include "cli/local.h"

#include <string.h>

#include "base/text.h"
#include "cli/dataset_file.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/saved_job.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "cli/units_file.h"
#include "engine/device/devices.h"
#include "job/run.h"
#include "json/documents.h"
#include "json/spec_json.h"

enum { MAX_WORKER_COUNT = 1024 };

static int worker_count;
static char *expected_digest, *units_path, *device;

const GOptionEntry local_options[] = {
    {"workers", 'j', 0, G_OPTION_ARG_INT, &worker_count,
     "Threads to use; by default, one for each CPU", "N"},
    {"device", 0, 0, G_OPTION_ARG_FILENAME, &device,
     "auto, cpu or opencl; by default, a GPU is used for a long job", "CHOICE"},
    {"digest", 0, 0, G_OPTION_ARG_FILENAME, &expected_digest,
     "Exit with 5 unless the result has this digest", "DIGEST"},
    {"units-file", 0, 0, G_OPTION_ARG_FILENAME, &units_path, "Write every unit to a new CSV file",
     "FILE"},
    G_OPTION_ENTRY_NULL,
};

bool has_local_options() {
    return worker_count || device || expected_digest || units_path;
}

typedef struct {
    Arena *arena; // owns the strings of `document`
    JobDocument document;
    ProgressBar progress;
    const char *progress_label;
    UnitsFile units_file;
} LocalJob;

static int64_t get_real_time_milliseconds() {
    return g_get_real_time() / G_TIME_SPAN_MILLISECOND;
}

static bool record_plan(void *context, const Plan *plan, Error *error) {
    LocalJob *job = context;
    const PlanInfo *info = plan_get_info(plan);
    FrozenProtocol protocol = job_freeze_protocol(plan, job->arena);
    JobDocument *document = &job->document;
    document->request_protocol_json = document->protocol_json;
    document->protocol_json = protocol.json;
    document->protocol_hash = protocol.hash;
    document->problem_hash =
        arena_copy_string(job->arena, model_get_info(info->model)->problem_hash);
    document->evaluations = protocol.evaluation_count;
    job->progress = progress_start();
    job->progress_label = info->is_tuning ? "pilot" : "running";
    return units_file_open(&job->units_file, plan, error);
}

static void record_progress(void *context, uint64_t evaluation_count, const UnitBatch *units) {
    LocalJob *job = context;
    units_file_write(&job->units_file, units);
    job->document.evaluations_done = evaluation_count;
    progress_update(&job->progress, job->progress_label, (double)evaluation_count,
                    (double)job->document.evaluations);
}

static void record_report(JobDocument *document, const JobReport *report) {
    document->ended_at = get_real_time_milliseconds();
    document->state = report->result_json ? "done" : "failed";
    document->result_json = report->result_json;
    document->timings_json = report->timings_json;
    document->error_json = report->error_json;
    if (report->result_json) // a pilot may end below its budget
        document->evaluations = document->evaluations_done;
}

// Compares the run with --digest and with `saved`, which may be null, and records the comparison.
static void record_comparison(LocalJob *job, const Json *saved, unsigned numerics_version,
                              const FinishedJob *finished, const JobReport *report) {
    ReplayComparison comparison = {};
    if (expected_digest)
        comparison = job_compare_digest(expected_digest, numerics_version, finished->plan,
                                        finished->outcome, job->arena);
    if (saved && !comparison.note) {
        OriginalJob original = saved_job_read_original(saved, job->arena);
        ReplayComparison whole = job_compare_replay(&original, finished->plan, report, job->arena);
        if (whole.is_comparable || !expected_digest)
            comparison = whole;
    }
    if (comparison.is_comparable)
        job->document.replay_identical =
            arena_copy(job->arena, &comparison.is_identical, 1, sizeof(bool));
    job->document.replay_note = comparison.note;
}

// Returns the spec or protocol in `text`. If that is a job document, also sets `*saved` to it.
static Spec *parse_input(const GString *text, bool requires_protocol, Json **saved, Error *error) {
    // A job document contains its spec several times, so a spec's limit on values does not apply.
    JsonOptions options = strstr(text->str, "\"protocol_hash\"") ? JSON_ANY_SIZE : JSON_STRICT;
    Json *root = json_parse(text->str, text->len, options, error);
    if (!root)
        return nullptr;
    bool is_protocol = json_get_member(root, "frozen");
    if (is_saved_job(root))
        *saved = root;
    else
        json_free(root);
    if ((*saved || is_protocol) && has_spec_options()) {
        fail(error, ERROR_INVALID_VALUE, "A saved protocol is frozen: no flag can change it.");
        return nullptr;
    }
    if (*saved)
        return saved_job_read_protocol(*saved, error);
    if (is_protocol || requires_protocol)
        return protocol_from_json(text->str, text->len, error);
    return spec_from_json(text->str, text->len, error);
}

static ExitStatus print_document(const JobDocument *document) {
    g_autoptr(GString) text = g_string_new(nullptr);
    job_to_json(text, document);
    Error error;
    g_autoptr(Json) job = json_parse(text->str, text->len, JSON_ANY_SIZE, &error);
    return job ? print_job(job) : report_error(&error);
}

// The first fault of a device. Its thread writes it, and it is read after the pool has been freed.
static DeviceFault first_fault;

static void record_device_fault(const DeviceFault *fault) {
    static atomic_flag is_recorded = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_recorded))
        first_fault = *fault;
}

// Returns -1 if --device is invalid.
static int get_device_choice() {
    return device ? text_find_index(device, device_choice_names) : DEVICE_CHOICE_AUTO;
}

// Runs a copy of `spec`, as job_run does.
static bool run_observed(LocalJob *job, const Spec *spec, FinishedJob *finished, Error *error) {
    Pool *pool = pool_new((unsigned)worker_count);
    DeviceOptions options = DEFAULT_DEVICE_OPTIONS;
    options.choice = get_device_choice();
    options.on_fault = record_device_fault;
    const DeviceCounters *counters = pool_add_devices(pool, &options);
    PlanContext context = {.limits = &DEFAULT_LIMITS, .discards_units = !units_path};
    bool has_outcome = job_run(pool, spec_copy(spec), &context,
                               &(JobObserver){record_plan, record_progress, job}, finished, error);
    job->document.device = counters->last_device_name;
    pool_free(pool);
    show_status_line(nullptr);
    if (first_fault.kind != FAULT_NONE)
        report_notice("The CPU took over from a device (%s). %s",
                      device_fault_get_name(first_fault.kind), first_fault.detail);
    return has_outcome;
}

ExitStatus run_locally(const GString *text, const char *path, bool requires_protocol) {
    if (expected_digest && !*expected_digest)
        return report_usage("--digest is empty.");
    if (worker_count < 0 || worker_count > MAX_WORKER_COUNT)
        return report_usage("--workers must be from 1 to %d.", MAX_WORKER_COUNT);
    if (get_device_choice() < 0)
        return report_usage("--device is '%s', but must be auto, cpu or opencl.", device);
    Error error;
    g_autoptr(Json) saved = nullptr;
    g_autoptr(Spec) spec = parse_input(text, requires_protocol, &saved, &error);
    if (!spec || !bind_dataset_files(spec, &error))
        return report_error(&error);

    g_autoptr(Arena) arena = arena_new();
    int64_t now = get_real_time_milliseconds();
    LocalJob job = {arena,
                    .document = {.name = spec->name,
                                 .tags = spec->tags,
                                 .created_at = now,
                                 .started_at = now,
                                 .runs_of_problem = 1},
                    .units_file = {.path = units_path}};
    g_auto(FinishedJob) finished = {};
    if (!run_observed(&job, spec, &finished, &error))
        return report_error(&error);
    JobReport report = job_report_outcome(finished.outcome, arena);
    record_report(&job.document, &report);
    if (saved || expected_digest) {
        const char *saved_id = get_text_member(saved, "id");
        job.document.replay_of = *saved_id ? saved_id : saved ? path : expected_digest;
        record_comparison(&job, saved, spec->frozen.numerics_version, &finished, &report);
    }
    ExitStatus status = print_document(&job.document);
    return units_file_close(&job.units_file) ? status : STATUS_FAILED;
}
