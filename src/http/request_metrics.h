// The log line and the metrics of each request. Thread-safe.
#pragma once

#include "http/request.h"

enum { LATENCY_BUCKET_COUNT = 8, MAX_HTTP_STATUS = 599 };

typedef struct {
    atomic_uint_fast64_t status_counts[MAX_HTTP_STATUS + 1];
    atomic_uint_fast64_t latency_counts[LATENCY_BUCKET_COUNT + 1], total_microseconds;
} RequestMetrics;

// Counts and logs `request`, which has ended. `is_complete` is whether its whole reply was sent.
void request_metrics_record(RequestMetrics *metrics, const Request *request, bool is_complete);

// Appends `metrics` to `out`, in Prometheus's text format.
void request_metrics_write(const RequestMetrics *metrics, GString *out);
