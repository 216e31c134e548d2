// Formats the progress bar and the estimate of the remaining time.
#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/number_format.h"
#include "cli/terminal.h"

enum { BAR_CELLS = 24, FIRST_DRAW_MS = 200, REDRAW_MS = 100, DEFAULT_COLUMN_COUNT = 80 };

ProgressBar progress_start() {
    return (ProgressBar){
        .on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
        .next_draw_time = g_get_monotonic_time() + FIRST_DRAW_MS * G_TIME_SPAN_MILLISECOND,
    };
}

// Truncates `line`, because a carriage return cannot erase a line that has wrapped.
static void fit_to_terminal(GString *line) {
    struct winsize size = {};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t columns = size.ws_col ? size.ws_col : DEFAULT_COLUMN_COUNT;
    while (measure_text_width(line->str) >= columns)
        g_string_truncate(line, g_utf8_prev_char(line->str + line->len) - line->str);
}

static void append_remaining_time(GString *line, ProgressBar *progress, double done, double total) {
    int64_t now = g_get_monotonic_time();
    if (!progress->first_time || done <= progress->first_done_count) {
        progress->first_time = now;
        progress->first_done_count = done;
    }
    double seconds = (double)(now - progress->first_time) / G_TIME_SPAN_SECOND;
    if (seconds < 0.5)
        return;
    double remaining_seconds = (total - done) * seconds / (done - progress->first_done_count);
    if (remaining_seconds >= 1)
        g_string_append_printf(line, ", %s left", format_duration(remaining_seconds).text);
}

void progress_update(ProgressBar *progress, const char *label, double done, double total) {
    if (!progress->on_terminal || g_get_monotonic_time() < progress->next_draw_time)
        return;
    progress->next_draw_time = g_get_monotonic_time() + REDRAW_MS * G_TIME_SPAN_MILLISECOND;
    double fraction = total > 0 && done > 0 ? MIN(done / total, 1) : 0;
    g_autoptr(GString) line = g_string_new("[");
    for (int cell = 1; cell <= BAR_CELLS; cell++)
        g_string_append_c(line, cell <= fraction * BAR_CELLS ? '#' : '-');
    g_string_append_printf(line, "] %3d%% of %s", (int)(fraction * 100), format_count(total).text);
    append_remaining_time(line, progress, done, total);
    g_string_append(line, ": ");
    append_escaped(line, label);
    fit_to_terminal(line);
    show_status_line(line->str);
}
