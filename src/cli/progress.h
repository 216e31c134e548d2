// A progress bar on standard error, shown only on a terminal and only after an initial delay.
#pragma once

#include <stdint.h>

typedef struct {
    bool on_terminal;
    int64_t next_draw_time; // times are monotonic, in microseconds
    int64_t first_time;
    double first_done_count; // the remaining time is estimated from the rate since `first_time`
} ProgressBar;

// Returns a progress bar that has not been drawn.
ProgressBar progress_start();

// Redraws the bar, at a limited rate. `done` and `total` count evaluations, and `label` describes
// the job's state. The bar is the status line, so show_status_line(nullptr) erases it.
void progress_update(ProgressBar *progress, const char *label, double done, double total);
