// The `shift` step: each listed normal score x becomes z = mean + scale * x, with the weight
// scale * exp((x^2 - z^2) / 2). A scale above 1 makes the weighted integrand vanish at the faces of
// the cube, where an unbounded input would make it singular.
#include "distributions/formulas.h"
#include "engine/transforms/steps.h"
#include "engine/transforms/transform_builder.h"

// Below a scale of sqrt(1/2), the weight has no variance.
constexpr double MIN_SCALE = 0.75;
constexpr double MAX_SCALE = 10;
constexpr double MAX_MEAN = 40;

static bool check_shift(const TransformCheck *check) {
    size_t count = transform_step_count_values(check->step, SHIFT_COORDINATES);
    return transform_check_coordinates(check, SHIFT_COORDINATES) &&
           transform_check_shape(check, SHIFT_MEANS, 1, count) &&
           transform_check_shape(check, SHIFT_SCALES, 1, count) &&
           transform_check_range(check, SHIFT_MEANS, -MAX_MEAN, MAX_MEAN) &&
           transform_check_range(check, SHIFT_SCALES, MIN_SCALE, MAX_SCALE);
}

static void apply_shift(const TransformStep *step, TransformBuilder *builder) {
    Graph *graph = transform_builder_get_graph(builder);
    const Array *parameters = step->parameters;
    NodeId exponent = make_constant(graph, 0);
    for (size_t i = 0; i < transform_step_count_values(step, SHIFT_COORDINATES); i++) {
        size_t coordinate = (size_t)parameters[SHIFT_COORDINATES].values[i];
        double mean = parameters[SHIFT_MEANS].values ? parameters[SHIFT_MEANS].values[i] : 0;
        double scale = parameters[SHIFT_SCALES].values ? parameters[SHIFT_SCALES].values[i] : 1;
        NodeId score = transform_builder_get_score(builder, coordinate);
        transform_builder_set_score(builder, coordinate,
                                    make_shifted(graph, mean, make_scaled(graph, scale, score)));
        NodeId slope =
            make_shifted(graph, -mean * scale, make_scaled(graph, (1 - scale * scale) / 2, score));
        NodeId offset =
            make_shifted(graph, -mean * mean / 2, make_log(graph, make_constant(graph, scale)));
        exponent = make_sum(graph, exponent, make_affine(graph, offset, slope, score));
    }
    transform_builder_multiply_weight(builder, make_exp(graph, exponent));
}

const TransformKind shift_transform = {
    .name = "shift",
    .parameters = {[SHIFT_COORDINATES] = {"coordinates", .rank = 1},
                   [SHIFT_MEANS] = {"means", 1, .is_optional = true},
                   [SHIFT_SCALES] = {"scales", 1, .is_optional = true}},
    .is_weighted = true,
    .check = check_shift,
    .apply = apply_shift,
};
