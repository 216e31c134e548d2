// Resumes the jobs that the previous daemon left unfinished, and fails one that keeps crashing it.
#pragma once

#include "service/internal.h"

// Adds the store's unfinished jobs to the job table, and starts to resume them asynchronously.
bool recovery_start(Service *service, Error *error);
