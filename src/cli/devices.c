// `estimand devices`: lists the machine's OpenCL devices, and tests each.
#include "engine/device/devices.h"

#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "json/writer.h"

static const GOptionEntry options[] = {
    JSON_OPTION("Print JSON, not a table"),
    G_OPTION_ENTRY_NULL,
};

// Returns whether the device `index`, which `info` describes, is usable. Otherwise sets `fault`.
static bool check_device(const DeviceInfo *info, size_t index, DeviceFault *fault) {
    if (!info->has_doubles)
        return device_fault_set(fault, FAULT_KNOWN_ANSWER, "It has no double precision.");
    return devices_test(index, DEFAULT_DEVICE_OPTIONS.compile_timeout_seconds, fault);
}

// `problem` is null if the device is usable.
static void write_device(GString *out, const DeviceInfo *info, const char *problem) {
    json_begin_object(out, nullptr);
    json_write_string(out, "name", info->name);
    json_write_string(out, "type", info->is_gpu ? "gpu" : "other");
    json_write_integer(out, "memory_bytes", info->memory_bytes);
    json_write_string(out, "platform", info->platform);
    json_write_string(out, "driver", info->driver_version);
    json_write_bool(out, "usable", !problem);
    json_write_string(out, "problem", problem);
    json_end_object(out);
}

static void add_device_row(Table *table, const DeviceInfo *info, const char *problem) {
    g_autofree char *memory = g_format_size_full(info->memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
    const char *use = info->is_gpu ? "by default" : "with --device opencl";
    TABLE_ROW(table, info->name, info->is_gpu ? "gpu" : "other", memory, info->platform,
              info->driver_version, problem ? "never" : use, problem);
}

static ExitStatus run_devices([[maybe_unused]] char **operands) {
    DeviceInfo infos[MAX_DEVICE_COUNT];
    size_t count = 0;
    DeviceFault fault;
    if (!devices_list(DEFAULT_DEVICE_OPTIONS.compile_timeout_seconds, infos, &count, &fault))
        report_notice("%s", fault.detail);
    g_autoptr(Table) table = table_new("llrllll");
    TABLE_ROW(table, "NAME", "TYPE", "MEMORY", "PLATFORM", "DRIVER", "USED", "PROBLEM");
    g_autoptr(GString) out = g_string_new(nullptr);
    json_begin_object(out, nullptr);
    json_begin_array(out, "devices");
    for (size_t i = 0; i < count; i++) {
        const char *problem = check_device(&infos[i], i, &fault) ? nullptr : fault.detail;
        write_device(out, &infos[i], problem);
        add_device_row(table, &infos[i], problem);
    }
    json_end_array(out);
    json_end_object(out);
    g_string_append_c(out, '\n');
    if (!json_output_requested)
        g_string_truncate(out, 0);
    if (!json_output_requested && count > 0)
        table_append(out, table);
    print_text(out->str, out->len);
    return STATUS_OK;
}

const Command devices_command = {
    .name = "devices",
    .summary = "List this machine's GPUs and other OpenCL devices",
    .details = "Each device is opened and given the known-answer test. Jobs run on the CPU if none "
               "is usable.\n",
    .options = options,
    .run = run_devices,
};
