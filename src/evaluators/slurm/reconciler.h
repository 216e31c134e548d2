// The reconciler thread, which keeps Slurm's queue consistent with the chunks that the runs need.
#pragma once

// The thread's entry point. `argument` is the Cluster, and it returns once that is closing.
void *run_reconciler(void *argument);
