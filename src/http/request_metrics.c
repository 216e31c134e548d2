// Logs and counts each request.
#include "http/request_metrics.h"

#include <microhttpd.h>

#include "base/log.h"
#include "base/text.h"
#include "service/metrics.h"

static const double bucket_seconds[LATENCY_BUCKET_COUNT] = {0.0003, 0.001, 0.003, 0.01,
                                                            0.03,   0.1,   1,     10};

// Successful reads are most of the traffic, and a new job is logged separately.
static LogLevel get_log_level(const Request *request) {
    if (request->status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        return LOG_WARNING;
    bool is_cancel_or_delete = request->route && request->route->access == ACCESS_JOB_OWNER &&
                               request->route->dispatch_mode == DISPATCH_INLINE;
    return request->error_code != ERROR_NONE || is_cancel_or_delete ? LOG_INFO : LOG_DEBUG;
}

// No text from the client is logged, not even the path, which might contain a token.
void request_metrics_record(RequestMetrics *metrics, const Request *request, bool is_complete) {
    int64_t microseconds = g_get_monotonic_time() - request->arrival_time;
    double seconds = (double)microseconds / G_USEC_PER_SEC;
    metrics->status_counts[request->status]++;
    if (request->wait_seconds == 0) {
        size_t bucket = 0;
        while (bucket < LATENCY_BUCKET_COUNT && seconds > bucket_seconds[bucket])
            bucket++;
        metrics->latency_counts[bucket]++;
        metrics->total_microseconds += microseconds;
    }
    const Route *route = request->route;
    log_event(
        get_log_level(request), is_complete ? "request" : "request_broken_off",
        LOG_TEXT("request", request->id), LOG_TEXT("method", route ? route->method : nullptr),
        LOG_TEXT("route", route ? route->pattern : nullptr),
        LOG_TEXT("job", request->job ? job_id_to_text(request->job).text : nullptr),
        LOG_TEXT("caller", request->caller.owner ? request->caller.name : nullptr),
        LOG_NUMBER("status", request->status),
        LOG_TEXT("code", request->error_code ? error_code_get_name(request->error_code) : nullptr),
        LOG_NUMBER("seconds", seconds));
}

static void write_latency_histogram(const RequestMetrics *metrics, GString *out) {
    metric_write_description(out, "request_seconds", "histogram",
                             "The time of requests that do not wait.");
    uint64_t count = 0;
    for (size_t i = 0; i <= LATENCY_BUCKET_COUNT; i++) {
        count += metrics->latency_counts[i];
        metric_write_sample(out, "request_seconds_bucket", "le",
                            i < LATENCY_BUCKET_COUNT ? text_number(bucket_seconds[i]).text : "+Inf",
                            count);
    }
    metric_write_sample(out, "request_seconds_sum", nullptr, nullptr,
                        (double)metrics->total_microseconds / G_USEC_PER_SEC);
    metric_write_sample(out, "request_seconds_count", nullptr, nullptr, count);
}

void request_metrics_write(const RequestMetrics *metrics, GString *out) {
    metric_write_description(out, "requests_total", "counter",
                             "Requests, by status; 0 is no reply.");
    for (unsigned status = 0; status <= MAX_HTTP_STATUS; status++)
        if (metrics->status_counts[status] > 0)
            metric_write_sample(out, "requests_total", "status", text_number(status).text,
                                metrics->status_counts[status]);
    write_latency_histogram(metrics, out);
}
