// The `peak` step: importance sampling of one peak, by a map that leaves the weighted integrand
// smooth and periodic, so that a lattice converges on it far faster than on a `mixture`.
//
// Along each direction, a uniform u becomes 2 (r - 1 / r) scales, where r^4 = u / (1 - u). That is
// the logistic distribution near its center, with tails that fall as the fourth power. A slab of
// coordinate 0 samples the inputs' own distribution instead, which bounds the weight. The two share
// each point by the power heuristic (Veach and Guibas, 1995), with the exponent 4. With a lower
// one, the slab's rare hits of the peak would dominate the error, and most runs would have none.
#include "distributions/formulas.h"
#include "engine/transforms/mixture.h"
#include "engine/transforms/steps.h"
#include "engine/transforms/transform_builder.h"
#include "engine/transforms/vectors.h"

constexpr double STANDARD_SHARE = 1.0 / 16;
// The peak's density is 0 where the squared norm exceeds that of its mean by this, plus twice the
// dimension. The inputs' density is negligible there, and the model may overflow.
constexpr double MAX_EXCESS_SQUARED_NORM = 100;

static bool check_peak(const TransformCheck *check) {
    size_t dimension = check->dimension;
    if (dimension > MAX_PEAK_DIMENSION)
        return transform_reject_parameter(check, PEAK_MEANS,
                                          "is for a model of at most %d coordinates, and this one "
                                          "has %zu. Use a `mixture` step.",
                                          MAX_PEAK_DIMENSION, dimension);
    return transform_check_shape(check, PEAK_MEANS, 1, dimension) &&
           transform_check_shape(check, PEAK_SCALES, 1, dimension) &&
           transform_check_shape(check, PEAK_DIRECTIONS, dimension, dimension) &&
           transform_check_range(check, PEAK_MEANS, -MAX_MIXTURE_MEAN, MAX_MIXTURE_MEAN) &&
           transform_check_range(check, PEAK_SCALES, MIN_MIXTURE_SCALE, MAX_MIXTURE_SCALE) &&
           transform_check_range(check, PEAK_DIRECTIONS, -1, 1);
}

typedef struct {
    size_t dimension;
    const double *mean, *scales;
    const double *directions; // orthonormal rows
} PeakShape;

static PeakShape read_shape(const TransformStep *step, Arena *arena) {
    size_t dimension = transform_step_count_values(step, PEAK_MEANS);
    Mixture mixture = {.dimension = dimension, .rank = dimension};
    MixtureComponent *component = mixture_add_component(&mixture, 1, arena);
    mixture_set_directions(&mixture, component, step->parameters[PEAK_DIRECTIONS].values);
    return (PeakShape){dimension, step->parameters[PEAK_MEANS].values,
                       step->parameters[PEAK_SCALES].values, component->directions};
}

// Writes the scores that the peak's component makes of `uniforms` to `point`.
static void map_to_peak(Graph *g, const PeakShape *peak, const NodeId *uniforms, NodeId *point) {
    size_t dimension = peak->dimension;
    NodeId offsets[MAX_PEAK_DIMENSION];
    for (size_t j = 0; j < dimension; j++) {
        NodeId odds = make_quotient(g, uniforms[j], make_complement(g, uniforms[j]));
        NodeId root = make_sqrt(g, make_sqrt(g, odds));
        offsets[j] = make_difference(g, root, make_reciprocal(g, root));
    }
    for (size_t i = 0; i < dimension; i++) {
        double weights[MAX_PEAK_DIMENSION];
        for (size_t j = 0; j < dimension; j++)
            weights[j] = 2 * peak->scales[j] * peak->directions[j * dimension + i];
        point[i] =
            make_shifted(g, peak->mean[i], graph_make_weighted_sum(g, weights, offsets, dimension));
    }
}

// Returns the standard normal density over the peak's at `point`, each times its share. At t =
// offset / (4 scale), the reciprocal of the peak's is 4 scale sqrt(1 + t^2) (1 + 2 t^2)^2.
static NodeId make_density_ratio(Graph *g, const PeakShape *peak, const NodeId *point) {
    size_t dimension = peak->dimension;
    NodeId offsets[MAX_PEAK_DIMENSION];
    for (size_t i = 0; i < dimension; i++)
        offsets[i] = make_shifted(g, -peak->mean[i], point[i]);
    double log_factor = scalar_log(STANDARD_SHARE / (1 - STANDARD_SHARE));
    NodeId radicand = make_constant(g, 1), product = radicand;
    for (size_t j = 0; j < dimension; j++) {
        NodeId projection =
            graph_make_weighted_sum(g, peak->directions + j * dimension, offsets, dimension);
        NodeId square = make_square(g, make_scaled(g, 0.25 / peak->scales[j], projection));
        radicand = make_product(g, radicand, make_shifted(g, 1, square));
        product = make_product(g, product, make_shifted(g, 1, make_scaled(g, 2, square)));
        log_factor += scalar_log(4 * peak->scales[j] / sqrt(2 * G_PI));
    }
    NodeId norm = graph_make_dot(g, point, point, dimension);
    NodeId ratio = make_exp(g, make_shifted(g, log_factor, make_scaled(g, -0.5, norm)));
    // In this order and with these bounds, an underflow never meets an overflow.
    ratio = make_product(g, ratio, make_sqrt(g, make_min_constant(g, radicand, DBL_MAX)));
    product = make_min_constant(g, product, DBL_MAX);
    return make_product(g, make_product(g, ratio, product), product);
}

static NodeId make_is_supported(Graph *g, const PeakShape *peak, const NodeId *point) {
    double max_norm = vector_dot(peak->mean, peak->mean, peak->dimension) +
                      2 * (double)peak->dimension + MAX_EXCESS_SQUARED_NORM;
    return make_less(g, graph_make_dot(g, point, point, peak->dimension),
                     make_constant(g, max_norm));
}

// Returns whether a lane samples the peak, and writes its uniforms within its component.
static NodeId select_component(TransformBuilder *builder, size_t dimension, NodeId *uniforms) {
    Graph *g = transform_builder_get_graph(builder);
    for (size_t i = 0; i < dimension; i++)
        uniforms[i] = transform_builder_get_uniform(builder, i);
    NodeId is_peak = make_less(g, make_constant(g, STANDARD_SHARE), uniforms[0]);
    NodeId position = make_where(
        g, is_peak,
        make_scaled(g, 1 / (1 - STANDARD_SHARE), make_shifted(g, -STANDARD_SHARE, uniforms[0])),
        make_scaled(g, 1 / STANDARD_SHARE, uniforms[0]));
    uniforms[0] = make_min_constant(g, make_max_constant(g, position, 0x1p-53), 1 - 0x1p-53);
    return is_peak;
}

static void apply_peak(const TransformStep *step, TransformBuilder *builder) {
    g_autoptr(Arena) scratch = arena_new();
    Graph *g = transform_builder_get_graph(builder);
    PeakShape peak = read_shape(step, scratch);
    NodeId uniforms[MAX_PEAK_DIMENSION] = {}, point[MAX_PEAK_DIMENSION];
    NodeId is_peak = select_component(builder, peak.dimension, uniforms);
    map_to_peak(g, &peak, uniforms, point);
    for (size_t i = 0; i < peak.dimension; i++)
        point[i] =
            make_where(g, is_peak, point[i], graph_make_unary(g, OP_NORMAL_QUANTILE, uniforms[i]));
    NodeId is_supported = make_is_supported(g, &peak, point);
    NodeId one = make_constant(g, 1), is_kept = make_where(g, is_peak, is_supported, one);
    for (size_t i = 0; i < peak.dimension; i++)
        transform_builder_set_score(
            builder, i, make_where(g, is_kept, point[i], make_constant(g, peak.mean[i])));

    // With the ratio r, the standard component has the share r^4 / (1 + r^4) of a point.
    NodeId ratio = make_min_constant(g, make_density_ratio(g, &peak, point), 0x1p250);
    NodeId power = make_square(g, make_square(g, ratio));
    NodeId weight =
        make_quotient(g, make_where(g, is_peak, ratio, power), make_shifted(g, 1, power));
    weight = make_where(g, is_supported, weight, make_complement(g, is_peak));
    transform_builder_multiply_weight(builder, make_scaled(g, 1 / STANDARD_SHARE, weight));
}

const TransformKind peak_transform = {
    .name = "peak",
    .parameters = {[PEAK_MEANS] = {"means", .rank = 1},
                   [PEAK_SCALES] = {"scales", .rank = 1},
                   [PEAK_DIRECTIONS] = {"directions", .rank = 2}},
    .is_weighted = true,
    .samples_regions = true,
    .check = check_peak,
    .apply = apply_peak,
};
