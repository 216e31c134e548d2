// Finds the devices when the first execution is offered, and passes each offer to all of them.
#include "engine/device/devices.h"

#include "base/thread.h"
#include "engine/device/device.h"

const char *const device_choice_names[] = {"auto", "cpu", "opencl", nullptr};

typedef struct {
    DeviceContext context;
    atomic_bool
        is_unavailable; // there is no device, or the pool is closing; written under the mutex

    pthread_mutex_t mutex; // protects the rest, and is locked before a device's
    bool has_discovery_thread;
    pthread_t discovery_thread;
    Driver *discovery_driver; // while it lists the devices
    GArray *waiting_offers;   // of DeviceOffer, until the devices are known
    GPtrArray *devices;
} DeviceSet;

static bool list_devices(Driver *driver, double timeout_seconds, DeviceInfo *devices, size_t *count,
                         DeviceFault *fault) {
    DriverChannel channel = {driver, CONTROL_CHANNEL, timeout_seconds};
    if (!driver || !channel_list_devices(channel, devices, count, fault))
        return false;
    return *count > 0 ||
           device_fault_set(fault, FAULT_NO_DRIVER, "No OpenCL driver reports a device.");
}

bool devices_list(double timeout_seconds, DeviceInfo devices[MAX_DEVICE_COUNT], size_t *count,
                  DeviceFault *fault) {
    g_autoptr(Driver) driver = driver_start(fault);
    return list_devices(driver, timeout_seconds, devices, count, fault);
}

bool devices_test(size_t index, double timeout_seconds, DeviceFault *fault) {
    g_autoptr(Driver) driver = driver_start(fault);
    DeviceCounters counters = {};
    g_autoptr(DeviceSession) session =
        driver ? session_open(driver, index, timeout_seconds, &counters, fault) : nullptr;
    return session;
}

// Starts the devices of `infos` that the options choose. The mutex must be locked.
static void start_devices(DeviceSet *set, const DeviceInfo *infos, size_t count,
                          DeviceFault *fault) {
    const bool is_automatic = set->context.options.choice == DEVICE_CHOICE_AUTO;
    for (size_t i = 0; i < count; i++)
        if (infos[i].has_doubles && (is_automatic ? infos[i].is_gpu : set->devices->len == 0))
            g_ptr_array_add(set->devices, device_new(&set->context, &infos[i], i));
    if (set->devices->len == 0)
        device_fault_set(fault, FAULT_NO_DRIVER,
                         "No OpenCL driver reports a %s with double precision.",
                         is_automatic ? "GPU" : "device");
}

// The mutex must be locked.
static void pass_offer(const DeviceSet *set, const DeviceOffer *offer) {
    for (size_t i = 0; i < set->devices->len; i++)
        device_add_offer(set->devices->pdata[i], offer);
    if (set->devices->len == 0)
        execution_reserve_chunks(offer->execution, UINT64_MAX);
}

static void *discover_devices(void *argument) {
    DeviceSet *set = argument;
    DeviceFault fault = {};
    g_autoptr(Driver) driver = driver_start(&fault);
    pthread_mutex_lock(&set->mutex);
    set->discovery_driver = driver;
    if (driver && set->is_unavailable)
        driver_stop(driver);
    pthread_mutex_unlock(&set->mutex);
    DeviceInfo infos[MAX_DEVICE_COUNT];
    size_t count;
    bool is_listed =
        list_devices(driver, set->context.options.compile_timeout_seconds, infos, &count, &fault);

    LOCK_GUARD(&set->mutex);
    set->discovery_driver = nullptr;
    if (is_listed && !set->is_unavailable)
        start_devices(set, infos, count, &fault);
    device_report_fault(&set->context, &fault, nullptr, nullptr);
    if (set->devices->len == 0)
        set->is_unavailable = true;
    g_autoptr(GArray) offers = g_steal_pointer(&set->waiting_offers);
    for (size_t i = 0; i < offers->len; i++) {
        pass_offer(set, &g_array_index(offers, DeviceOffer, i));
        device_offer_clear(&g_array_index(offers, DeviceOffer, i));
    }
    return nullptr;
}

static bool accepts_plan(void *context, const Plan *plan) {
    const DeviceSet *set = context;
    return set->context.options.choice != DEVICE_CHOICE_CPU && !set->is_unavailable &&
           device_find_stage(&set->context, plan, 0, set->context.counters.ready_count > 0);
}

static void offer_execution(void *context, Execution *execution, Plan *plan, uint64_t owner,
                            const char *job_id) {
    DeviceSet *set = context;
    const DeviceOffer offer = {execution, plan, owner, (char *)job_id};
    if (set->context.options.choice == DEVICE_CHOICE_AUTO)
        execution_reserve_chunks(execution, UINT64_MAX);
    LOCK_GUARD(&set->mutex);
    if (set->is_unavailable || !set->waiting_offers) {
        pass_offer(set, &offer);
        return;
    }
    DeviceOffer copy = device_offer_copy(&offer);
    g_array_append_val(set->waiting_offers, copy);
    if (!set->has_discovery_thread)
        set->discovery_thread = thread_start("estimand-device", discover_devices, set);
    set->has_discovery_thread = true;
}

static void stop_devices(void *context) {
    DeviceSet *set = context;
    pthread_mutex_lock(&set->mutex);
    set->is_unavailable = true;
    if (set->discovery_driver)
        driver_stop(set->discovery_driver);
    size_t count;
    g_autofree void **devices = g_ptr_array_steal(set->devices, &count);
    bool has_discovery_thread = set->has_discovery_thread;
    pthread_mutex_unlock(&set->mutex);
    if (has_discovery_thread)
        pthread_join(set->discovery_thread, nullptr);
    for (size_t i = 0; i < count; i++)
        device_free(devices[i]);
}

static void free_devices(void *context) {
    DeviceSet *set = context;
    g_clear_pointer(&set->waiting_offers, g_array_unref);
    g_ptr_array_unref(set->devices);
    pthread_mutex_destroy(&set->mutex);
    g_free(set);
}

// Slurm hides the GPUs of other jobs through the drivers' environment variables, but not always
// from a job that has none.
static bool is_slurm_job_without_gpus() {
    return g_getenv("SLURM_JOB_ID") && !g_getenv("SLURM_GPUS_ON_NODE") &&
           !g_getenv("SLURM_JOB_GPUS") && !g_getenv("SLURM_STEP_GPUS");
}

const DeviceCounters *pool_add_devices(Pool *pool, const DeviceOptions *options) {
    DeviceSet *set = g_new(DeviceSet, 1);
    *set = (DeviceSet){{*options, .worker_count = pool_get_worker_count(pool)},
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .waiting_offers = g_array_new(false, false, sizeof(DeviceOffer)),
                       .devices = g_ptr_array_new()};
    if (options->choice == DEVICE_CHOICE_AUTO && is_slurm_job_without_gpus())
        set->context.options.choice = DEVICE_CHOICE_CPU;
    pool_set_accelerator(
        pool, (Accelerator){accepts_plan, offer_execution, stop_devices, free_devices, set});
    return &set->context.counters;
}
