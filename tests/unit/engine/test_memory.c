// The bounds of plan_estimate_memory, against the allocator's own count of the heap.
#include <malloc.h>

#include "job/driver.h"
#include "jobs.h"

#define PATH_MODEL "'model': 'x[1024] ~ normal(0, 1); cumsum(x)', "
#define SMALL_MODEL "'model': 'z[3] ~ normal(0, 1); cos(norm(z))', "

// Under a sanitizer, which replaces the allocator, this is constant.
static ptrdiff_t get_heap_bytes() {
    struct mallinfo2 heap = mallinfo2();
    return (ptrdiff_t)(heap.uordblks + heap.hblkhd);
}

static void assert_bounded(const char *spec, const char *part, ptrdiff_t actual, size_t bound) {
    // The allocator counts its own headers and its per-thread cache of freed blocks.
    if (actual > (ptrdiff_t)(bound + bound / 50 + (16 << 10)))
        fail_msg("%s takes %td bytes, above its bound of %zu: %s", part, actual, bound, spec);
}

// Runs `spec`, and checks the memory that each object holds between calls.
static void check_bounds(const char *spec) {
    plan_unref(PLAN("%s", spec)); // initializes the process's shared tables
    ptrdiff_t start = get_heap_bytes();
    g_autoptr(Plan) plan = PLAN("%s, 'seed': 1", spec);
    ptrdiff_t plan_bytes = get_heap_bytes() - start;
    PlanMemory bounds = plan_estimate_memory(plan);
    assert_bounded(spec, "the plan", plan_bytes, bounds.plan_bytes);

    start = get_heap_bytes();
    g_autoptr(ChunkReducer) reducer = reducer_new(plan);
    while (reducer_get_next_chunk(reducer) < reducer_get_end_chunk(reducer)) {
        ptrdiff_t before = get_heap_bytes();
        Workspace *workspace = workspace_new(plan);
        Chunk *chunk = chunk_run(workspace, reducer_get_next_chunk(reducer), nullptr, nullptr);
        ptrdiff_t with_workspace = get_heap_bytes();
        workspace_free(workspace);
        assert_bounded(spec, "a workspace", with_workspace - get_heap_bytes(),
                       bounds.workspace_bytes);
        assert_bounded(spec, "a chunk", get_heap_bytes() - before, bounds.chunk_bytes);
        merge_chunk(reducer, chunk, nullptr);
        chunk_free(chunk);
        assert_bounded(spec, "the reducer", get_heap_bytes() - start, bounds.state_bytes);
        g_autoptr(GBytes) checkpoint = reducer_encode_checkpoint(reducer);
        assert_true(g_bytes_get_size(checkpoint) <= bounds.checkpoint_bytes);
    }
    g_autoptr(Outcome) outcome = reducer_compute_outcome(reducer);
    if (!outcome->chosen)
        job_report_outcome(outcome, outcome->arena);
    assert_bounded(spec, "the outcome", get_heap_bytes() - start, bounds.state_bytes);
}

TEST(every_part_of_a_run_is_within_its_bound) {
    static const char *const specs[] = {
        SMALL_MODEL "'method': 'antithetic', 'budget': 400000, 'quantiles': [0.1, 0.9]",
        SMALL_MODEL "'method': 'rqmc', 'points': 2, 'replicates': 50000",
        SMALL_MODEL "'method': 'rqmc', 'design': 'faure', 'base': 101, 'points': 10201",
        SMALL_MODEL "'method': 'auto', 'budget': 1e9, 'target': {'absolute': 1e-5}",
        PATH_MODEL "'method': 'iid', 'budget': 2000, 'quantiles': 0.5",
        PATH_MODEL "'method': 'rqmc', 'points': 256, 'replicates': 4",
        PATH_MODEL "'method': 'pilot', 'budget': 2000",
        PATH_MODEL "'method': 'auto', 'budget': 20000, 'target': {'absolute': 0.1}",
        "'model': 'x[200] ~ uniform(0, 1); sum(x^2)', 'method': 'rqmc', 'points': 64, "
        "'sensitivity': true",
        "'model': 'g[20] ~ gamma(1 + arange(20), rate=1); sum(g)', 'method': 'iid', 'budget': 1000",
        "'model': 'u[20000] ~ uniform(0, 1); log(u[0] - 2) + sum(u)', 'method': 'iid', 'budget': 9",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(specs); i++)
        check_bounds(specs[i]);
}

TEST(a_small_job_reserves_little) {
    g_autoptr(Plan) plan = PLAN(SMALL_MODEL "'method': 'rqmc', 'points': 256");
    PlanMemory memory = plan_estimate_memory(plan);
    assert_in_range(memory.plan_bytes + memory.state_bytes + memory.checkpoint_bytes +
                        memory.workspace_bytes + memory.chunk_bytes,
                    1, 2 << 20);
}

TEST_MAIN(cmocka_unit_test(every_part_of_a_run_is_within_its_bound),
          cmocka_unit_test(a_small_job_reserves_little))
