// Schedules one device. All of its mutable state is in this file.
#include "engine/device/device.h"

#include <math.h>

#include "base/fair_queue.h"
#include "base/log.h"
#include "base/thread.h"

enum {
    // While one batch's results are merged, the others keep the device busy.
    BATCH_THREAD_COUNT = DRIVER_CHANNEL_COUNT - 1,
    MAX_BATCH_GROWTH = 4,
    // An execution during which the driver has failed this many times may be the cause.
    MAX_DRIVER_LOSS_COUNT = 2,
};

// From a batch's launch to its chunks, while the device also runs the other threads' batches.
constexpr double BATCH_SECONDS = 0.016;
// Executions do not notify a device, so it polls them while it has any.
constexpr double STAGE_POLL_SECONDS = 0.004;
constexpr double BATCH_POLL_SECONDS = 0.001;
constexpr double BUFFER_IDLE_SECONDS = 5; // after which device memory is released
// The delay before a failed driver is restarted doubles, until an execution completes on it.
constexpr double MIN_RESTART_SECONDS = 2;
constexpr double MAX_RESTART_SECONDS = 3600;

// One execution's use of the device. Protected by the device's mutex, except the immutable `offer`.
typedef struct {
    DeviceOffer offer;
    FairQueueEntry entry, prepared_entry;
    uint64_t first_chunk; // earlier chunks are left to the workers
    unsigned loss_count;
    DeviceStage *prepared; // freed by the control thread, while `batch_count` is 0
    unsigned batch_count;  // in progress
    size_t batch_size, max_batch_size;
} DeviceRun;

typedef struct {
    Device *device;
    pthread_t thread;
    BatchRunner runner;
} BatchThread;

struct Device {
    DeviceContext *context;
    DeviceInfo info;
    size_t index;
    pthread_t control_thread;
    BatchThread batch_threads[BATCH_THREAD_COUNT];
    atomic_bool is_closing; // written under the mutex

    // Used only by the control thread.
    DeviceSession *session;
    Deadline restart_time; // NO_DEADLINE after a failed known-answer test
    double restart_seconds;

    pthread_mutex_t mutex; // protects the rest, and is locked before a pool's
    pthread_cond_t runs_changed, has_batches;
    Driver *driver; // that of `session`, or of the one that is being opened
    FairQueue *runs, *prepared_runs;
};

static uint64_t get_end_chunk(const Stage *stage) {
    return stage->first_chunk + stage->chunk_count;
}

static void withdraw_run(Device *device, DeviceRun *run) {
    if (fair_queue_entry_is_queued(&run->prepared_entry))
        fair_queue_remove(device->prepared_runs, &run->prepared_entry);
}

// The batch threads. Each function is called with the mutex locked.

// Claims chunks of the first prepared run that has any to start. Returns that run, or null.
static DeviceRun *claim_batch(Device *device, uint64_t *first, size_t *count) {
    for (FairQueueEntry *entry = fair_queue_get_first(device->prepared_runs); entry;
         entry = fair_queue_get_next(entry)) {
        DeviceRun *run = fair_queue_entry_get_item(entry);
        const DeviceStage *prepared = run->prepared;
        if (driver_is_stopped(prepared->driver))
            continue;
        size_t size = MAX(run->batch_size, prepared->full_batch_count);
        BatchRequest request = {prepared->stage->first_chunk, get_end_chunk(prepared->stage),
                                MIN(size, run->max_batch_size), prepared->window};
        *count = execution_claim_batch(run->offer.execution, &request, first);
        if (*count > 0) {
            fair_queue_rotate(device->prepared_runs, entry);
            return run;
        }
    }
    return nullptr;
}

// Halves the batches of `run`, after one of `count` chunks exhausted the device's memory.
static void shrink_batches(Device *device, DeviceRun *run, size_t count) {
    run->max_batch_size = MIN(run->max_batch_size, count / 2);
    if (run->max_batch_size == 0) {
        run->first_chunk = get_end_chunk(run->prepared->stage);
        withdraw_run(device, run);
    }
}

static void release_buffers(BatchThread *thread) {
    DeviceFault fault;
    if (!batch_release_buffers(&thread->runner, &fault))
        device_report_fault(thread->device->context, &fault, thread->device->info.name, nullptr);
}

// Unlocks the mutex while it computes.
static void run_batch(BatchThread *thread, DeviceRun *run, uint64_t first, size_t count) {
    Device *device = thread->device;
    const DeviceStage *prepared = run->prepared;
    Execution *execution = run->offer.execution;
    run->batch_count++;
    pthread_cond_signal(&device->has_batches);
    pthread_mutex_unlock(&device->mutex);

    g_autofree Chunk **chunks = g_new(Chunk *, count);
    DeviceFault fault = {};
    int64_t start_time = g_get_monotonic_time();
    if (!batch_compute_chunks(&thread->runner, prepared, first, count,
                              execution_get_stop_flag(execution), chunks, &fault)) {
        device_report_fault(device->context, &fault, device->info.name, run->offer.job_id);
        release_buffers(thread);
    }
    double seconds = (double)(g_get_monotonic_time() - start_time + 1) / G_USEC_PER_SEC;
    uint64_t row_count = 0;
    for (size_t i = 0; i < count; i++)
        row_count += chunks[i] ? stage_get_chunk_rows(prepared->stage, first + i).count : 0;
    device->context->counters.evaluation_count +=
        row_count * estimator_count_members(&prepared->stage->config);
    if (row_count > 0)
        device->context->counters.last_device_name = prepared->device_name;
    execution_finish_batch(execution, first, chunks, count);

    pthread_mutex_lock(&device->mutex);
    run->batch_count--;
    run->batch_size = (size_t)((double)count * fmin(BATCH_SECONDS / seconds, MAX_BATCH_GROWTH));
    if (fault.kind == FAULT_OUT_OF_MEMORY)
        shrink_batches(device, run, count);
}

static void *run_batch_thread(void *argument) {
    BatchThread *thread = argument;
    Device *device = thread->device;
    Deadline release_time = NO_DEADLINE;
    pthread_mutex_lock(&device->mutex);
    while (!device->is_closing) {
        uint64_t first;
        size_t count;
        DeviceRun *run = claim_batch(device, &first, &count);
        if (run) {
            run_batch(thread, run, first, count);
            release_time = deadline_from_timeout(BUFFER_IDLE_SECONDS);
        } else if (deadline_has_passed(release_time)) {
            release_time = NO_DEADLINE;
            pthread_mutex_unlock(&device->mutex);
            release_buffers(thread);
            pthread_mutex_lock(&device->mutex);
        } else {
            condition_wait_until(&device->has_batches, &device->mutex,
                                 fair_queue_is_empty(device->prepared_runs)
                                     ? release_time
                                     : deadline_from_timeout(BATCH_POLL_SECONDS));
        }
    }
    pthread_mutex_unlock(&device->mutex);
    release_buffers(thread);
    return nullptr;
}

// The control thread. Each function is called with the mutex locked, and unlocks it while it
// blocks.

static void close_session(Device *device) {
    Driver *driver = g_steal_pointer(&device->driver);
    device->context->counters.ready_count -= device->session != nullptr;
    device->restart_time = deadline_from_timeout(device->restart_seconds);
    device->restart_seconds = fmin(2 * device->restart_seconds, MAX_RESTART_SECONDS);
    pthread_mutex_unlock(&device->mutex);
    g_clear_pointer(&device->session, session_free);
    driver_unref(driver);
    pthread_mutex_lock(&device->mutex);
}

static void open_session(Device *device, const char *job_id) {
    DeviceContext *context = device->context;
    DeviceFault fault = {};
    pthread_mutex_unlock(&device->mutex);
    Driver *driver = driver_start(&fault);
    pthread_mutex_lock(&device->mutex);
    device->driver = driver;
    if (driver && !device->is_closing) {
        pthread_mutex_unlock(&device->mutex);
        device->session =
            session_open(driver, device->index, context->options.compile_timeout_seconds,
                         &context->counters, &fault);
        pthread_mutex_lock(&device->mutex);
    }
    if (device->session) {
        context->counters.ready_count++;
        log_event(LOG_INFO, "device_opened", LOG_TEXT("device", device->info.name),
                  LOG_TEXT("driver", device->info.driver_version));
        return;
    }
    device_report_fault(context, &fault, device->info.name, job_id);
    close_session(device);
    if (fault.kind == FAULT_KNOWN_ANSWER)
        device->restart_time = NO_DEADLINE;
}

static void prepare_stage(Device *device, DeviceRun *run, const Stage *stage, uint64_t position) {
    pthread_mutex_unlock(&device->mutex);
    DeviceStage *prepared = device_prepare_stage(device->context, device->session, &device->info,
                                                 &run->offer, stage, position, &device->is_closing);
    pthread_mutex_lock(&device->mutex);
    if (!prepared) {
        run->first_chunk = get_end_chunk(stage);
        return;
    }
    run->prepared = prepared;
    run->batch_size = 0;
    run->max_batch_size = prepared->max_batch_count;
    fair_queue_push(device->prepared_runs, &run->prepared_entry, (int64_t)run->offer.owner, run);
    pthread_cond_broadcast(&device->has_batches);
}

static void release_stage(Device *device, DeviceRun *run) {
    DeviceStage *prepared = g_steal_pointer(&run->prepared);
    if (!driver_is_stopped(prepared->driver))
        device->restart_seconds = MIN_RESTART_SECONDS;
    else if (++run->loss_count == MAX_DRIVER_LOSS_COUNT)
        run->first_chunk = UINT64_MAX;
    pthread_mutex_unlock(&device->mutex);
    DeviceFault fault;
    if (!device_stage_free(prepared, device->session, &fault))
        device_report_fault(device->context, &fault, device->info.name, run->offer.job_id);
    pthread_mutex_lock(&device->mutex);
}

static void remove_run(Device *device, DeviceRun *run) {
    fair_queue_remove(device->runs, &run->entry);
    execution_reserve_chunks(run->offer.execution, UINT64_MAX);
    device_offer_clear(&run->offer);
    g_free(run);
}

// Does the next step that `run` needs. Returns false if there is none, and the mutex stayed locked.
static bool update_run(Device *device, DeviceRun *run) {
    const uint64_t position = execution_get_position(run->offer.execution);
    const uint64_t first = device->is_closing ? UINT64_MAX : MAX(position, run->first_chunk);
    if (run->prepared) {
        if (first < get_end_chunk(run->prepared->stage) &&
            !driver_is_stopped(run->prepared->driver))
            return false;
        withdraw_run(device, run);
        if (run->batch_count > 0)
            return false;
        release_stage(device, run);
        return true;
    }
    const Stage *stage =
        device_find_stage(device->context, run->offer.plan, first, device->session != nullptr);
    if (!stage || device->restart_time == NO_DEADLINE) {
        remove_run(device, run);
        return true;
    }
    const bool is_usable = device->session || deadline_has_passed(device->restart_time);
    if (device->context->options.choice == DEVICE_CHOICE_OPENCL)
        execution_reserve_chunks(run->offer.execution, is_usable ? stage->first_chunk : UINT64_MAX);
    if (!is_usable || position < stage->first_chunk)
        return false;
    fair_queue_rotate(device->runs, &run->entry);
    if (device->session)
        prepare_stage(device, run, stage, position);
    else
        open_session(device, run->offer.job_id);
    return true;
}

static void *run_control_thread(void *argument) {
    Device *device = argument;
    LOCK_GUARD(&device->mutex);
    while (!device->is_closing || !fair_queue_is_empty(device->runs)) {
        if (device->session && driver_is_stopped(device->driver)) {
            close_session(device);
            continue;
        }
        FairQueueEntry *entry = fair_queue_get_first(device->runs);
        const Deadline deadline = entry ? deadline_from_timeout(STAGE_POLL_SECONDS) : NO_DEADLINE;
        while (entry && !update_run(device, fair_queue_entry_get_item(entry)))
            entry = fair_queue_get_next(entry);
        if (!entry)
            condition_wait_until(&device->runs_changed, &device->mutex, deadline);
    }
    close_session(device);
    return nullptr;
}

Device *device_new(DeviceContext *context, const DeviceInfo *info, size_t index) {
    Device *device = g_new(Device, 1);
    *device = (Device){context,
                       *info,
                       index,
                       .restart_seconds = MIN_RESTART_SECONDS,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .runs = fair_queue_new(),
                       .prepared_runs = fair_queue_new()};
    condition_init(&device->runs_changed);
    condition_init(&device->has_batches);
    for (unsigned i = 0; i < BATCH_THREAD_COUNT; i++) {
        BatchThread *thread = &device->batch_threads[i];
        thread->device = device;
        thread->runner =
            (BatchRunner){CONTROL_CHANNEL + 1 + i, context->options.launch_timeout_seconds,
                          .counters = &context->counters};
        thread->thread = thread_start("estimand-batch", run_batch_thread, thread);
    }
    device->control_thread = thread_start("estimand-device", run_control_thread, device);
    return device;
}

void device_add_offer(Device *device, const DeviceOffer *offer) {
    DeviceRun *run = g_new0(DeviceRun, 1);
    run->offer = device_offer_copy(offer);
    LOCK_GUARD(&device->mutex);
    fair_queue_push(device->runs, &run->entry, (int64_t)offer->owner, run);
    pthread_cond_signal(&device->runs_changed);
}

void device_free(Device *device) {
    pthread_mutex_lock(&device->mutex);
    device->is_closing = true;
    if (device->driver)
        driver_stop(device->driver);
    pthread_cond_signal(&device->runs_changed);
    pthread_cond_broadcast(&device->has_batches);
    pthread_mutex_unlock(&device->mutex);
    for (unsigned i = 0; i < BATCH_THREAD_COUNT; i++)
        pthread_join(device->batch_threads[i].thread, nullptr);
    pthread_join(device->control_thread, nullptr);
    fair_queue_free(device->runs);
    fair_queue_free(device->prepared_runs);
    pthread_cond_destroy(&device->runs_changed);
    pthread_cond_destroy(&device->has_batches);
    pthread_mutex_destroy(&device->mutex);
    g_free(device);
}
