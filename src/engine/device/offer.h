// An execution that a pool offers to its devices: which of its stages are worth computing on one,
// and how a stage is prepared for it. Private to the engine.
#pragma once

#include "engine/device/batch.h"
#include "engine/pool_batches.h"

// An execution that a pool has offered.
typedef struct {
    Execution *execution;
    Plan *plan;
    uint64_t owner;
    char *job_id; // null if there is none
} DeviceOffer;

// Returns a copy of `offer`, with its own references.
DeviceOffer device_offer_copy(const DeviceOffer *offer);

// Releases the references of `offer`, which is a copy.
void device_offer_clear(DeviceOffer *offer);

// Returns the first stage of `plan` that has chunks from index `position` on, and whose remainder
// is worth computing on a device; or null. `is_open` says whether a device is already open.
const Stage *device_find_stage(const DeviceContext *context, const Plan *plan, uint64_t position,
                               bool is_open);

// Compiles `stage` of `offer` in `session`, and checks that the device's chunk `position` equals
// the CPU's. Returns null if the stage stays on the CPU, after logging why. `*stop` interrupts it.
DeviceStage *device_prepare_stage(DeviceContext *context, DeviceSession *session,
                                  const DeviceInfo *info, const DeviceOffer *offer,
                                  const Stage *stage, uint64_t position, const atomic_bool *stop);
