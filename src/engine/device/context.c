// Reports the faults of devices.
#include "engine/device/context.h"

#include "base/log.h"

void device_report_fault(DeviceContext *context, const DeviceFault *fault, const char *device_name,
                         const char *job_id) {
    if (fault->kind == FAULT_NONE)
        return;
    context->counters.fault_counts[fault->kind]++;
    // Most machines have no GPU.
    bool is_expected =
        fault->kind == FAULT_NO_DRIVER && context->options.choice == DEVICE_CHOICE_AUTO;
    log_event(is_expected ? LOG_INFO : LOG_WARNING, "device_fault",
              LOG_TEXT("fault", device_fault_get_name(fault->kind)),
              LOG_TEXT("device", device_name), LOG_TEXT("job", job_id),
              LOG_TEXT("detail", fault->detail));
    if (context->options.on_fault && !is_expected)
        context->options.on_fault(fault);
}
