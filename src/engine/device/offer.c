// Chooses the stages that a device computes, and checks each against the CPU before it is used.
#include "engine/device/offer.h"

#include "base/log.h"
#include "engine/plan_internal.h"

// Under DEVICE_CHOICE_AUTO, the time that the workers would still need for a stage: the least for
// which a program is compiled, and the least for which one in the cache is used. The workers
// continue meanwhile, so a compilation that ends too late costs only its own CPU time.
constexpr double MIN_COMPILED_SECONDS = 0.25;
constexpr double MIN_CACHED_SECONDS = 0.02;

DeviceOffer device_offer_copy(const DeviceOffer *offer) {
    return (DeviceOffer){execution_ref(offer->execution), plan_ref(offer->plan), offer->owner,
                         g_strdup(offer->job_id)};
}

void device_offer_clear(DeviceOffer *offer) {
    execution_unref(offer->execution);
    plan_unref(offer->plan);
    g_free(offer->job_id);
}

static bool is_worthwhile(const DeviceContext *context, const Stage *stage, uint64_t position,
                          double min_seconds) {
    if (context->options.choice == DEVICE_CHOICE_OPENCL && stage->role == STAGE_ESTIMATING)
        return true;
    uint64_t remaining_count =
        stage->first_chunk + stage->chunk_count - MAX(position, stage->first_chunk);
    return stage_estimate_seconds(stage) * (double)remaining_count >=
           min_seconds * (double)stage->chunk_count * context->worker_count;
}

const Stage *device_find_stage(const DeviceContext *context, const Plan *plan, uint64_t position,
                               bool is_open) {
    for (size_t i = 0; i < plan->stages->len; i++) {
        const Stage *stage = plan_get_stage(plan, i);
        if (position < stage->first_chunk + stage->chunk_count &&
            is_worthwhile(context, stage, position,
                          is_open ? MIN_CACHED_SECONDS : MIN_COMPILED_SECONDS) &&
            !device_stage_find_obstacle(stage))
            return stage;
    }
    return nullptr;
}

// Computes chunk `index` on the device and on the CPU, and returns whether the two are equal. Some
// drivers finish compiling a kernel at its first launch, so that has the timeout of a compilation.
static bool verify_chunk(DeviceContext *context, const DeviceStage *stage, uint64_t index,
                         const atomic_bool *stop, DeviceFault *fault) {
    BatchRunner runner = {CONTROL_CHANNEL, context->options.compile_timeout_seconds,
                          .counters = &(DeviceCounters){}};
    g_autoptr(Chunk) actual = nullptr;
    bool is_computed = batch_compute_chunks(&runner, stage, index, 1, stop, &actual, fault);
    if (!batch_release_buffers(&runner, is_computed ? fault : &(DeviceFault){}) || !actual)
        return false;
    g_autoptr(Workspace) workspace = workspace_new(stage->plan);
    g_autoptr(Chunk) expected = chunk_run(workspace, index, nullptr, stop);
    if (!expected)
        return false;
    g_autoptr(GBytes) actual_bytes = chunk_encode(actual);
    g_autoptr(GBytes) expected_bytes = chunk_encode(expected);
    return g_bytes_equal(actual_bytes, expected_bytes) ||
           device_fault_set(fault, FAULT_KNOWN_ANSWER,
                            "The device's result for chunk %" G_GUINT64_FORMAT
                            " differs from the CPU's.",
                            index);
}

DeviceStage *device_prepare_stage(DeviceContext *context, DeviceSession *session,
                                  const DeviceInfo *info, const DeviceOffer *offer,
                                  const Stage *stage, uint64_t position, const atomic_bool *stop) {
    const int64_t start_time = g_get_monotonic_time();
    const char *obstacle;
    g_autoptr(KernelSource) source = device_stage_generate_source(stage, info, &obstacle);
    if (!source) {
        log_event(LOG_INFO, "device_unsupported", LOG_TEXT("device", info->name),
                  LOG_TEXT("job", offer->job_id), LOG_TEXT("detail", obstacle));
        return nullptr;
    }
    if (!is_worthwhile(context, stage, position, MIN_COMPILED_SECONDS) &&
        !session_has_program(session, source->text))
        return nullptr;
    DeviceFault fault = {};
    DeviceStage *prepared =
        device_stage_new(session, info, offer->plan, stage, g_steal_pointer(&source), &fault);
    if (prepared && verify_chunk(context, prepared, position, stop, &fault)) {
        log_event(LOG_INFO, "device_prepared", LOG_TEXT("device", info->name),
                  LOG_TEXT("job", offer->job_id),
                  LOG_NUMBER("seconds", (double)(g_get_monotonic_time() - start_time) / 1e6));
        return prepared;
    }
    device_report_fault(context, &fault, info->name, offer->job_id);
    if (prepared && !device_stage_free(prepared, session, &fault))
        device_report_fault(context, &fault, info->name, offer->job_id);
    return nullptr;
}
