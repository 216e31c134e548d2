// The log: a bounded buffer, drained to standard error by one thread.
#include "base/log.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "base/thread.h"

enum {
    MAX_BUFFER_BYTES = 1 << 20,
    BATCH_DELAY_MICROSECONDS = 5000, // so that a busy daemon wakes the writer once for many lines
};

const char *const log_level_names[] = {"debug", "info", "warning", "error", nullptr};

static bool started;
static LogLevel enabled_level;
static pthread_t writer;

// `lock` protects the variables that follow it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static GString *buffer;
static size_t dropped_count;
static bool stopping;

static void append_time(GString *line) {
    int64_t now = g_get_real_time();
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&(time_t){now / G_USEC_PER_SEC}, &utc));
    g_string_append_printf(line, "\"%s.%03dZ\"", text, (int)(now / 1000 % 1000));
}

static void append_line(GString *line, LogLevel level, const char *event, const LogField *fields) {
    g_string_append(line, "{\"time\":");
    append_time(line);
    g_string_append_printf(line, ",\"level\":\"%s\",\"event\":\"%s\"", log_level_names[level],
                           event);
    for (const LogField *field = fields; field->key; field++) {
        if (!field->is_number && !field->text)
            continue;
        g_string_append_c(line, ',');
        text_append_quoted(line, field->key);
        g_string_append_c(line, ':');
        if (field->is_number)
            g_string_append(line, text_number(field->number).text);
        else
            text_append_quoted(line, field->text);
    }
    g_string_append(line, "}\n");
}

// Blocks until the buffer has lines, and returns them. Returns null once it is stopped and empty.
static GString *take_buffer() {
    LOCK_GUARD(&lock);
    while (buffer->len == 0 && !stopping)
        pthread_cond_wait(&changed, &lock);
    if (buffer->len == 0)
        return nullptr;
    GString *lines = buffer;
    buffer = g_string_new(nullptr);
    if (dropped_count > 0)
        append_line(lines, LOG_WARNING, "log_lines_dropped",
                    (LogField[]){LOG_NUMBER("count", dropped_count), {}});
    dropped_count = 0;
    return lines;
}

// Bypasses stdio, because a blocked write would hold the stream lock and block exit().
static void write_all(const char *bytes, size_t size) {
    for (ssize_t written; size > 0 && (written = write(STDERR_FILENO, bytes, size)) > 0;
         size -= written)
        bytes += written;
}

static void *write_lines([[maybe_unused]] void *argument) {
    for (GString *lines; (lines = take_buffer()); g_string_free(lines, true)) {
        write_all(lines->str, lines->len);
        g_usleep(BATCH_DELAY_MICROSECONDS);
    }
    return nullptr;
}

void log_start(LogLevel min_level) {
    enabled_level = min_level;
    buffer = g_string_new(nullptr);
    writer = thread_start("estimand-log", write_lines, nullptr);
    started = true;
}

void log_stop() {
    started = false;
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    // The join has a timeout, so that a full pipe on standard error cannot block shutdown.
    if (pthread_timedjoin_np(writer, nullptr, &(struct timespec){.tv_sec = time(nullptr) + 2}) != 0)
        pthread_detach(writer);
}

bool log_is_enabled(LogLevel level) {
    return started && level >= enabled_level;
}

void log_write(LogLevel level, const char *event, const LogField *fields) {
    g_autoptr(GString) line = g_string_sized_new(255);
    append_line(line, level, event, fields);
    LOCK_GUARD(&lock);
    if (buffer->len > MAX_BUFFER_BYTES) {
        dropped_count++;
        return;
    }
    g_string_append_len(buffer, line->str, line->len);
    pthread_cond_signal(&changed);
}
