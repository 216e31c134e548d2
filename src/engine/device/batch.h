// Computes a batch of consecutive chunks on a device. Private to the engine.
#pragma once

#include "engine/chunk.h"
#include "engine/device/device_stage.h"

enum { BUFFER_VALUES, BUFFER_MODEL_SCRATCH, BUFFER_SUMMARY_SCRATCH, BUFFER_RECORDS, BUFFER_COUNT };

// One thread's channel to a device, with the device buffers that it reuses for every batch. The
// first three members are set by its owner, and the others start as zero.
typedef struct {
    unsigned channel_index;
    double timeout_seconds;
    DeviceCounters *counters;
    Driver *driver; // a reference to the one that holds the buffers; null if there are none
    struct {
        DriverHandle handle;
        size_t size;
    } buffers[BUFFER_COUNT];
} BatchRunner;

// Writes the plan's chunks [first, first + count), which belong to `stage`, to `chunks`. They equal
// those of chunk_run. An element is null if the workers are to compute it: after a fault, once
// `*stop` is set, or if the batch has too many blocks that need the CPU. Returns false and sets
// `fault` after a fault.
bool batch_compute_chunks(BatchRunner *runner, const DeviceStage *stage, uint64_t first,
                          size_t count, const atomic_bool *stop, Chunk **chunks,
                          DeviceFault *fault);

// Frees the buffers of `runner`. Returns false and sets `fault` if the driver failed.
bool batch_release_buffers(BatchRunner *runner, DeviceFault *fault);
