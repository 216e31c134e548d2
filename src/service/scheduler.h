// Takes a job through its plans: reserves its memory, starts each run, and commits the protocol
// that a pilot chose. A job whose memory is not available drops its plan and waits, so that a
// queued job holds almost no memory; it is compiled again from the store when its turn comes.
#pragma once

#include "service/job.h"

// Schedules the PLANNING `job`, whose committed protocol is that of `plan` and has `input_bytes`.
// Does not block.
void scheduler_start_job(Job *job, Plan *plan, size_t input_bytes);

// Schedules the QUEUED `job` from its stored protocol and checkpoint. Does not block.
void scheduler_resume_job(Job *job);
