// The histogram distribution: a bin is chosen in proportion to its weight, and the value is uniform
// within it. The quantile interpolates the edges linearly in the cumulative weights. Its error in
// probability is the rounding error of those sums.
#include "distributions/arguments.h"
#include "distributions/elements.h"
#include "distributions/families/families.h"
#include "distributions/truncation.h"

enum { EDGES_ARGUMENT, WEIGHTS_ARGUMENT, VALUES_PER_NODE = 8 };

// Both vectors are nondecreasing, and have one more element than there are bins.
typedef struct {
    NodeVector edges, sums;
    NodeId total;
} CumulativeHistogram;

// Interpolates `to` linearly in `from` at `x`, which is at most the last element of `from`. Where
// `from` repeats the value x, it uses the first repetition.
static NodeId make_interpolation(Graph *g, NodeVector *from, NodeVector *to, NodeId x) {
    NodeId from_array = node_vector_get_array(g, from), to_array = node_vector_get_array(g, to);
    NodeId end = make_max_constant(g, graph_make_search(g, from_array, x, false), 1);
    NodeId start = make_shifted(g, -1, end);
    NodeId from_start = graph_make_read(g, from_array, start);
    NodeId from_width = make_difference(g, graph_make_read(g, from_array, end), from_start);
    NodeId fraction = make_guarded_quotient(g, make_difference(g, x, from_start), from_width);
    NodeId to_start = graph_make_read(g, to_array, start),
           to_end = graph_make_read(g, to_array, end);
    NodeId to_width = make_difference(g, to_end, to_start);
    return make_min(g, make_affine(g, to_start, to_width, fraction), to_end);
}

// Returns the weight below `bound`.
static NodeId make_weight_below(Graph *g, CumulativeHistogram *histogram, NodeId bound) {
    NodeVector *edges = &histogram->edges;
    NodeId first = node_vector_read(g, edges, index_from_size(0));
    NodeId last = node_vector_read(g, edges, index_from_size(edges->length - 1));
    return make_interpolation(g, edges, &histogram->sums, make_clamp(g, bound, first, last));
}

static NodeId sample_histogram_element(SamplingContext *context, ElementIndex row,
                                       ElementIndex column, Probability u, void *data) {
    Graph *g = context->graph;
    CumulativeHistogram *histogram = data;
    NodeId lower = sampling_read_argument(context, LOWER_ARGUMENT, row, column);
    NodeId upper = sampling_read_argument(context, UPPER_ARGUMENT, row, column);
    bool has_lower = !is_constant_equal(g, lower, -INFINITY);
    bool has_upper = !is_constant_equal(g, upper, INFINITY);
    NodeId start = has_lower ? make_weight_below(g, histogram, lower) : make_constant(g, 0);
    NodeId end = has_upper ? make_weight_below(g, histogram, upper) : histogram->total;
    NodeId fraction = probability_get_lower(g, u);
    NodeId target = make_affine(g, start, make_difference(g, end, start), fraction);
    if (has_lower || has_upper) {
        truncation_validate_bounds(context, lower, upper);
        truncation_require_overlap(
            context, make_max(g, make_less(g, start, end), make_less_equal(g, upper, lower)));
        target = make_min(g, target, end);
    }
    if (u.kind != PROBABILITY_COORDINATE) // u = 0 skips leading bins of weight 0
        target = make_max_constant(g, target, DBL_MIN);
    return make_clamp(g, make_interpolation(g, &histogram->sums, &histogram->edges, target), lower,
                      upper);
}

static void sample_histogram(SamplingContext *context) {
    Graph *g = context->graph;
    const BoundArgument *edges = &context->arguments[EDGES_ARGUMENT];
    BoundArgument *weights = &context->arguments[WEIGHTS_ARGUMENT];
    size_t bin_count = weights->values.length;
    if (edges->shape.rank > 1 || weights->shape.rank > 1 || bin_count == 0) {
        sampling_reject(context, "edges and weights must be nonempty vectors.");
        return;
    }
    if (edges->values.length != bin_count + 1) {
        sampling_reject(context, "there are %zu weights, so there must be %zu edges, not %zu.",
                        bin_count, bin_count + 1, edges->values.length);
        return;
    }
    if (!sampling_check_broadcast(context, LOWER_ARGUMENT) ||
        !sampling_check_broadcast(context, UPPER_ARGUMENT))
        return;
    graph_charge(g, bin_count / VALUES_PER_NODE);
    CumulativeHistogram histogram = {
        edges->values, node_vector_accumulate(g, context->scratch, &weights->values), NAN_NODE};
    histogram.total = node_vector_read(g, &histogram.sums, index_from_size(bin_count));
    sampling_require_nonnegative(context, node_vector_find_min_increment(g, &histogram.edges),
                                 "the difference between consecutive edges must not be negative");
    sampling_require_all_nonnegative(context, &weights->values, "a weight must not be negative");
    sampling_require_positive(context, histogram.total, "the sum of the weights must be positive");
    sampling_require_at_most(context, histogram.total, DBL_MAX,
                             "the sum of the weights must be finite");
    sampling_sample_elements(context, false, sample_histogram_element, &histogram);
}

const Distribution histogram_distribution = {
    "histogram",
    "histogram(edges, weights)",
    "bins=edges breaks=edges bin_edges=edges counts=weights hist=weights p=weights probs=weights",
    SUPPORT_BOUNDED,
    {{{"edges", "weights"}, 2, .sample_joint = sample_histogram, .joint_accepts_bounds = true}},
};
