// The handler that compares two jobs.
#include "http/query.h"
#include "http/reply.h"
#include "http/routes.h"
#include "service/job_comparison.h"

static void send_comparison(void *context, const Error *error) {
    Request *request = context;
    reply_send_json_or_error(request, request->handler_state, error);
}

void handle_compare_jobs(Request *request) {
    const char *other_id = query_get_text(request, "with");
    ComparisonQuery query = {.owner = request->caller.owner,
                             .ids = {request->job, other_id ? job_id_parse(other_id) : 0},
                             .stop = &request->is_abandoned};
    if (!query.ids[1])
        query_reject(request, "with", "the id of the job to subtract from this one");
    if (!query_check(request))
        return;
    request_free_body(request); // no reservation may be held while the comparison waits for its own
    request->handler_state = g_string_new(nullptr);
    service_compare_jobs(request->service, query, request->handler_state,
                         (Completion){send_comparison, request});
}
