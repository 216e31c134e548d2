// Prints a job's time by phase on one thread, with no daemon: planning, chunks, and the result.
// Its arguments are specs as JSON; with none, it times those that stress the engine most.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "engine/reducer.h"
#include "timing.h"
#include "json/spec_json.h"

#define JOB(model, method) "{\"model\": \"" model "\", \"method\": " method "}"
#define NETS(points, replicates) "\"rqmc\", \"points\": " #points ", \"replicates\": " #replicates
#define KEISTER "z[8] ~ normal(0, 1); pi^4 * cos(sqrt(sum(z^2) / 2))"
#define SQUARE "u ~ uniform(0, 1); u^2"

static const char *const default_jobs[] = {
    JOB(KEISTER, NETS(1024, 8)),
    JOB(KEISTER, NETS(262144, 16)),
    JOB(KEISTER, NETS(8, 1e6)),
    JOB("z[10000] ~ normal(0, 1); cos(sqrt(sum(z^2) / 2))", NETS(1024, 4)),
    JOB(SQUARE, "\"antithetic\", \"budget\": 33554432, \"keep\": \"summaries\""),
    JOB(SQUARE, "\"antithetic\", \"budget\": 33554432"),
    nullptr,
};

static void run_chunks(Plan *plan, ChunkReducer *reducer) {
    g_autoptr(Workspace) workspace = workspace_new(plan);
    while (reducer_get_next_chunk(reducer) < reducer_get_end_chunk(reducer)) {
        g_autoptr(Chunk) chunk =
            chunk_run(workspace, reducer_get_next_chunk(reducer), nullptr, nullptr);
        g_bytes_unref(reducer_merge_chunk(reducer, chunk).bytes);
    }
}

static bool time_job(const char *text, Error *error) {
    double best[3] = {INFINITY, INFINITY, INFINITY}, evaluations = 0, start = get_thread_seconds();
    PlanInfo facts;
    for (int round = 0; round < 3 || get_thread_seconds() - start < 0.3; round++) {
        double timestamps[4] = {get_thread_seconds()};
        Spec *spec = spec_from_json(text, strlen(text), error);
        g_autoptr(Plan) plan =
            spec ? plan_new(spec, &(PlanContext){.limits = &DEFAULT_LIMITS}, error) : nullptr;
        if (!plan)
            return false;
        timestamps[1] = get_thread_seconds();
        g_autoptr(ChunkReducer) reducer = reducer_new(plan);
        run_chunks(plan, reducer);
        timestamps[2] = get_thread_seconds();
        outcome_free(reducer_compute_outcome(reducer));
        timestamps[3] = get_thread_seconds();
        for (int phase = 0; phase < 3; phase++)
            best[phase] = fmin(best[phase], 1e6 * (timestamps[phase + 1] - timestamps[phase]));
        facts = *plan_get_info(plan);
        evaluations = (double)reducer_count_evaluations(reducer);
    }
    printf("%8.1f %11.1f %9.1f %13.3f %9.3f %9.0f  %s\n", best[0], best[1], best[2],
           1e3 * best[1] / evaluations, 1e9 * facts.core_seconds / (double)facts.evaluations,
           best[1] / (double)facts.chunks, text);
    return true;
}

int main(int count, char **arguments) {
    Error error;
    require_kernels();
    bool succeeded = true;
    puts("plan, us  chunks, us result, us ns/evaluation estimated  us/chunk");
    const char *const *job = count > 1 ? (const char *const *)arguments + 1 : default_jobs;
    for (; succeeded && *job; job++)
        succeeded = time_job(*job, &error);
    if (!succeeded)
        fprintf(stderr, "%s\n", error.detail);
    return !succeeded;
}
