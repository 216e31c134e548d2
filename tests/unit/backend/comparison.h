// Compares a backend with the reference evaluator, on fixed pseudo-random points.
#pragma once

#include "backend/backend.h"
#include "ir/evaluate.h"
#include "ir/passes/array_loop.h"
#include "ir/passes/fuse.h"
#include "support/check.h"

// Returns a number in (0, 1) on the grid of real points, where reflection is exact.
static inline double hash_coordinate(size_t row, uint32_t coordinate) {
    uint64_t bits = (row * 1000003 + coordinate + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
    return (double)(bits >> 11 | 1) * 0x1p-53;
}

// The `draw` hook. If `draw_count` is not null, it counts the calls.
static inline void draw_hashed(void *draw_count, uint32_t coordinate, size_t first, size_t count,
                               double *out) {
    if (draw_count)
        ++*(size_t *)draw_count;
    for (size_t i = 0; i < BLOCK_POINTS; i++)
        out[i] = i < count ? hash_coordinate(first + i, coordinate) : NAN;
}

typedef struct {
    size_t row;
    const MirrorMap *mirrors; // null for member 0
} ReferenceLane;

static inline double get_reference_coordinate(void *context, uint32_t coordinate) {
    const ReferenceLane *lane = context;
    double u = hash_coordinate(lane->row, coordinate);
    Mirror mirror = lane->mirrors ? mirror_map_find(lane->mirrors, coordinate) : MIRROR_KEEP;
    return mirror == MIRROR_KEEP      ? u
           : mirror == MIRROR_REFLECT ? 1 - u
           : u < 0.5                  ? u + 0.5
                                      : u - 0.5;
}

static inline bool have_same_bits(double a, double b) {
    return (isnan(a) && isnan(b)) || (a == b && signbit(a) == signbit(b));
}

// Asserts that, on every kernel set, some of `row_count` rows have the bits that the reference
// evaluator gives without unrolling. Returns how many of the compared values are finite.
static inline size_t assert_matches_reference(const Graph *graph, const NodeId *outputs,
                                              size_t output_count, ExecutorOptions options,
                                              size_t row_count) {
    g_autoptr(Program) program = program_new(graph, outputs, output_count);
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(GPtrArray) executors = g_ptr_array_new_with_free_func((GDestroyNotify)executor_free);
    for (const Kernels *const *set = kernels_get_available(); *set; set++) {
        kernels_select(*set);
        Executor *executor = executor_new(executable, &options);
        g_ptr_array_add(executors, executor);
        assert_true(executor_evaluate(executor, row_count, &(ExecutorHooks){.draw = draw_hashed}));
    }
    kernels_select(kernels_get_available()[0]);

    g_autofree NodeId *roots = g_new(NodeId, output_count);
    g_autoptr(Graph) fused = graph_fuse(graph, outputs, output_count, roots);
    size_t finite_count = 0;
    for (size_t skipped = 0; skipped < row_count; skipped += 1 + row_count / 6) {
        for (unsigned member = 0; member < (options.mirrors ? 2U : 1U); member++) {
            ReferenceLane lane = {row_count - 1 - skipped, member ? options.mirrors : nullptr};
            EvaluationInputs inputs = {.get_coordinate = get_reference_coordinate,
                                       .parameters = options.parameters,
                                       .context = &lane};
            g_autoptr(Evaluation) evaluation = evaluation_new(fused, roots, output_count, &inputs);
            for (size_t k = 0; k < output_count; k++) {
                double expected = evaluation_get_value(evaluation, roots[k]);
                finite_count += isfinite(expected) != 0;
                for (size_t set = 0; set < executors->len; set++) {
                    double actual = executor_get_output(executors->pdata[set], k, member)[lane.row];
                    if (!have_same_bits(actual, expected))
                        fail_msg("%s: output %zu of row %zu, member %u, is %a; expected %a",
                                 kernels_get_available()[set]->name, k, lane.row, member, actual,
                                 expected);
                }
            }
        }
    }
    return finite_count;
}
