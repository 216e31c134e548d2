// Reads a JobFilter from a query.
#include "http/job_filter.h"

#include "http/query.h"

static const JobState *read_state(Request *request) {
    int state = query_get_choice(request, "state", job_state_names, -1);
    return state < 0 ? nullptr
                     : arena_copy(request->arena, &(JobState){state}, 1, sizeof(JobState));
}

static const char *read_problem_hash(Request *request) {
    const char *hash = query_get_text(request, "problem");
    return !hash || strchr(hash, ':') ? hash : arena_printf(request->arena, "sha256:%s", hash);
}

static SweepId read_sweep_id(Request *request) {
    const char *text = query_get_text(request, "sweep");
    SweepId id = text ? job_id_parse(text) : 0;
    if (text && !id)
        query_reject(request, "sweep", "the id of a sweep");
    return id;
}

JobFilter query_get_job_filter(Request *request) {
    return (JobFilter){.state = read_state(request),
                       .name = query_get_text(request, "name"),
                       .problem_hash = read_problem_hash(request),
                       .owner_name = query_get_text(request, "owner"),
                       .tags = query_get_all(request, "tag"),
                       .sweep = read_sweep_id(request)};
}
