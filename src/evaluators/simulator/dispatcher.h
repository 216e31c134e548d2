// The dispatcher thread, which sends all requests to all simulators.
#pragma once

// The thread's entry point. `argument` is the Dispatcher, and it returns once that is closing.
void *run_dispatcher(void *argument);
