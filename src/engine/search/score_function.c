// Exposes a graph's margins, rewrites its coordinates as normal scores, and compiles the result.
// The gradient is that of one value per lane, which an extra coordinate selects.
#include "engine/search/score_function.h"

#include <math.h>

#include "backend/backend.h"
#include "engine/search/narrow_cells.h"
#include "ir/algebra.h"
#include "ir/passes/differentiate.h"
#include "ir/rewriter.h"
#include "kernels/kernels.h"

enum { MAX_ADDED_NODES = 1 << 18 };

constexpr double MIN_PROBABILITY = 0x1p-53;

typedef struct {
    Program *program;
    Executable *executable;
} CompiledRoots;

struct ScoreFunction {
    ScoreFunctionInfo info;
    const double *parameters;
    GArray *margins;      // of ScoreMargin
    Graph *exposed_graph; // owns the arrays that the margins added
    CompiledRoots values, gradient;
};

struct ScoreEvaluator {
    const ScoreFunction *function;
    Executor *values, *gradient; // each is created when it is first used
    const double *points;
    const uint32_t *targets;
};

static void clear_compiled_roots(CompiledRoots *compiled) {
    g_clear_pointer(&compiled->executable, executable_free);
    g_clear_pointer(&compiled->program, program_free);
}

// Compiles `roots`. Returns false if they call a simulator or need too much memory.
static bool compile_roots(CompiledRoots *compiled, const Graph *graph, const GArray *roots) {
    compiled->program = program_new(graph, (const NodeId *)roots->data, roots->len);
    if (program_count_calls(compiled->program) == 0)
        compiled->executable = backend_compile(compiled->program);
    if (compiled->executable &&
        compiled->executable->executor_bytes[0] <= MAX_SCORE_EVALUATOR_BYTES)
        return true;
    clear_compiled_roots(compiled);
    return false;
}

static NodeId make_probability(Graph *graph, NodeId score) {
    NodeId u = graph_make_unary(graph, OP_NORMAL_CDF, score);
    u = graph_make_binary(graph, OP_MAX, u, make_constant(graph, MIN_PROBABILITY));
    return graph_make_binary(graph, OP_MIN, u, make_constant(graph, 1 - MIN_PROBABILITY));
}

// Makes every coordinate a normal score. `context` maps each source coordinate to its score.
static NodeId rewrite_as_score(Rewriter *rewriter, NodeId id, void *context) {
    NodeId *scores = context;
    const Graph *source = rewriter_get_source(rewriter);
    const Node *node = graph_get_node(source, id);
    if (node->kind == NODE_COORDINATE) {
        scores[id] = rewriter_copy_node(rewriter, id);
        return make_probability(rewriter_get_target(rewriter), scores[id]);
    }
    if (node->kind == NODE_OPERATION && node->operation == OP_NORMAL_QUANTILE) {
        NodeId operand = graph_get_operands(source, id)[0];
        if (graph_get_node(source, operand)->kind == NODE_COORDINATE)
            return scores[operand];
    }
    return rewriter_copy_node(rewriter, id);
}

// Applies `rule` to what `roots` need, and replaces them. The new graph has an arena of its own, so
// it can be extended while threads share `source`.
static Graph *rewrite_graph(const Graph *source, GArray *roots, RewriteRule *rule, void *context) {
    Graph *target = graph_new(4 * graph_get_node_count(source) + MAX_ADDED_NODES);
    NodeId *items = (NodeId *)roots->data;
    g_autoptr(Rewriter) rewriter = rewriter_new(source, items, roots->len, target, rule, context);
    rewriter_rewrite_body(rewriter, NO_LOOP);
    for (size_t i = 0; i < roots->len; i++)
        items[i] = rewriter_get_replacement(rewriter, items[i]);
    return target;
}

// Copies a node. `context` is an array that maps each copy to its source node.
static NodeId copy_and_map_node(Rewriter *rewriter, NodeId id, void *context) {
    GArray *source_nodes = context;
    NodeId copy = rewriter_copy_node(rewriter, id);
    if (copy >= source_nodes->len)
        g_array_set_size(source_nodes, copy + 1);
    g_array_index(source_nodes, NodeId, copy) = id;
    return copy;
}

static size_t count_elements(const Graph *graph, NodeId id) {
    return MAX(graph_get_node(graph, id)->length, 1);
}

// Returns the greatest number of elements per branch for which `branches` have at most `max_count`
// elements in all; at least 1.
static size_t find_element_limit(const Graph *graph, const GArray *branches, size_t max_count) {
    size_t low = 1, high = MAX(max_count, 1);
    while (low < high) {
        size_t middle = (low + high + 1) / 2, total = 0;
        for (size_t i = 0; i < branches->len; i++)
            total +=
                MIN(count_elements(graph, g_array_index(branches, BranchMargin, i).margin), middle);
        if (total <= max_count)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

// Returns element `index` of an even selection of `count` from [0, total), which includes the last.
static size_t select_evenly(size_t index, size_t count, size_t total) {
    return (index + 1) * total / count - 1;
}

// Appends about `max_count` scalar margins of the first `exposed_count` `roots` to them, and
// describes them in `function`.
static void append_margins(ScoreFunction *function, Graph *graph, GArray *roots,
                           size_t exposed_count, size_t max_count, const GArray *source_nodes) {
    g_autoptr(GArray) branches = graph_expose_margins(graph, (NodeId *)roots->data, exposed_count);
    size_t branch_count = MIN(branches->len, max_count);
    size_t element_limit = find_element_limit(graph, branches, max_count);
    function->info.has_all_margins = branch_count == branches->len;
    for (size_t i = 0; i < branch_count; i++) {
        BranchMargin branch =
            g_array_index(branches, BranchMargin, select_evenly(i, branch_count, branches->len));
        size_t length = count_elements(graph, branch.margin), count = MIN(length, element_limit);
        function->info.has_all_margins &= count == length;
        double centers[MAX_NARROW_CELL_COUNT];
        size_t cell_count =
            roots->len < max_count ? find_narrow_cells(graph, branch.branch, centers) : 0;
        for (size_t j = 0; j < count; j++) {
            NodeId node = branch.margin;
            if (graph_get_node(graph, node)->length > 0)
                node = graph_make_read(
                    graph, node, make_constant(graph, (double)select_evenly(j, count, length)));
            ScoreMargin margin = {branch.kind, g_array_index(source_nodes, NodeId, branch.branch)};
            g_array_append_val(roots, node);
            g_array_append_val(function->margins, margin);
            margin.kind = MARGIN_POLE;
            for (size_t k = 0; k < cell_count && roots->len < max_count; k++) {
                NodeId distance = make_shifted(graph, -centers[k], node);
                g_array_append_val(roots, distance);
                g_array_append_val(function->margins, margin);
            }
        }
    }
}

// Compiles the value among `roots` that coordinate `dimension` selects, and its gradient.
static bool compile_gradient(ScoreFunction *function, Graph *graph, const GArray *roots) {
    uint32_t dimension = (uint32_t)function->info.dimension;
    NodeId target = graph_make_select(graph, graph_make_coordinate(graph, dimension),
                                      (const NodeId *)roots->data, roots->len);
    NodeId gradient;
    Error error = {};
    if (dimension > MAX_SCORE_EVALUATOR_BYTES / (BLOCK_POINTS * sizeof(double)) ||
        !graph_differentiate_reverse(graph, &target, &(DerivativeVariables){.dimension = dimension},
                                     &gradient, &error))
        return false;
    g_autoptr(GArray) outputs = g_array_new(false, false, sizeof(NodeId));
    g_array_append_val(outputs, target);
    for (uint32_t i = 0; i < dimension; i++) {
        NodeId element = graph_make_read(graph, gradient, make_constant(graph, i));
        g_array_append_val(outputs, element);
    }
    return !graph_is_exhausted(graph) && compile_roots(&function->gradient, graph, outputs);
}

// Compiles `source` with at most `max_margin_count` margins.
static bool compile_source(ScoreFunction *function, const ScoreSource *source,
                           size_t max_margin_count) {
    g_autoptr(GArray) roots = g_array_new(false, false, sizeof(NodeId));
    g_autoptr(GArray) source_nodes = g_array_new(false, true, sizeof(NodeId));
    g_array_append_vals(roots, source->roots, (guint)source->root_count);
    g_array_set_size(function->margins, 0);
    for (size_t i = source->root_count - source->tail_count; i < source->root_count; i++)
        g_array_append_vals(function->margins, &(ScoreMargin){MARGIN_TAIL, source->roots[i]}, 1);
    g_clear_pointer(&function->exposed_graph, graph_free);
    Graph *exposed = rewrite_graph(source->graph, roots, copy_and_map_node, source_nodes);
    function->exposed_graph = exposed;
    function->info.has_all_margins = false;
    if (max_margin_count > 0)
        append_margins(function, exposed, roots, source->root_count - source->unexposed_count,
                       max_margin_count, source_nodes);
    if (graph_is_exhausted(exposed))
        return false;
    g_autofree NodeId *scores = g_new0(NodeId, graph_get_node_count(exposed));
    g_autoptr(Graph) graph = rewrite_graph(exposed, roots, rewrite_as_score, scores);
    if (graph_is_exhausted(graph) || !compile_roots(&function->values, graph, roots))
        return false;
    function->info.has_gradients =
        source->has_gradients && source->dimension > 0 && compile_gradient(function, graph, roots);
    return true;
}

ScoreFunction *score_function_new(const ScoreSource *source) {
    ScoreFunction *function = g_new0(ScoreFunction, 1);
    ScoreFunctionInfo *info = &function->info;
    info->dimension = source->dimension;
    function->parameters = source->parameters;
    function->margins = g_array_new(false, false, sizeof(ScoreMargin));
    if (!compile_source(function, source, source->max_margin_count) &&
        !compile_source(function, source, 0)) {
        score_function_free(function);
        return nullptr;
    }
    info->output_count = source->root_count - source->tail_count;
    info->margin_count = function->margins->len;
    info->value_count = info->output_count + info->margin_count;
    info->margins = (const ScoreMargin *)function->margins->data;
    info->nanoseconds = program_get_nanoseconds(function->values.program);
    if (info->has_gradients)
        info->gradient_nanoseconds = program_get_nanoseconds(function->gradient.program);
    return function;
}

void score_function_free(ScoreFunction *function) {
    if (!function)
        return;
    clear_compiled_roots(&function->values);
    clear_compiled_roots(&function->gradient);
    graph_free(function->exposed_graph);
    g_array_unref(function->margins);
    g_free(function);
}

const ScoreFunctionInfo *score_function_get_info(const ScoreFunction *function) {
    return &function->info;
}

ScoreEvaluator *score_evaluator_new(const ScoreFunction *function) {
    ScoreEvaluator *evaluator = g_new0(ScoreEvaluator, 1);
    evaluator->function = function;
    return evaluator;
}

void score_evaluator_free(ScoreEvaluator *evaluator) {
    if (!evaluator)
        return;
    executor_free(evaluator->values);
    executor_free(evaluator->gradient);
    g_free(evaluator);
}

static void draw_scores(void *context, uint32_t coordinate, size_t first, size_t count,
                        double *out) {
    const ScoreEvaluator *evaluator = context;
    size_t dimension = evaluator->function->info.dimension;
    if (coordinate == dimension) {
        for (size_t i = 0; i < count; i++)
            out[i] = evaluator->targets[first + i];
        return;
    }
    const double *column = evaluator->points + first * dimension + coordinate;
    for (size_t i = 0; i < count; i++)
        out[i] = column[i * dimension];
}

// Evaluates `count` points, at most BLOCK_POINTS, on `*executor`, which is created if it is null.
static void evaluate_block(ScoreEvaluator *evaluator, Executor **executor,
                           const CompiledRoots *compiled, size_t count) {
    if (!*executor)
        *executor = executor_new(compiled->executable,
                                 &(ExecutorOptions){.parameters = evaluator->function->parameters});
    executor_evaluate(*executor, count,
                      &(ExecutorHooks){.draw = draw_scores, .context = evaluator});
}

// Writes `width` outputs of `executor`, from `first_output`, as `count` rows.
static void copy_rows(const Executor *executor, size_t first_output, size_t width, size_t count,
                      double *rows) {
    for (size_t k = 0; k < width; k++) {
        const double *column = executor_get_output(executor, first_output + k, 0);
        for (size_t i = 0; i < count; i++)
            rows[i * width + k] = column[i];
    }
}

void score_evaluator_evaluate(ScoreEvaluator *evaluator, const double *points, size_t count,
                              double *values) {
    const ScoreFunctionInfo *info = &evaluator->function->info;
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        size_t block_count = MIN(count - first, BLOCK_POINTS);
        evaluator->points = points + first * info->dimension;
        evaluate_block(evaluator, &evaluator->values, &evaluator->function->values, block_count);
        copy_rows(evaluator->values, 0, info->value_count, block_count,
                  values + first * info->value_count);
    }
}

void score_evaluator_differentiate(ScoreEvaluator *evaluator, const double *points,
                                   const uint32_t *targets, size_t count, double *target_values,
                                   double *gradients) {
    const ScoreFunctionInfo *info = &evaluator->function->info;
    g_assert(info->has_gradients);
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        size_t block_count = MIN(count - first, BLOCK_POINTS);
        evaluator->points = points + first * info->dimension;
        evaluator->targets = targets + first;
        evaluate_block(evaluator, &evaluator->gradient, &evaluator->function->gradient,
                       block_count);
        copy_rows(evaluator->gradient, 0, 1, block_count, target_values + first);
        copy_rows(evaluator->gradient, 1, info->dimension, block_count,
                  gradients + first * info->dimension);
    }
}
