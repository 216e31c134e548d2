// Matches a stage's tasks with result files and queue rows, counts failures, and submits arrays.
#include "evaluators/slurm/tasks.h"

#include <unistd.h>

#include "evaluators/slurm/stage.h"

// A network file system may make a node's file visible with a delay.
enum { RESULT_TIMEOUT_POLLS = 6 };

static const ClusterSettings *get_settings(const ClusterStage *stage) {
    return &stage->run->cluster->settings;
}

// Returns null if `index` is outside the window.
static ClusterTask *find_task(const ClusterStage *stage, uint64_t index) {
    return index - stage->first_task < stage->tasks->len
               ? &g_array_index(stage->tasks, ClusterTask, index - stage->first_task)
               : nullptr;
}

static void advance_window(ClusterStage *stage) {
    uint64_t first_task = layout_count_tasks_before(&stage->layout, stage->next_chunk);
    uint64_t imported_count = MIN(first_task - stage->first_task, stage->tasks->len);
    if (imported_count > 0)
        g_array_remove_range(stage->tasks, 0, (unsigned)imported_count);
    stage->first_task = first_task;
    uint64_t remaining_count = layout_count_tasks(&stage->layout) - first_task;
    g_array_set_size(stage->tasks,
                     (unsigned)MIN(cluster_stage_get_window_size(stage), remaining_count));
}

static void count_task_failure(ClusterStage *stage, uint64_t index, const char *cause) {
    ClusterTask *task = find_task(stage, index);
    uint64_t failure_count = task->failure_count + 1;
    *task = (ClusterTask){.failure_count = failure_count, .failed_array_id = task->id.array_id};
    log_event(LOG_WARNING, "cluster_task_failed", LOG_RUN(stage->run), LOG_NUMBER("task", index),
              LOG_NUMBER("failures", failure_count), LOG_TEXT("detail", cause));
    if (failure_count < get_settings(stage)->max_attempts)
        return;
    Error error;
    fail(&error, ERROR_CLUSTER_TASK_FAILED, "Task %" PRIu64 " failed %" PRIu64 " time%s. %s", index,
         failure_count, failure_count == 1 ? "" : "s", cause);
    job_fail(stage->run->job, &error);
    stage->run->is_stopped = true;
}

static const Error *get_read_error(ClusterStage *stage) {
    LOCK_GUARD(&stage->run->lock);
    return stage->read_error;
}

void tasks_discard_unreadable_result(ClusterStage *stage) {
    const Error *error = get_read_error(stage);
    if (!error)
        return;
    advance_window(stage);
    g_autofree char *path = result_file_get_path(stage->directory, stage->first_task);
    unlink(path);
    count_task_failure(stage, stage->first_task, error->detail);
    LOCK_GUARD(&stage->run->lock);
    g_clear_pointer(&stage->read_error, g_free);
}

// Sets each task's `has_result`, and deletes the files of tasks whose chunks are committed.
static void scan_directory(ClusterStage *stage) {
    for (size_t i = 0; i < stage->tasks->len; i++)
        g_array_index(stage->tasks, ClusterTask, i).has_result = false;
    uint64_t committed_task_count =
        layout_count_tasks_before(&stage->layout, job_get_committed_chunk_count(stage->run->job));
    g_autoptr(GDir) directory = g_dir_open(stage->directory, 0, nullptr);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        uint64_t index;
        if (!slurm_parse_task_index(name, &index))
            continue;
        ClusterTask *task = find_task(stage, index);
        if (task && g_str_has_suffix(name, RESULT_SUFFIX))
            task->has_result = stage->has_started = true;
        if (index < committed_task_count) {
            g_autofree char *path = g_build_filename(stage->directory, name, nullptr);
            unlink(path);
        }
    }
}

// Sets each task's `row`. A task with no attempt adopts an active row: that of an earlier daemon,
// or of an sbatch whose reply was lost.
static void match_queue_rows(ClusterStage *stage, const GArray *rows) {
    for (size_t i = 0; i < stage->tasks->len; i++)
        g_array_index(stage->tasks, ClusterTask, i).row = nullptr;
    for (size_t i = 0; rows && i < rows->len; i++) {
        const QueueRow *row = &g_array_index(rows, QueueRow, i);
        ClusterTask *task = find_task(stage, row->id.task_index);
        Error ignored; // the next reconciliation retries
        if (row->state == ARRAY_TASK_HELD)
            slurm_cancel_task(&stage->run->cluster->slurm, row->id, &ignored);
        if (!task)
            continue;
        if (!task->id.array_id && queue_row_is_active(row) &&
            row->id.array_id != task->failed_array_id) {
            task->id = row->id;
            stage->has_started = true;
        }
        if (task->id.array_id == row->id.array_id)
            task->row = row;
    }
}

static char *describe_failure(const ClusterStage *stage, const ClusterTask *task) {
    const QueueRow *row = task->row;
    GString *cause = g_string_new(nullptr);
    if (!row)
        g_string_append(cause, "It left Slurm's queue with no result file.");
    else
        g_string_append_printf(cause, "Slurm reports %s (%s)%s%s%s.", row->state_name, row->reason,
                               *row->node ? " on " : "", row->node,
                               row->state == ARRAY_TASK_COMPLETED ? ", with no result file" : "");
    g_autofree char *log_tail = slurm_take_log_tail(stage->directory, task->id);
    if (*log_tail)
        g_string_append_printf(cause, " Its stderr ends with: %s", log_tail);
    else
        g_string_append(cause, " Its stderr is empty: it may have been killed, or the node may "
                               "have no access to the shared directory.");
    return g_string_free(cause, false);
}

// The queue is read before the directory, so a successful attempt that has ended has its result.
static void check_attempt(ClusterStage *stage, uint64_t index) {
    ClusterTask *task = find_task(stage, index);
    if (task->has_result || !task->id.array_id || (task->row && queue_row_is_active(task->row))) {
        task->result_deadline = 0;
        return;
    }
    if (!task->result_deadline)
        task->result_deadline =
            deadline_from_timeout(RESULT_TIMEOUT_POLLS * get_settings(stage)->poll_seconds);
    ArrayTaskState state = task->row ? task->row->state : ARRAY_TASK_COMPLETED;
    if (state == ARRAY_TASK_EVICTED) {
        *task = (ClusterTask){.failure_count = task->failure_count};
    } else if (state != ARRAY_TASK_COMPLETED || deadline_has_passed(task->result_deadline)) {
        g_autofree char *cause = describe_failure(stage, task);
        count_task_failure(stage, index, cause);
    }
}

// Returns the indices of the tasks to submit. Those at the end of the window are deferred until
// they fill an array.
static GArray *list_tasks_to_submit(const ClusterStage *stage) {
    GArray *indices = g_array_new(false, false, sizeof(uint64_t));
    size_t retry_count = 0; // those that precede a complete or submitted task
    for (uint64_t index = stage->first_task; find_task(stage, index); index++) {
        const ClusterTask *task = find_task(stage, index);
        if (task->has_result || task->id.array_id)
            retry_count = indices->len;
        else
            g_array_append_val(indices, index);
    }
    bool is_last_window =
        stage->first_task + stage->tasks->len == layout_count_tasks(&stage->layout);
    if (!is_last_window && indices->len < stage->tasks->len / ARRAYS_PER_WINDOW)
        g_array_set_size(indices, (unsigned)retry_count);
    return indices;
}

// Submits a prefix of `indices` as one array. Returns its length, or 0 on an error.
static size_t submit_array(ClusterStage *stage, const uint64_t *indices, size_t index_count,
                           SubmissionState *submission) {
    size_t count = 1;
    while (count < MIN(index_count, stage->max_submission_size) &&
           indices[count] - indices[0] < submission->max_array_size)
        count++;
    uint64_t array_id = slurm_submit_array(&stage->run->cluster->slurm, job_get_id(stage->run->job),
                                           stage->directory, indices, count, &submission->error);
    if (!array_id) { // it may exceed a limit on the user's queued jobs
        stage->max_submission_size = (count + 1) / 2;
        return 0;
    }
    submission->error.code = ERROR_NONE;
    stage->max_submission_size =
        MIN(2 * stage->max_submission_size, get_settings(stage)->max_queued_tasks);
    stage->has_started = true;
    for (size_t i = 0; i < count; i++)
        find_task(stage, indices[i])->id = (ArrayTaskId){array_id, indices[0], indices[i]};
    log_event(LOG_INFO, "cluster_submitted", LOG_RUN(stage->run), LOG_NUMBER("array", array_id),
              LOG_NUMBER("first_task", indices[0]), LOG_NUMBER("tasks", count),
              LOG_NUMBER("of", layout_count_tasks(&stage->layout)));
    return count;
}

static bool submit_tasks(ClusterStage *stage, const GArray *indices, SubmissionState *submission,
                         Error *wait_reason) {
    Error *error = &submission->error;
    // The directory may have been deleted externally.
    if (error->code == ERROR_NONE && !cluster_stage_write_manifest(stage, wait_reason))
        return false;
    if (error->code == ERROR_NONE && !submission->max_array_size)
        submission->max_array_size = slurm_get_max_array_size(&stage->run->cluster->slurm, error);
    for (size_t i = 0; i < indices->len && error->code == ERROR_NONE && !stage->run->is_stopped;)
        i +=
            submit_array(stage, &g_array_index(indices, uint64_t, i), indices->len - i, submission);
    if (error->code == ERROR_NONE)
        return true;
    fail(wait_reason, ERROR_CLUSTER_TASK_FAILED, "Slurm did not accept the job's tasks. %s",
         error->detail);
    // A job that has started waits for the operator to correct the settings, and keeps its work.
    if (error->code == ERROR_INVALID_VALUE && !stage->has_started)
        job_fail(stage->run->job, wait_reason);
    return false;
}

// Returns false, with `wait_reason` set, if no task is running or can be imported.
static bool check_progress(const ClusterStage *stage, Error *wait_reason) {
    const QueueRow *waiting_row = nullptr;
    for (size_t i = 0; i < stage->tasks->len; i++) {
        const ClusterTask *task = &g_array_index(stage->tasks, ClusterTask, i);
        if (task->has_result ? i == 0 : task->row && task->row->state == ARRAY_TASK_RUNNING)
            return true;
        if (!waiting_row && !task->has_result && task->row &&
            task->row->state == ARRAY_TASK_WAITING)
            waiting_row = task->row;
    }
    return !waiting_row || fail(wait_reason, ERROR_UNAVAILABLE,
                                "Its tasks wait in Slurm's queue (reason: %s), in the state %s.",
                                waiting_row->reason, waiting_row->state_name);
}

bool tasks_reconcile(ClusterStage *stage, const GArray *rows, SubmissionState *submission,
                     Error *wait_reason) {
    advance_window(stage);
    scan_directory(stage);
    match_queue_rows(stage, rows);
    for (size_t i = 0; i < stage->tasks->len && !stage->run->is_stopped; i++)
        check_attempt(stage, stage->first_task + i);
    g_autoptr(GArray) indices = list_tasks_to_submit(stage);
    if (indices->len > 0 && !stage->run->is_stopped &&
        !submit_tasks(stage, indices, submission, wait_reason))
        return false;
    return check_progress(stage, wait_reason);
}
