// The `mixture` step: importance sampling from a Mixture. The interval in which coordinate 0 lies
// selects the component, and its position in that interval is the component's first uniform. So a
// net is stratified over the components, and the dimension does not change. The weight divides by
// the density of the whole mixture (the balance heuristic).
#include "distributions/formulas.h"
#include "engine/transforms/mixture.h"
#include "engine/transforms/transform_builder.h"

static bool check_mixture(const TransformCheck *check) {
    const TransformStep *step = check->step;
    size_t count = transform_step_count_values(step, MIXTURE_WEIGHTS);
    size_t rank = step->parameters[MIXTURE_SCALES].shape.lengths[1] - 1;
    if (count > MAX_MIXTURE_COMPONENTS)
        return transform_reject_parameter(check, MIXTURE_WEIGHTS,
                                          "has %zu components, and the limit is %d.", count,
                                          MAX_MIXTURE_COMPONENTS);
    if (rank > check->dimension)
        return transform_reject_parameter(
            check, MIXTURE_SCALES, "has rows of %zu values, but the model allows at most %zu.",
            rank + 1, check->dimension + 1);
    if (rank > 0 && !step->parameters[MIXTURE_DIRECTIONS].values)
        return transform_reject_parameter(
            check, MIXTURE_DIRECTIONS,
            "is missing. Give one row for each of `scales` except a component's last.");
    if (rank > MAX_MIXTURE_RANK)
        return transform_reject_parameter(check, MIXTURE_DIRECTIONS,
                                          "has %zu rows per component, and the limit is %d.", rank,
                                          MAX_MIXTURE_RANK);
    return transform_check_shape(check, MIXTURE_MEANS, count, check->dimension) &&
           transform_check_shape(check, MIXTURE_SCALES, count, rank + 1) &&
           transform_check_shape(check, MIXTURE_DIRECTIONS, count * rank, check->dimension) &&
           transform_check_range(check, MIXTURE_WEIGHTS, MIN_MIXTURE_WEIGHT, 1) &&
           transform_check_range(check, MIXTURE_MEANS, -MAX_MIXTURE_MEAN, MAX_MIXTURE_MEAN) &&
           transform_check_range(check, MIXTURE_SCALES, MIN_MIXTURE_SCALE, MAX_MIXTURE_SCALE) &&
           transform_check_range(check, MIXTURE_DIRECTIONS, -MAX_MIXTURE_MEAN, MAX_MIXTURE_MEAN);
}

typedef struct {
    Graph *graph;
    const Mixture *mixture;
    NodeId component; // the index of a lane's component
} ComponentSelector;

// Returns values[component], where `values` has one element per component.
static NodeId select_value(const ComponentSelector *selector, const double *values) {
    size_t count = selector->mixture->component_count, equal_count = 1;
    while (equal_count < count && values[equal_count] == values[0])
        equal_count++;
    if (equal_count == count)
        return make_constant(selector->graph, values[0]);
    return graph_make_read(selector->graph, graph_make_data(selector->graph, values, count),
                           selector->component);
}

// Returns element `index` of the array at `member_offset` in a lane's MixtureComponent.
static NodeId select_element(const ComponentSelector *selector, size_t member_offset,
                             size_t index) {
    double values[MAX_MIXTURE_COMPONENTS] = {};
    for (size_t k = 0; k < selector->mixture->component_count; k++) {
        const char *component = (const char *)&selector->mixture->components[k];
        values[k] = (*(double *const *)(component + member_offset))[index];
    }
    return select_value(selector, values);
}

// Sets the selector's component from coordinate 0, and replaces that coordinate by its position in
// the component's interval.
static void select_component(ComponentSelector *selector, TransformBuilder *builder) {
    const Mixture *mixture = selector->mixture;
    Graph *g = selector->graph;
    if (mixture->component_count == 1)
        return;
    double starts[MAX_MIXTURE_COMPONENTS] = {}, factors[MAX_MIXTURE_COMPONENTS] = {};
    for (size_t k = 0; k < mixture->component_count; k++) {
        starts[k] = k > 0 ? starts[k - 1] + mixture->components[k - 1].weight : 0;
        factors[k] = 1 / mixture->components[k].weight;
    }
    NodeId uniform = transform_builder_get_uniform(builder, 0);
    selector->component = graph_make_search(
        g, graph_make_data(g, starts + 1, mixture->component_count - 1), uniform, true);
    NodeId position = make_product(g, make_difference(g, uniform, select_value(selector, starts)),
                                   select_value(selector, factors));
    transform_builder_set_uniform(
        builder, 0, make_min_constant(g, make_max_constant(g, position, 0x1p-53), 1 - 0x1p-53));
}

// Applies reflection `index` of a lane's component to `point`. Its zero elements make no nodes.
static void reflect_point(const ComponentSelector *selector, size_t index, NodeId *point) {
    Graph *g = selector->graph;
    size_t dimension = selector->mixture->dimension;
    g_autofree NodeId *reflection = g_new(NodeId, dimension);
    NodeId projection = NAN_NODE;
    for (size_t i = index; i < dimension; i++) {
        reflection[i] = select_element(selector, offsetof(MixtureComponent, reflections),
                                       index * dimension + i);
        if (is_constant_equal(g, reflection[i], 0))
            continue;
        NodeId term = make_product(g, reflection[i], point[i]);
        projection = projection == NAN_NODE ? term : make_sum(g, projection, term);
    }
    for (size_t i = index; i < dimension; i++)
        if (!is_constant_equal(g, reflection[i], 0))
            point[i] = make_difference(g, point[i], make_product(g, reflection[i], projection));
}

// As mixture_map_point.
static void map_point(const ComponentSelector *selector, NodeId *point) {
    Graph *g = selector->graph;
    const Mixture *mixture = selector->mixture;
    for (size_t i = 0; i < mixture->dimension; i++)
        point[i] = make_product(
            g, select_element(selector, offsetof(MixtureComponent, scales), MIN(i, mixture->rank)),
            point[i]);
    for (size_t j = mixture->rank; j-- > 0 && !graph_is_exhausted(g);)
        reflect_point(selector, j, point);
    for (size_t i = 0; i < mixture->dimension; i++) {
        NodeId mean = select_element(selector, offsetof(MixtureComponent, mean), i);
        if (!is_constant_equal(g, mean, 0))
            point[i] = make_sum(g, mean, point[i]);
    }
}

// Returns the term of `component` in the sampled density over the standard normal density. `norm`
// is the squared norm of `point`.
static NodeId make_density_ratio(Graph *g, const Mixture *mixture,
                                 const MixtureComponent *component, const NodeId *point,
                                 NodeId norm) {
    size_t dimension = mixture->dimension, rank = mixture->rank;
    const double *scales = component->scales;
    g_autofree NodeId *offset = g_new(NodeId, dimension);
    for (size_t i = 0; i < dimension; i++)
        offset[i] =
            component->mean[i] == 0 ? point[i] : make_shifted(g, -component->mean[i], point[i]);
    // An isotropic component needs no projection, even if its directions span all coordinates.
    double other_scale = scales[MIN(rank, dimension - 1)];
    for (size_t j = 0; j < rank && rank == dimension; j++)
        other_scale = scales[j] == other_scale ? other_scale : INFINITY;
    double other_precision = 1 / (other_scale * other_scale);
    NodeId excess = norm;
    if (other_precision > 0)
        excess = make_difference(
            g, excess,
            make_scaled(g, other_precision, graph_make_dot(g, offset, offset, dimension)));
    for (size_t j = 0; j < rank; j++) {
        if (scales[j] == other_scale)
            continue;
        NodeId projection =
            graph_make_weighted_sum(g, component->directions + j * dimension, offset, dimension);
        double precision = 1 / (scales[j] * scales[j]) - other_precision;
        excess = make_difference(g, excess, make_scaled(g, precision, make_square(g, projection)));
    }
    return make_exp(g, make_shifted(g, mixture_get_log_factor(mixture, component),
                                    make_scaled(g, 0.5, excess)));
}

static void apply_mixture(const TransformStep *step, TransformBuilder *builder) {
    g_autoptr(Arena) scratch = arena_new();
    Graph *g = transform_builder_get_graph(builder);
    Mixture mixture = mixture_from_step(step, scratch);
    ComponentSelector selector = {g, &mixture, NAN_NODE};
    select_component(&selector, builder);
    NodeId *point = ARENA_NEW(scratch, NodeId, mixture.dimension);
    for (size_t i = 0; i < mixture.dimension; i++)
        point[i] = transform_builder_get_score(builder, i);
    map_point(&selector, point);
    for (size_t i = 0; i < mixture.dimension; i++)
        transform_builder_set_score(builder, i, point[i]);

    NodeId norm = graph_make_dot(g, point, point, mixture.dimension);
    NodeId ratio = make_density_ratio(g, &mixture, &mixture.components[0], point, norm);
    for (size_t k = 1; k < mixture.component_count; k++)
        ratio = make_sum(g, ratio,
                         make_density_ratio(g, &mixture, &mixture.components[k], point, norm));
    transform_builder_multiply_weight(builder, make_reciprocal(g, ratio));
}

const TransformKind mixture_transform = {
    .name = "mixture",
    .parameters = {[MIXTURE_WEIGHTS] = {"weights", 1, false},
                   [MIXTURE_MEANS] = {"means", 2, false},
                   [MIXTURE_SCALES] = {"scales", 2, false},
                   [MIXTURE_DIRECTIONS] = {"directions", 2, true}},
    .is_weighted = true,
    .samples_regions = true,
    .check = check_mixture,
    .apply = apply_mixture,
};
