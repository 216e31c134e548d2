// Runs the margin template and its gradient on the backend.
#include "engine/gradient/margin_probe.h"

#include <string.h>

#include "backend/backend.h"
#include "engine/gradient/site_templates.h"
#include "ir/algebra.h"
#include "ir/passes/differentiate.h"
#include "kernels/kernels.h"
#include "stats/accumulators/hash.h"

typedef struct {
    Program *program;
    Executable *executable;
    Executor *executor;
} ProbeProgram;

struct MarginProbe {
    const ModelInfo *info;
    ProbeProgram margin, gradients[GRADIENT_KIND_COUNT];
    const ProbePoint *block; // the points that are being evaluated
};

static ProbeProgram compile_roots(const JumpSites *sites, const NodeId *roots, size_t count) {
    Program *program = program_new(sites->graph, roots, count);
    Executable *executable = backend_compile(program);
    return (ProbeProgram){
        program, executable,
        executor_new(executable, &(ExecutorOptions){.parameters = sites->info->parameters})};
}

static void clear_program(ProbeProgram *program) {
    executor_free(program->executor);
    executable_free(program->executable);
    program_free(program->program);
}

static ProbeProgram compile_elements(const JumpSites *sites, NodeId array, size_t count) {
    g_autofree NodeId *elements = g_new(NodeId, count);
    for (size_t i = 0; i < count; i++)
        elements[i] = graph_make_read(sites->graph, array, make_constant(sites->graph, (double)i));
    return compile_roots(sites, elements, count);
}

MarginProbe *margin_probe_new(const JumpSites *sites, const JumpGroup *group, Error *error) {
    const ModelInfo *info = sites->info;
    const DerivativeVariables variables[] = {
        [GRADIENT_BY_SCORES] = {0, (uint32_t)info->dimension + PLACEHOLDER_COUNT},
        [GRADIENT_BY_PARAMETERS] = {(uint32_t)info->parameter_count, 0}};
    NodeId margin = site_template_make_margin(sites, group), gradients[GRADIENT_KIND_COUNT];
    for (GradientKind kind = 0; kind < GRADIENT_KIND_COUNT; kind++)
        if (!graph_differentiate_reverse(sites->graph, &(NodeId){margin}, &variables[kind],
                                         &gradients[kind], error))
            return nullptr;
    MarginProbe *probe = g_new0(MarginProbe, 1);
    probe->info = info;
    probe->margin = compile_roots(sites, &margin, 1);
    for (GradientKind kind = 0; kind < GRADIENT_KIND_COUNT; kind++)
        probe->gradients[kind] =
            compile_elements(sites, gradients[kind],
                             kind == GRADIENT_BY_SCORES ? info->dimension : info->parameter_count);
    return probe;
}

void margin_probe_free(MarginProbe *probe) {
    if (!probe)
        return;
    clear_program(&probe->margin);
    for (GradientKind kind = 0; kind < GRADIENT_KIND_COUNT; kind++)
        clear_program(&probe->gradients[kind]);
    g_free(probe);
}

double margin_probe_get_nanoseconds(const MarginProbe *probe) {
    return program_get_nanoseconds(probe->margin.program);
}

// The pseudorandom score is a standardised sum of four uniform numbers, which is near enough to
// normal for a probe and needs only exact arithmetic.
double probe_point_get_score(const ProbePoint *point, uint32_t coordinate) {
    constexpr double INVERSE_SD = 1.7320508075688772 / 0x1p16;
    uint64_t bits = hash_to_range((uint64_t)point->seed << 32 | coordinate, UINT64_MAX);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    double score = point->scale * INVERSE_SD * ((double)sum - 2 * 0xffff);
    return point->direction ? score + point->distance * point->direction[coordinate] : score;
}

static void draw_scores(void *context, uint32_t coordinate, size_t first, size_t count,
                        double *out) {
    const MarginProbe *probe = context;
    for (size_t i = 0; i < count; i++) {
        const ProbePoint *point = &probe->block[first + i];
        out[i] = coordinate < probe->info->dimension ? probe_point_get_score(point, coordinate)
                                                     : point->instance;
    }
}

// Evaluates the first block of the `count` `points`, and returns its size.
static size_t evaluate_block(MarginProbe *probe, Executor *executor, const ProbePoint *points,
                             size_t count) {
    probe->block = points;
    count = MIN(count, BLOCK_POINTS);
    executor_evaluate(executor, count, &(ExecutorHooks){.draw = draw_scores, .context = probe});
    return count;
}

void margin_probe_evaluate(MarginProbe *probe, const ProbePoint *points, size_t count,
                           double *margins) {
    Executor *executor = probe->margin.executor;
    for (size_t first = 0, size; first < count; first += size) {
        size = evaluate_block(probe, executor, points + first, count - first);
        memcpy(margins + first, executor_get_output(executor, 0, 0), size * sizeof *margins);
    }
}

void margin_probe_differentiate(MarginProbe *probe, GradientKind kind, const ProbePoint *points,
                                size_t count, GradientVisitor *visit, void *context) {
    Executor *executor = probe->gradients[kind].executor;
    const size_t width = program_count_outputs(probe->gradients[kind].program);
    g_autofree double *gradient = g_new(double, width);
    for (size_t first = 0, size; first < count; first += size) {
        size = evaluate_block(probe, executor, points + first, count - first);
        for (size_t i = 0; i < size; i++) {
            for (size_t k = 0; k < width; k++)
                gradient[k] = executor_get_output(executor, k, 0)[i];
            visit(context, first + i, gradient);
        }
    }
}
