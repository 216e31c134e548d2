// The `alignment` step moves a kink or a jump to a fixed value of one coordinate, where the boxes
// of a net have a face. It finds the root r of the branch's margin along that coordinate's score,
// by `iterations` of the secant method from the nominal `root` and `slope`. It then maps the
// uniforms below `split` to the scores below r, and the others to those above, each side with a
// constant weight. That weight is exact for any r, so a poor root adds variance but no bias.
#include "distributions/formulas.h"
#include "engine/transforms/outer_branches.h"
#include "engine/transforms/steps.h"
#include "engine/transforms/transform_builder.h"

constexpr double MAX_NOMINAL_ROOT = 8;
constexpr double MIN_SPLIT = 0x1p-10;

static double get_parameter(const TransformStep *step, size_t index) {
    return step->parameters[index].values[0];
}

static bool check_index(const TransformCheck *check, size_t index, size_t count) {
    return is_valid_index(get_parameter(check->step, index), count) ||
           transform_reject_parameter(check, index, "must be an integer from 0 to %zu.", count - 1);
}

static bool check_alignment(const TransformCheck *check) {
    // Each trial value applies the later steps, so nested alignments would take exponential time.
    for (size_t i = 1; i <= check->step_index; i++)
        if (check->step[-(ptrdiff_t)i].kind == check->step->kind)
            return transform_reject_parameter(check, ALIGNMENT_COORDINATE,
                                              "belongs to a second alignment, and the limit is 1.");
    return transform_check_coordinates(check, ALIGNMENT_COORDINATE) &&
           check_index(check, ALIGNMENT_OUTPUT, check->output_count) &&
           check_index(check, ALIGNMENT_BRANCH, MAX_OUTER_BRANCH_COUNT) &&
           check_index(check, ALIGNMENT_ITERATIONS, MAX_ALIGNMENT_ITERATIONS + 1) &&
           transform_check_range(check, ALIGNMENT_ROOT, -MAX_NOMINAL_ROOT, MAX_NOMINAL_ROOT) &&
           transform_check_range(check, ALIGNMENT_SPLIT, MIN_SPLIT, 1 - MIN_SPLIT);
}

static void replace_non_finite([[maybe_unused]] const void *state, const double *const *in,
                               double *out, size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = fabs(in[0][i]) <= DBL_MAX ? in[0][i] : 0;
}

// Every operation of the IR propagates NaN, and a trial value must not fail an evaluation.
static const Function finite_or_zero = {.name = "finite_or_zero",
                                        .kernel = replace_non_finite,
                                        .arity = 1,
                                        .picoseconds = 300,
                                        .smoothness = SMOOTHNESS_DISCONTINUOUS};

// Returns the `margin` of `source` at the coordinates that the later steps make from `score`.
static NodeId make_trial_margin(const TransformBuilder *builder, size_t coordinate, NodeId score,
                                const Graph *source, NodeId margin) {
    g_autoptr(TransformBuilder) trial = transform_builder_copy(builder);
    transform_builder_set_score(trial, coordinate, score);
    transform_builder_apply_remaining(trial);
    NodeId value;
    transform_builder_instantiate(trial, source, &margin, 1, &value);
    return value;
}

// Returns the root, which is finite and does not depend on the aligned coordinate.
static NodeId make_root(const TransformStep *step, const TransformBuilder *builder) {
    Graph *graph = transform_builder_get_graph(builder);
    const ModelInfo *model = transform_builder_get_model(builder);
    g_auto(OuterBranches) branches =
        outer_branches_find(model, (size_t)get_parameter(step, ALIGNMENT_OUTPUT));
    size_t branch = (size_t)get_parameter(step, ALIGNMENT_BRANCH);
    size_t iteration_count =
        branch < branches.branch_count ? (size_t)get_parameter(step, ALIGNMENT_ITERATIONS) : 0;
    double nominal_root = get_parameter(step, ALIGNMENT_ROOT);
    NodeId root = make_constant(graph, nominal_root);
    NodeId previous_root = root, previous_margin = NAN_NODE;
    for (size_t i = 0; i < iteration_count; i++) {
        NodeId margin =
            make_trial_margin(builder, (size_t)get_parameter(step, ALIGNMENT_COORDINATE), root,
                              branches.graph, branches.roots[1 + branch]);
        NodeId inverse_slope =
            i == 0 ? make_constant(graph, 1 / get_parameter(step, ALIGNMENT_SLOPE))
                   : make_quotient(graph, make_difference(graph, root, previous_root),
                                   make_difference(graph, margin, previous_margin));
        NodeId correction = make_product(graph, margin, inverse_slope);
        previous_root = root;
        previous_margin = margin;
        root =
            make_difference(graph, root, graph_make_function(graph, &finite_or_zero, &correction));
        root = make_min_constant(graph,
                                 make_max_constant(graph, root, nominal_root - MAX_ROOT_DISTANCE),
                                 nominal_root + MAX_ROOT_DISTANCE);
    }
    return root;
}

static void apply_alignment(const TransformStep *step, TransformBuilder *builder) {
    Graph *graph = transform_builder_get_graph(builder);
    size_t coordinate = (size_t)get_parameter(step, ALIGNMENT_COORDINATE);
    double split = get_parameter(step, ALIGNMENT_SPLIT);
    NodeId root = make_root(step, builder),
           uniform = transform_builder_get_uniform(builder, coordinate);
    // The upper side is the lower side of the negated score, so that neither tail rounds.
    NodeId is_lower = make_less(graph, uniform, make_constant(graph, split));
    NodeId sign = make_where(graph, is_lower, make_constant(graph, 1), make_constant(graph, -1));
    NodeId probability = graph_make_unary(graph, OP_NORMAL_CDF, make_product(graph, sign, root));
    NodeId weight = make_product(graph, probability,
                                 make_where(graph, is_lower, make_constant(graph, 1 / split),
                                            make_constant(graph, 1 / (1 - split))));
    NodeId tail = make_product(
        graph, weight, make_where(graph, is_lower, uniform, make_complement(graph, uniform)));
    NodeId score =
        graph_make_unary(graph, OP_NORMAL_QUANTILE, make_min_constant(graph, tail, 1 - 0x1p-53));
    transform_builder_set_score(builder, coordinate, make_product(graph, sign, score));
    transform_builder_multiply_weight(builder, weight);
}

const TransformKind alignment_transform = {
    .name = "alignment",
    .parameters = {[ALIGNMENT_COORDINATE] = {.name = "coordinate"},
                   [ALIGNMENT_OUTPUT] = {.name = "output"},
                   [ALIGNMENT_BRANCH] = {.name = "branch"},
                   [ALIGNMENT_ROOT] = {.name = "root"},
                   [ALIGNMENT_SLOPE] = {.name = "slope"},
                   [ALIGNMENT_ITERATIONS] = {.name = "iterations"},
                   [ALIGNMENT_SPLIT] = {.name = "split"}},
    .is_weighted = true,
    .check = check_alignment,
    .apply = apply_alignment,
};
