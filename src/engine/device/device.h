// The threads of one device. One opens the device, restarts its driver after a fault, and prepares
// the stages of the executions that it is offered. The others compute batches of those stages,
// round-robin by owner and then by execution. Every function is thread-safe. Private to the engine.
#pragma once

#include "engine/device/offer.h"

typedef struct Device Device;

// Starts the threads of the device `index` of the driver's list, which `info` describes. The device
// is opened when it is first needed. `context` must outlive it.
Device *device_new(DeviceContext *context, const DeviceInfo *info, size_t index);

// Adds a copy of `offer`, until its execution ends or has nothing more for the device.
void device_add_offer(Device *device, const DeviceOffer *offer);

// Stops the driver, returns every execution's chunks to the workers, and frees `device`.
void device_free(Device *device);
