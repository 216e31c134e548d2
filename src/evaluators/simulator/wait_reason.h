// The `waiting` member of the jobs that call simulators.
#pragma once

#include "evaluators/simulator/state.h"

// Sets or clears the wait reason of every run, and resets `are_wait_reasons_stale`.
void wait_reasons_update(Dispatcher *dispatcher);
