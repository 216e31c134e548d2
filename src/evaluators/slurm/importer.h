// The importer thread, which reads result files in order, a few frames ahead of the pool.
#pragma once

// The thread's entry point. `argument` is the Cluster, and it returns once that is closing.
void *run_importer(void *argument);
