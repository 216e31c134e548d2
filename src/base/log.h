// The daemon's log: one JSON object a line on standard error. Logging is thread-safe and never
// blocks on the reader: when the buffer is full, lines are dropped and counted.
#pragma once

#include <stddef.h>

typedef enum { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR } LogLevel;

extern const char *const log_level_names[]; // null-terminated

typedef struct {
    const char *key;
    const char *text;
    double number;
    bool is_number;
} LogField;

// A field whose text is null is omitted.
#define LOG_TEXT(name, value) ((LogField){.key = (name), .text = (value)})
#define LOG_NUMBER(name, value) ((LogField){.key = (name), .number = (value), .is_number = true})

// Starts the writer thread, and enables events of `min_level` and above. No other thread may be
// logging.
void log_start(LogLevel min_level);

// Flushes the buffer and disables logging. No other thread may be logging.
void log_stop();

// Returns whether events of `level` are logged.
bool log_is_enabled(LogLevel level);

// Buffers one line. `fields` is terminated by {}. Use log_event instead.
void log_write(LogLevel level, const char *event, const LogField *fields);

// log_event(LOG_INFO, "job_ended", LOG_TEXT("job", id), LOG_NUMBER("seconds", 1.5))
#define log_event(level, event, ...)                                                               \
    (log_is_enabled(level) ? log_write(level, event, (LogField[]){__VA_ARGS__, {}}) : (void)0)
