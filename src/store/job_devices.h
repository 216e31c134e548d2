// The device that a job ran on. It is no part of the job's protocol or result.
#pragma once

#include "base/arena.h"
#include "store/job_id.h"
#include "store/store.h"

// Records that the device `name` has computed part of job `id`.
void jobs_set_device(Db *db, JobId id, const char *name);

// Returns the last such name, in `arena`; or null if job `id` has run only on CPUs.
const char *jobs_get_device(Db *db, JobId id, Arena *arena);
