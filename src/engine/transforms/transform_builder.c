// The coordinates and the weight of a transform as nodes, and the rewrite that makes a model read
// them.
#include "engine/transforms/transform_builder.h"

#include "distributions/formulas.h"
#include "ir/rewriter.h"
#include "ir/scalar.h"

constexpr double MIN_UNIFORM = 0x1p-53;

// The form in which a coordinate was last written.
typedef enum { FORM_UNCHANGED, FORM_UNIFORM, FORM_SCORE } CoordinateForm;

typedef struct {
    CoordinateForm form;
    NodeId node; // unless it is unchanged
} CoordinateValue;

struct TransformBuilder {
    Graph *graph;
    const ModelInfo *model;
    CoordinateValue *coordinates;
    NodeId weight;
    const TransformStep *next_step, *end_step;
    bool has_rounded_uniform;
};

TransformBuilder *transform_builder_new(Graph *graph, const ModelInfo *model) {
    TransformBuilder *builder = g_new(TransformBuilder, 1);
    *builder = (TransformBuilder){graph, model, g_new0(CoordinateValue, model->dimension),
                                  .weight = make_constant(graph, 1)};
    return builder;
}

TransformBuilder *transform_builder_copy(const TransformBuilder *builder) {
    TransformBuilder *copy = g_memdup2(builder, sizeof *builder);
    copy->coordinates =
        g_memdup2(builder->coordinates, builder->model->dimension * sizeof(CoordinateValue));
    return copy;
}

void transform_builder_free(TransformBuilder *builder) {
    if (!builder)
        return;
    g_free(builder->coordinates);
    g_free(builder);
}

Graph *transform_builder_get_graph(const TransformBuilder *builder) {
    return builder->graph;
}

const ModelInfo *transform_builder_get_model(const TransformBuilder *builder) {
    return builder->model;
}

void transform_builder_apply(TransformBuilder *builder, const Transform *transform) {
    builder->next_step = transform->steps;
    builder->end_step = transform->steps + transform->step_count;
    transform_builder_apply_remaining(builder);
}

void transform_builder_apply_remaining(TransformBuilder *builder) {
    while (builder->next_step < builder->end_step && !graph_is_exhausted(builder->graph)) {
        const TransformStep *step = builder->next_step++;
        step->kind->apply(step, builder);
    }
}

static NodeId make_normal_cdf(Graph *graph, NodeId score) {
    return graph_make_unary(graph, OP_NORMAL_CDF, score);
}

NodeId transform_builder_get_uniform(TransformBuilder *builder, size_t coordinate) {
    Graph *graph = builder->graph;
    CoordinateValue value = builder->coordinates[coordinate];
    if (value.form == FORM_UNCHANGED)
        return graph_make_coordinate(graph, (uint32_t)coordinate);
    if (value.form == FORM_UNIFORM)
        return value.node;
    return make_min_constant(
        graph, make_max_constant(graph, make_normal_cdf(graph, value.node), MIN_UNIFORM),
        1 - MIN_UNIFORM);
}

NodeId transform_builder_get_score(TransformBuilder *builder, size_t coordinate) {
    if (builder->coordinates[coordinate].form == FORM_SCORE)
        return builder->coordinates[coordinate].node;
    return graph_make_unary(builder->graph, OP_NORMAL_QUANTILE,
                            transform_builder_get_uniform(builder, coordinate));
}

void transform_builder_set_score(TransformBuilder *builder, size_t coordinate, NodeId score) {
    Graph *graph = builder->graph;
    NodeId uniform = graph_is_operation(graph, score, OP_NORMAL_QUANTILE)
                         ? graph_get_operands(graph, score)[0]
                         : NAN_NODE;
    builder->coordinates[coordinate] = graph_get_node(graph, uniform)->kind == NODE_COORDINATE
                                           ? (CoordinateValue){FORM_UNIFORM, uniform}
                                           : (CoordinateValue){FORM_SCORE, score};
}

void transform_builder_set_uniform(TransformBuilder *builder, size_t coordinate, NodeId uniform) {
    builder->coordinates[coordinate] = (CoordinateValue){FORM_UNIFORM, uniform};
}

void transform_builder_set_coordinate(TransformBuilder *builder, size_t coordinate,
                                      const TransformBuilder *other, size_t source) {
    CoordinateValue value = other->coordinates[source];
    if (value.form == FORM_UNCHANGED && source != coordinate)
        value = (CoordinateValue){FORM_UNIFORM,
                                  graph_make_coordinate(builder->graph, (uint32_t)source)};
    builder->coordinates[coordinate] = value;
}

void transform_builder_multiply_weight(TransformBuilder *builder, NodeId factor) {
    builder->weight = make_product(builder->graph, builder->weight, factor);
}

NodeId transform_builder_get_weight(const TransformBuilder *builder) {
    return builder->weight;
}

bool transform_builder_has_rounded_uniform(const TransformBuilder *builder) {
    return builder->has_rounded_uniform;
}

// Returns whether the NODE_COORDINATE `node` can read `coordinate`, which is not below its base.
static bool can_read_coordinate(const TransformBuilder *builder, const Node *node,
                                uint32_t coordinate) {
    const CoordinateLayout *layout = builder->model->layout;
    return coordinate == node->coordinate ||
           coordinate_layout_find_input(layout, coordinate) ==
               coordinate_layout_find_input(layout, node->coordinate);
}

static size_t get_end_coordinate(const TransformBuilder *builder, const Node *node) {
    return node->operand_count > 0 ? builder->model->dimension : node->coordinate + 1;
}

// Returns the highest form among the coordinates that the NODE_COORDINATE `node` can read.
static CoordinateForm find_form(const TransformBuilder *builder, const Node *node) {
    CoordinateForm form = FORM_UNCHANGED;
    for (uint32_t i = node->coordinate; i < get_end_coordinate(builder, node); i++)
        if (builder->coordinates[i].form > form && can_read_coordinate(builder, node, i))
            form = builder->coordinates[i].form;
    return form;
}

// Returns the current value, in `form`, of the source's NODE_COORDINATE `id`. In a loop, that is an
// element of an array of the input's coordinates.
static NodeId read_coordinate(Rewriter *rewriter, TransformBuilder *builder, NodeId id,
                              CoordinateForm form) {
    const Graph *source = rewriter_get_source(rewriter);
    const Node *node = graph_get_node(source, id);
    size_t capacity = get_end_coordinate(builder, node) - node->coordinate, length = 0;
    g_autofree NodeId *items = g_new0(NodeId, capacity);
    for (uint32_t i = 0; i < capacity; i++) {
        uint32_t coordinate = node->coordinate + i;
        if (!can_read_coordinate(builder, node, coordinate))
            continue;
        items[i] = form == FORM_SCORE ? transform_builder_get_score(builder, coordinate)
                                      : transform_builder_get_uniform(builder, coordinate);
        length = i + 1;
    }
    if (node->operand_count == 0)
        return items[0];
    NodeId offset = rewriter_get_replacement(rewriter, graph_get_operands(source, id)[0]);
    return graph_make_select(builder->graph, offset, items, length);
}

// Returns whether the source's node `id` is a coordinate that is now a normal score.
static bool is_score(const TransformBuilder *builder, const Graph *source, NodeId id) {
    const Node *node = graph_get_node(source, id);
    return node->kind == NODE_COORDINATE && find_form(builder, node) == FORM_SCORE;
}

// Returns log(normal_cdf(`score`)), which is finite and negative, to a few ulp in both tails.
static NodeId make_log_normal_cdf(Graph *graph, NodeId score) {
    NodeId tail = make_max_constant(
        graph, make_normal_cdf(graph, make_negation(graph, make_abs(graph, score))), DBL_MIN);
    return make_where(graph, make_less(graph, score, make_constant(graph, 0)),
                      make_log(graph, tail), make_log1p(graph, make_negation(graph, tail)));
}

// If the source's node `id` is normal_quantile(u), log(u) or log1p(-u) for a coordinate u that is
// now a score, returns it as a function of that score, so that neither tail rounds. Otherwise
// returns NAN_NODE.
static NodeId rewrite_tail_function(Rewriter *rewriter, TransformBuilder *builder, NodeId id) {
    const Graph *source = rewriter_get_source(rewriter);
    const Node *node = graph_get_node(source, id);
    if (node->kind != NODE_OPERATION)
        return NAN_NODE;
    NodeId operand = graph_get_operands(source, id)[0];
    bool is_complement =
        node->operation == OP_LOG1P && graph_is_operation(source, operand, OP_NEGATE);
    if (is_complement)
        operand = graph_get_operands(source, operand)[0];
    else if (node->operation != OP_NORMAL_QUANTILE && node->operation != OP_LOG)
        return NAN_NODE;
    if (!is_score(builder, source, operand))
        return NAN_NODE;
    Graph *graph = builder->graph;
    NodeId score = read_coordinate(rewriter, builder, operand, FORM_SCORE);
    if (node->operation == OP_NORMAL_QUANTILE)
        return score;
    return make_log_normal_cdf(graph, is_complement ? make_negation(graph, score) : score);
}

typedef struct {
    TransformBuilder *builder;
    GArray *rounded_uniforms; // of NodeId, in the builder's graph
} Instantiation;

static NodeId rewrite_node(Rewriter *rewriter, NodeId id, void *context) {
    Instantiation *instantiation = context;
    TransformBuilder *builder = instantiation->builder;
    const Node *node = graph_get_node(rewriter_get_source(rewriter), id);
    CoordinateForm form = node->kind == NODE_COORDINATE ? find_form(builder, node) : FORM_UNCHANGED;
    if (form == FORM_UNCHANGED) {
        NodeId replacement = rewrite_tail_function(rewriter, builder, id);
        return replacement != NAN_NODE ? replacement : rewriter_copy_node(rewriter, id);
    }
    NodeId uniform = read_coordinate(rewriter, builder, id, FORM_UNIFORM);
    if (form == FORM_SCORE)
        g_array_append_val(instantiation->rounded_uniforms, uniform);
    return uniform;
}

void transform_builder_instantiate(TransformBuilder *builder, const Graph *source,
                                   const NodeId *roots, size_t root_count, NodeId *new_roots) {
    g_autoptr(GArray) uniforms = g_array_new(false, false, sizeof(NodeId));
    Instantiation instantiation = {builder, uniforms};
    g_autoptr(Rewriter) rewriter =
        rewriter_new(source, roots, root_count, builder->graph, rewrite_node, &instantiation);
    rewriter_rewrite_body(rewriter, NO_LOOP);
    for (size_t i = 0; i < root_count; i++)
        new_roots[i] = rewriter_get_replacement(rewriter, roots[i]);
    if (uniforms->len == 0 || graph_is_exhausted(builder->graph))
        return;
    g_autoptr(Regions) regions = regions_new(builder->graph, new_roots, root_count);
    for (size_t i = 0; i < uniforms->len; i++)
        builder->has_rounded_uniform |=
            regions_is_live(regions, g_array_index(uniforms, NodeId, i));
}
