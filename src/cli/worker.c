// `estimand worker`: evaluates an ask/tell job by running a program for each input. Pool threads
// run the programs, and the main thread alone talks to the daemon and to the terminal.
//
// Leases are short, and renewed while their programs run. So an evaluation may take any time, and
// the inputs of a worker that is lost go to another one soon.
#include <math.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/deadline.h"
#include "base/text.h"
#include "cli/follow.h"
#include "cli/progress.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "cli/worker_process.h"
#include "engine/chunk.h"
#include "json/writer.h"

enum {
    MAX_PARALLEL_COUNT = 4096,
    RENEWALS_PER_LEASE = 4,
    RETRY_SECONDS = 900, // for a daemon that is lost, since giving up discards the runs in progress
    POLL_MILLISECONDS = 250, // between asks while a slot is idle, and between progress updates
    // An idle worker asks less often, so that hundreds of them put no load on the daemon.
    MAX_IDLE_MILLISECONDS = 2000,
};
constexpr double RELEASE_SECONDS = 0.001;

static int parallel_count = 1;
static double timeout_seconds, lease_seconds = 60;

static const GOptionEntry options[] = {
    {"parallel", 'j', 0, G_OPTION_ARG_INT, &parallel_count, "Run this many at once; by default 1",
     "N"},
    {"timeout", 't', 0, G_OPTION_ARG_DOUBLE, &timeout_seconds,
     "Kill a run after this long, as a failed evaluation", "SECONDS"},
    {"lease", 0, 0, G_OPTION_ARG_DOUBLE, &lease_seconds,
     "Give up this worker's inputs after it is lost for this long; by default 60", "SECONDS"},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    char *id, *input;
    ProgramResult result;
} ProgramRun;

typedef struct {
    Client *client;
    const char *job_id;
    WorkerProgram program;
    GThreadPool *pool;
    GAsyncQueue *finished_runs; // of ProgramRun, from the pool
    GHashTable *leased_runs;    // of ProgramRun, by id: those that have not been told
    size_t running_count;
    Deadline next_renewal, next_progress_update;
    int64_t idle_milliseconds; // the delay before the next ask, if no run finishes
    ProgressBar progress;
    bool has_job_ended, has_start_failure;
} WorkerState;

static int stop_fd; // an eventfd, which is never read
static volatile sig_atomic_t stop_signal;

static void handle_stop_signal(int signal_number) {
    stop_signal = signal_number;
    eventfd_write(stop_fd, 1);
}

// A second signal of the same kind ends the process at once. An ignored one, as under nohup, stays
// so.
static void catch_stop_signal(int signal_number) {
    struct sigaction action;
    sigaction(signal_number, nullptr, &action);
    if (action.sa_handler != SIG_IGN)
        sigaction(signal_number,
                  &(struct sigaction){.sa_handler = handle_stop_signal,
                                      .sa_flags = SA_RESETHAND | SA_RESTART},
                  nullptr);
}

static void free_run(void *data) {
    ProgramRun *run = data;
    program_result_clear(&run->result);
    g_free(run->id);
    g_free(run->input);
    g_free(run);
}

// Runs on a pool thread.
static void execute_run(void *data, void *context) {
    ProgramRun *run = data;
    const WorkerState *worker = context;
    run->result = worker_program_run(&worker->program, run->input);
    g_async_queue_push(worker->finished_runs, run);
}

// Returns one line of the shortest decimals that parse back to the numbers of `input`.
static char *format_input(const Json *input) {
    GString *line = g_string_new(nullptr);
    JSON_FOR_EACH (item, input) {
        char text[NUMBER_TEXT_SIZE];
        size_t length = text_from_double(text, json_get_number(item));
        g_string_append_len(g_string_append(line, line->len ? " " : ""), text, (gssize)length);
    }
    return g_string_free(g_string_append_c(line, '\n'), false);
}

static void start_run(WorkerState *worker, const Json *evaluation) {
    const char *id = get_text_member(evaluation, "id");
    if (g_hash_table_contains(worker->leased_runs, id))
        return;
    ProgramRun *run = g_new(ProgramRun, 1);
    *run = (ProgramRun){.id = g_strdup(id),
                        .input = format_input(json_get_member(evaluation, "input"))};
    g_hash_table_insert(worker->leased_runs, run->id, run);
    worker->running_count++;
    g_thread_pool_push(worker->pool, run, nullptr);
}

static Json *post_to_job(const WorkerState *worker, const char *suffix, const GString *body,
                         bool accepts_conflict) {
    g_autofree char *path = format_job_path(worker->job_id, suffix);
    return client_send_request(worker->client,
                               (ClientRequest){.path = path,
                                               .is_post = true,
                                               .body = body,
                                               .accepts_conflict = accepts_conflict,
                                               .retry_seconds = stop_signal ? 0 : RETRY_SECONDS});
}

// Leases up to `count` inputs and starts their runs. If `should_renew`, it also renews the leases
// that the worker holds.
static void ask_for_inputs(WorkerState *worker, size_t count, bool should_renew, double seconds) {
    g_autoptr(GString) body = g_string_new(nullptr);
    json_begin_object(body, nullptr);
    json_write_integer(body, "count", count);
    json_write_number(body, "lease_seconds", seconds);
    guint id_count;
    g_autofree void **ids = g_hash_table_get_keys_as_array(worker->leased_runs, &id_count);
    json_write_strings(body, "renew", (const char *const *)ids, should_renew ? id_count : 0);
    json_end_object(body);
    if (should_renew || id_count == 0)
        worker->next_renewal = deadline_from_timeout(seconds / RENEWALS_PER_LEASE);
    g_autoptr(Json) reply = post_to_job(worker, "/ask", body, false);
    const Json *evaluations = json_get_member(reply, "evaluations");
    JSON_FOR_EACH (evaluation, evaluations)
        start_run(worker, evaluation);
    worker->idle_milliseconds =
        json_get_first(evaluations)
            ? 0
            : MIN(2 * worker->idle_milliseconds + 10, MAX_IDLE_MILLISECONDS);
    worker->has_job_ended |= get_number_member(reply, "remaining") == 0;
}

// Returns the reason and the last of the standard error, in as many bytes as the daemon keeps.
static char *format_failure(const ProgramResult *result) {
    static const char separator[] = "; stderr: ...";
    const char *tail = result->stderr_tail;
    size_t length = strlen(tail), used_bytes = strlen(result->reason) + sizeof separator;
    size_t max_length = FAILURE_TEXT_SIZE - MIN(used_bytes, FAILURE_TEXT_SIZE);
    if (length == 0)
        return g_strdup(result->reason);
    const char *excerpt =
        length > max_length ? g_utf8_find_next_char(tail + length - max_length - 1, nullptr) : tail;
    char *text =
        g_strconcat(result->reason, excerpt > tail ? separator : "; stderr: ", excerpt, nullptr);
    return g_strdelimit(text, "\t\r\n", ' ');
}

static void report_failure(const ProgramRun *run) {
    report_notice("Evaluation %s failed: %s.", run->id, run->result.reason);
    g_auto(GStrv) lines = g_strsplit(run->result.stderr_tail, "\n", -1);
    for (char **line = lines; *line; line++)
        report_notice("  %s", *line);
}

static void write_result(GString *body, const WorkerState *worker, const ProgramRun *run) {
    json_begin_object(body, nullptr);
    json_write_string(body, "id", run->id);
    if (run->result.status == PROGRAM_SUCCEEDED) {
        json_write_numbers(body, "values", run->result.values, worker->program.output_count);
    } else {
        g_autofree char *failure = format_failure(&run->result);
        json_write_string(body, "error", failure);
    }
    json_end_object(body);
}

// A tell is atomic, so after a conflict each of several results is told alone. A conflict means
// that the job has ended, or that another worker's different outcome arrived first.
static void tell_results(WorkerState *worker, ProgramRun *const *runs, size_t count) {
    g_autoptr(GString) body = g_string_new(nullptr);
    json_begin_object(body, nullptr);
    json_begin_array(body, "results");
    for (size_t i = 0; i < count; i++)
        write_result(body, worker, runs[i]);
    json_end_array(body);
    json_end_object(body);
    g_autoptr(Json) reply = post_to_job(worker, "/tell", body, true);
    for (size_t i = 0; count > 1 && json_get_member(reply, "code") && i < count; i++)
        tell_results(worker, &runs[i], 1);
}

// A signal for the whole session or batch job kills the programs too, and is no failure of theirs.
static bool has_outcome(WorkerState *worker, const ProgramRun *run) {
    ProgramStatus status = run->result.status;
    if (status == PROGRAM_NOT_STARTED && !worker->has_start_failure)
        report_notice("%s cannot be run: %s.", worker->program.path, run->result.reason);
    worker->has_start_failure |= status == PROGRAM_NOT_STARTED;
    if (status == PROGRAM_FAILED && !stop_signal)
        report_failure(run);
    return status == PROGRAM_SUCCEEDED || (status == PROGRAM_FAILED && !stop_signal);
}

// Waits up to `milliseconds` for a run to finish, and tells the outcomes of all that have.
static void collect_runs(WorkerState *worker, int64_t milliseconds) {
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(free_run);
    for (ProgramRun *run = g_async_queue_timeout_pop(worker->finished_runs, 1000 * milliseconds);
         run; run = g_async_queue_try_pop(worker->finished_runs)) {
        worker->running_count--;
        if (has_outcome(worker, run) && g_hash_table_steal(worker->leased_runs, run->id))
            g_ptr_array_add(runs, run);
    }
    if (runs->len > 0)
        tell_results(worker, (ProgramRun *const *)runs->pdata, runs->len);
}

static Json *fetch_job(const WorkerState *worker) {
    g_autofree char *path = format_job_path(worker->job_id, "");
    return client_send_request(worker->client,
                               (ClientRequest){.path = path, .retry_seconds = RETRY_SECONDS});
}

static void update_progress(WorkerState *worker) {
    if (!worker->progress.on_terminal || !deadline_has_passed(worker->next_progress_update))
        return;
    worker->next_progress_update = deadline_from_timeout(POLL_MILLISECONDS / 1000.0);
    g_autoptr(Json) job = fetch_job(worker);
    const Json *counts = json_get_member(job, "progress");
    g_autofree char *label = g_strdup_printf("%zu running here", worker->running_count);
    progress_update(&worker->progress, label, get_number_member(counts, "evaluations_done"),
                    get_number_member(counts, "evaluations"));
}

static bool should_continue(const WorkerState *worker) {
    return !stop_signal && !worker->has_job_ended && !worker->has_start_failure &&
           client_get_status(worker->client) == STATUS_OK;
}

static void run_evaluations(WorkerState *worker) {
    for (Deadline next_ask = 0; should_continue(worker);) {
        size_t free_count = (size_t)parallel_count - worker->running_count;
        bool should_renew = worker->running_count > 0 && deadline_has_passed(worker->next_renewal);
        if (should_renew || (free_count > 0 && deadline_has_passed(next_ask))) {
            ask_for_inputs(worker, free_count, should_renew, lease_seconds);
            next_ask = deadline_from_timeout((double)worker->idle_milliseconds / 1000);
        }
        update_progress(worker);
        if (!should_continue(worker))
            break;
        size_t running_count = worker->running_count;
        int64_t delay = worker->running_count < (size_t)parallel_count ? worker->idle_milliseconds
                                                                       : POLL_MILLISECONDS;
        collect_runs(worker, MIN(delay, POLL_MILLISECONDS));
        if (worker->running_count < running_count)
            next_ask = worker->idle_milliseconds = 0;
    }
}

// Kills the programs that still run, tells the outcomes of the others, and releases the leases.
static void stop_evaluations(WorkerState *worker) {
    eventfd_write(stop_fd, 1);
    g_thread_pool_free(worker->pool, false, true);
    collect_runs(worker, 0);
    if (g_hash_table_size(worker->leased_runs) > 0 && !worker->has_job_ended)
        ask_for_inputs(worker, 0, true, RELEASE_SECONDS);
    show_status_line(nullptr);
}

static ExitStatus work_on_job(WorkerState *worker) {
    g_autoptr(Json) job = fetch_job(worker);
    if (!job)
        return client_get_status(worker->client);
    size_t output_count =
        json_get_length(json_get_member(json_get_member(job, "protocol"), "outputs"));
    worker->program.output_count = MAX(output_count, 1);
    // The threads are exclusive, because a program is killed when the thread that started it exits.
    g_autoptr(GError) cause = nullptr;
    worker->pool = g_thread_pool_new(execute_run, worker, parallel_count, true, &cause);
    if (cause)
        return report_usage("--parallel is too large: %s.", cause->message);
    catch_stop_signal(SIGINT);
    catch_stop_signal(SIGTERM);
    catch_stop_signal(SIGHUP);
    run_evaluations(worker);
    stop_evaluations(worker);
    if (stop_signal)
        raise(stop_signal);
    return worker->has_start_failure ? STATUS_USAGE : follow_job(worker->client, worker->job_id);
}

static ExitStatus run_worker(char **operands) {
    if (parallel_count < 1 || parallel_count > MAX_PARALLEL_COUNT)
        return report_usage("--parallel must be from 1 to %d.", MAX_PARALLEL_COUNT);
    if (!(timeout_seconds >= 0 && timeout_seconds < 1e9))
        return report_usage("--timeout must be a number of seconds, or 0 for none.");
    if (!(lease_seconds >= 1))
        return report_usage("--lease must be at least 1 second.");
    g_autofree char *path = g_find_program_in_path(operands[1]);
    if (!path)
        return report_usage("'%s' is not an executable file, or is not in $PATH.", operands[1]);
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "ESTIMAND_TOKEN");
    g_autoptr(Client) client = client_new();
    g_autoptr(GAsyncQueue) finished_runs = g_async_queue_new();
    g_autoptr(GHashTable) leased_runs =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, free_run);
    stop_fd = eventfd(0, EFD_CLOEXEC);
    WorkerState worker = {
        .client = client,
        .job_id = operands[0],
        .program = {path, operands + 1, environment, timeout_seconds, .stop_fd = stop_fd},
        .finished_runs = finished_runs,
        .leased_runs = leased_runs,
        .progress = progress_start(),
    };
    return work_on_job(&worker);
}

const Command worker_command = {
    .name = "worker",
    .operands = "ID -- COMMAND [ARGUMENT...]",
    .min_operand_count = 2,
    .max_operand_count = UINT_MAX,
    .summary = "Evaluate an ask/tell job by running a program",
    .details =
        "The program runs once for each evaluation. It reads one line of numbers from standard\n"
        "input, and prints one number for each of the job's outputs. Any number of workers can\n"
        "run, on any machine.\n" CLIENT_HELP "Examples:\n"
        "  estimand worker ID -- awk '{ printf \"%.17g\\n\", $1 * $2 }'\n"
        "  estimand worker ID --parallel 8 --timeout 600 -- ./solver --mesh fine",
    .options = options,
    .shared_options = {client_options},
    .run = run_worker,
};
