// Builds the command lines of Slurm's programs, and parses their output.
#include "evaluators/slurm/slurm.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "evaluators/slurm/command.h"
#include "evaluators/slurm/manifest.h"

#define NAME_PREFIX "estimand-"
#define SCRIPT_FILE "task.sh"

// The batch script of every job. The command is passed as arguments, which no shell parses.
static const char script[] = "#!/bin/sh\nexec \"$@\"\n";

bool slurm_check_installed(Error *error) {
    static const char *const programs[] = {"sbatch", "squeue", "scancel", "scontrol", "sinfo"};
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        g_autofree char *path = g_find_program_in_path(programs[i]);
        if (!path)
            return fail(error, ERROR_UNAVAILABLE,
                        "Slurm's %s is not on the PATH. Install it (Debian's slurm-client), or "
                        "omit --slurm.",
                        programs[i]);
    }
    return true;
}

static uint64_t parse_integer(const char *text) {
    return g_ascii_strtoull(text, nullptr, 10);
}

// Returns whether Slurm has held a PENDING task after a failure, or can never start it. A hold by a
// user or an administrator (JobHeldUser, JobHeldAdmin) is deliberate, and is not included.
static bool is_permanent_pending_reason(const char *reason) {
    static const char *const patterns[] = {
        "launch?failed?requeued?held",
        "job?requeued?in?held?state",
        "JobHoldMaxRequeue",
        "DependencyNeverSatisfied",
        "BadConstraints",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], reason))
            return true;
    return false;
}

// The states are those of "JOB STATE CODES" in squeue(1). Any that is not listed here is transient
// (COMPLETING, CONFIGURING), deliberate (SUSPENDED, STOPPED) or unknown. Its task is neither
// counted as failed nor submitted again, and the job's `waiting` reports the state.
static ArrayTaskState classify_state(const char *state_name, const char *reason) {
    static const struct {
        const char *name;
        ArrayTaskState state;
    } states[] = {
        {"RUNNING", ARRAY_TASK_RUNNING},      {"REQUEUE_HOLD", ARRAY_TASK_HELD},
        {"SPECIAL_EXIT", ARRAY_TASK_HELD},    {"RESV_DEL_HOLD", ARRAY_TASK_HELD},
        {"COMPLETED", ARRAY_TASK_COMPLETED},  {"FAILED", ARRAY_TASK_FAILED},
        {"CANCELLED", ARRAY_TASK_FAILED},     {"TIMEOUT", ARRAY_TASK_FAILED},
        {"OUT_OF_MEMORY", ARRAY_TASK_FAILED}, {"DEADLINE", ARRAY_TASK_FAILED},
        {"NODE_FAIL", ARRAY_TASK_EVICTED},    {"BOOT_FAIL", ARRAY_TASK_EVICTED},
        {"PREEMPTED", ARRAY_TASK_EVICTED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        if (g_str_equal(state_name, states[i].name))
            return states[i].state;
    bool is_held = g_str_equal(state_name, "PENDING") && is_permanent_pending_reason(reason);
    return is_held ? ARRAY_TASK_HELD : ARRAY_TASK_WAITING;
}

#define QUEUE_FORMAT "--format=%F\t%K\t%T\t%N\t%r\t%j\t%Z"
enum {
    COLUMN_ARRAY_ID,
    COLUMN_ARRAY_INDEX,
    COLUMN_STATE,
    COLUMN_NODE,
    COLUMN_REASON,
    COLUMN_NAME,
    COLUMN_DIRECTORY,
    COLUMN_COUNT
};

// Skips the user's other jobs and another daemon's, which have a different name or directory.
static void add_queue_row(const char *shared_directory, char *line, GHashTable *queue) {
    char *columns[COLUMN_COUNT];
    for (int i = 0; i < COLUMN_DIRECTORY; i++)
        columns[i] = strsep(&line, "\t");
    columns[COLUMN_DIRECTORY] = line;
    if (!line || !g_str_has_prefix(columns[COLUMN_NAME], NAME_PREFIX) ||
        !g_str_has_prefix(columns[COLUMN_DIRECTORY], shared_directory) ||
        columns[COLUMN_DIRECTORY][strlen(shared_directory)] != '/')
        return;
    const char *plus = strchr(columns[COLUMN_NAME], '+');
    if (!plus || !g_ascii_isdigit(*columns[COLUMN_ARRAY_INDEX]))
        return;
    char *name = columns[COLUMN_DIRECTORY] + strlen(shared_directory) + 1;
    GArray *rows = g_hash_table_lookup(queue, name);
    if (!rows) {
        rows = g_array_new(false, false, sizeof(QueueRow));
        g_hash_table_insert(queue, name, rows);
    }
    uint64_t first = parse_integer(plus + 1);
    QueueRow row = {{parse_integer(columns[COLUMN_ARRAY_ID]), first,
                     first + parse_integer(columns[COLUMN_ARRAY_INDEX])},
                    classify_state(columns[COLUMN_STATE], columns[COLUMN_REASON]),
                    columns[COLUMN_STATE],
                    columns[COLUMN_NODE],
                    columns[COLUMN_REASON]};
    g_array_append_val(rows, row);
}

// Lists all jobs, because `squeue --job` has the same exit status for a purged job record as for an
// unreachable controller.
GHashTable *slurm_read_queue(const SlurmClient *slurm, Arena *arena, Error *error) {
    char *text = command_run((const char *[]){"squeue", "--me", "--all", "--array", "--noheader",
                                              "--states=all", QUEUE_FORMAT, nullptr},
                             &slurm->deadline, error);
    if (!text)
        return nullptr;
    arena_adopt(arena, text, g_free);
    GHashTable *queue =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)g_array_unref);
    for (char *line; (line = strsep(&text, "\n"));)
        add_queue_row(slurm->settings->directory, line, queue);
    return arena_adopt(arena, queue, (GDestroyNotify)g_hash_table_unref);
}

// Returns the value of `key` in the output of `scontrol show config`, or UINT64_MAX.
static uint64_t find_config_value(const char *config, const char *key) {
    const char *found = strstr(config, key);
    const char *equals = found ? strchr(found, '=') : nullptr;
    return equals ? parse_integer(equals + 1) : UINT64_MAX;
}

uint64_t slurm_get_max_array_size(const SlurmClient *slurm, Error *error) {
    g_autofree char *config = command_run((const char *[]){"scontrol", "show", "config", nullptr},
                                          &slurm->deadline, error);
    if (!config)
        return 0;
    uint64_t size = MIN(find_config_value(config, "MaxArraySize"),
                        find_config_value(config, "max_array_tasks"));
    return MAX(size, 1); // if arrays are disabled, sbatch reports it
}

uint64_t slurm_count_task_slots(const SlurmClient *slurm) {
    const ClusterSettings *settings = slurm->settings;
    const char *partition_option = settings->partition ? "--partition" : nullptr;
    Error error;
    g_autofree char *text =
        command_run((const char *[]){"sinfo", "--Node", "--noheader", "--format=%C %P",
                                     partition_option, settings->partition, nullptr},
                    &slurm->deadline, &error);
    uint64_t slot_count = 0;
    // A node's line is "ALLOCATED/IDLE/OTHER/TOTAL PARTITION", with * after the default one.
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *slash = strchr(line, '/');
        if (slash && (settings->partition || g_str_has_suffix(line, "*")))
            slot_count +=
                (parse_integer(line) + parse_integer(slash + 1)) / settings->cpus_per_task;
    }
    return slot_count;
}

static char *format_array_option(const uint64_t *task_indices, size_t count) {
    GString *option = g_string_new("--array=");
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && task_indices[last + 1] == task_indices[last] + 1;)
            last++;
        g_string_append_printf(option, "%s%" PRIu64 "-%" PRIu64, first ? "," : "",
                               task_indices[first] - task_indices[0],
                               task_indices[last] - task_indices[0]);
    }
    return g_string_free(option, false);
}

G_GNUC_PRINTF(2, 3) static void add_argument(GPtrArray *command, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_ptr_array_add(command, g_strdup_vprintf(format, values));
    va_end(values);
}

static GPtrArray *build_sbatch_command(const ClusterSettings *settings, JobId job,
                                       const char *directory, const uint64_t *task_indices,
                                       size_t count) {
    GPtrArray *command = g_ptr_array_new_null_terminated(0, g_free, true);
    add_argument(command, "sbatch");
    add_argument(command, "--requeue");
    for (char **option = settings->sbatch_options; *option;
         option++) // later options override these
        add_argument(command, "%s", *option);
    if (settings->partition)
        add_argument(command, "--partition=%s", settings->partition);
    if (settings->account)
        add_argument(command, "--account=%s", settings->account);
    if (settings->time_limit_minutes)
        add_argument(command, "--time=%" PRIu64, settings->time_limit_minutes);
    add_argument(command, "--parsable");
    add_argument(command, "--ntasks=1");
    add_argument(command, "--cpus-per-task=%" PRIu64, settings->cpus_per_task);
    add_argument(command, "--job-name=" NAME_PREFIX "%s+%" PRIu64, job_id_to_text(job).text,
                 task_indices[0]);
    add_argument(command, "--chdir=%s", directory);
    add_argument(command, "--output=%s/%" PRIu64 "+%%a.log", directory, task_indices[0]);
    g_ptr_array_add(command, format_array_option(task_indices, count));
    add_argument(command, "%s/" SCRIPT_FILE, directory);
    add_argument(command, "%s", settings->program);
    add_argument(command, "task");
    add_argument(command, "%s", directory);
    add_argument(command, "%" PRIu64, task_indices[0]);
    return command;
}

// sbatch's exit status does not distinguish an invalid setting from an unavailable controller.
static bool is_settings_error(const char *message) {
    static const char *const phrases[] = {"invalid",           "unrecognized option",
                                          "is ambiguous",      "can not be satisfied",
                                          "permission denied", "configuration is not available"};
    g_autofree char *lowered = g_ascii_strdown(message, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
        if (strstr(lowered, phrases[i]))
            return true;
    return false;
}

uint64_t slurm_submit_array(const SlurmClient *slurm, JobId job, const char *directory,
                            const uint64_t *task_indices, size_t count, Error *error) {
    g_autoptr(GBytes) text = g_bytes_new_static(script, strlen(script));
    if (!shared_file_write(directory, SCRIPT_FILE, text, error))
        return 0;
    g_autoptr(GPtrArray) command =
        build_sbatch_command(slurm->settings, job, directory, task_indices, count);
    g_autofree char *reply =
        command_run((const char *const *)command->pdata, &slurm->deadline, error);
    uint64_t array_id = reply ? parse_integer(reply) : 0;
    if (reply && !array_id)
        fail(error, ERROR_UNAVAILABLE, "sbatch returned no job id.");
    else if (!reply && is_settings_error(error->detail))
        error->code = ERROR_INVALID_VALUE;
    return array_id;
}

// Takes ownership of `id`.
static bool run_scancel(const SlurmClient *slurm, char *id, Error *error) {
    g_autofree char *reply =
        command_run((const char *[]){"scancel", "--quiet", id, nullptr}, &slurm->deadline, error);
    g_free(id);
    return reply;
}

bool slurm_cancel_array(const SlurmClient *slurm, uint64_t array_id, Error *error) {
    return run_scancel(slurm, g_strdup_printf("%" PRIu64, array_id), error);
}

bool slurm_cancel_task(const SlurmClient *slurm, ArrayTaskId id, Error *error) {
    uint64_t index = id.task_index - id.first_task_index;
    return run_scancel(slurm, g_strdup_printf("%" PRIu64 "_%" PRIu64, id.array_id, index), error);
}

char *slurm_take_log_tail(const char *directory, ArrayTaskId id) {
    g_autofree char *path =
        g_strdup_printf("%s/%" PRIu64 "+%" PRIu64 ".log", directory, id.first_task_index,
                        id.task_index - id.first_task_index);
    int log = open(path, O_RDONLY | O_CLOEXEC);
    if (log < 0)
        return g_strdup("");
    char *tail = read_stderr_tail(log);
    close(log);
    unlink(path); // or it would be attributed to a later attempt that fails to start
    return tail;
}

bool slurm_parse_task_index(const char *file_name, uint64_t *task_index) {
    char *rest;
    *task_index = g_ascii_strtoull(file_name, &rest, 10);
    if (*rest == '+')
        *task_index += parse_integer(rest + 1);
    return g_ascii_isdigit(*file_name);
}
