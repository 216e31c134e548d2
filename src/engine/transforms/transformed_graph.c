// Applies a transform's steps, copies the model onto the new coordinates, and weights its outputs.
#include "engine/transforms/transformed_graph.h"

#include "backend/backend.h"
#include "distributions/formulas.h"
#include "engine/transforms/transform_builder.h"
#include "kernels/kernels.h"

// Returns the center of each output. That of a hidden control is its stated mean.
static const double *list_centers(const EstimatorConfig *config, const Transform *transform,
                                  Arena *arena) {
    double *centers = ARENA_NEW(arena, double, config->output_count);
    for (size_t i = 0; i < config->control_count; i++)
        centers[config->controls[i].control] = config->controls[i].mean;
    for (size_t i = 0; i < transform->center_count; i++)
        centers[i] = transform->centers[i];
    return centers;
}

// Weights the model's outputs at the start of `nodes`, and appends those of Weighting.
static void weight_outputs(Graph *graph, const EstimatorConfig *config, const double *centers,
                           NodeId weight, NodeId *nodes) {
    size_t reported_count = config->output_count - config->hidden_count;
    NodeId *deviations = nodes + config->output_count, *unweighted = deviations + reported_count;
    for (size_t i = 0; i < config->output_count; i++) {
        NodeId center = make_constant(graph, centers[i]);
        NodeId deviation = centers[i] == 0 ? nodes[i] : make_difference(graph, nodes[i], center);
        if (i < reported_count) {
            deviations[i] = make_product(graph, make_sqrt(graph, weight), deviation);
            unweighted[i] = nodes[i];
        }
        if (!config->exact[i])
            nodes[i] = make_affine(graph, center, weight, deviation);
    }
    unweighted[reported_count] = weight;
}

TransformedGraph transformed_graph_new(const ModelInfo *model, const EstimatorConfig *config,
                                       const Transform *transform, uint64_t node_limit,
                                       Arena *arena) {
    bool is_weighted = transform_is_weighted(transform);
    size_t output_count =
        config->output_count + (is_weighted ? weighting_count_outputs(model->output_count) : 0);
    NodeId *nodes = ARENA_NEW(arena, NodeId, output_count);
    Graph *graph = arena_adopt(arena, graph_new(node_limit), (GDestroyNotify)graph_free);
    g_autoptr(TransformBuilder) builder = transform_builder_new(graph, model);
    transform_builder_apply(builder, transform);
    transform_builder_instantiate(builder, model->graph, model->output_nodes, config->output_count,
                                  nodes);
    if (!is_weighted)
        return (TransformedGraph){graph, nodes, output_count, nullptr};
    Weighting *weighting = ARENA_NEW(arena, Weighting, 1);
    *weighting = (Weighting){.model_output_count = config->output_count,
                             .reported_count = model->output_count,
                             .centers = list_centers(config, transform, arena),
                             .unresolved_probability =
                                 transform_builder_has_rounded_uniform(builder) ? 0x1p-53 : 0};
    weight_outputs(graph, config, weighting->centers, transform_builder_get_weight(builder), nodes);
    return (TransformedGraph){graph, nodes, output_count, weighting};
}

typedef struct {
    const double *points;
    size_t dimension;
} PointRows;

static void draw_from_rows(void *context, uint32_t coordinate, size_t first, size_t count,
                           double *out) {
    const PointRows *rows = context;
    for (size_t i = 0; i < count; i++)
        out[i] = rows->points[(first + i) * rows->dimension + coordinate];
}

void transform_map_points(const Transform *transform, const ModelInfo *model, double *points,
                          size_t count) {
    size_t dimension = model->dimension;
    g_autoptr(Graph) graph = graph_new(UINT64_MAX);
    g_autoptr(TransformBuilder) builder = transform_builder_new(graph, model);
    transform_builder_apply(builder, transform);
    g_autofree NodeId *uniforms = g_new(NodeId, dimension);
    for (size_t i = 0; i < dimension; i++)
        uniforms[i] = transform_builder_get_uniform(builder, i);
    g_autoptr(Program) program = program_new(graph, uniforms, dimension);
    g_autoptr(Executable) executable = backend_compile(program);
    g_autoptr(Executor) executor =
        executor_new(executable, &(ExecutorOptions){.parameters = model->parameters});
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        size_t row_count = MIN(BLOCK_POINTS, count - first);
        double *block = points + first * dimension;
        PointRows rows = {block, dimension};
        executor_evaluate(executor, row_count,
                          &(ExecutorHooks){.draw = draw_from_rows, .context = &rows});
        for (size_t coordinate = 0; coordinate < dimension; coordinate++)
            for (size_t row = 0; row < row_count; row++)
                block[row * dimension + coordinate] =
                    executor_get_output(executor, coordinate, 0)[row];
    }
}
