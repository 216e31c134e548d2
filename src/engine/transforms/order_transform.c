// The `order` step: a permutation of coordinates. The first coordinates of a net are its most
// uniform, so the most important inputs should read them.
#include "engine/transforms/steps.h"

#include "engine/transforms/transform_builder.h"
#include "ir/scalar.h"

static bool check_order(const TransformCheck *check) {
    return transform_check_coordinates(check, ORDER_COORDINATES);
}

// The listed coordinates receive their own current values, in increasing order of index.
static void apply_order(const TransformStep *step, TransformBuilder *builder) {
    const double *coordinates = step->parameters[ORDER_COORDINATES].values;
    size_t count = transform_step_count_values(step, ORDER_COORDINATES);
    g_autofree uint32_t *ascending = g_new(uint32_t, count);
    find_sorting_permutation(coordinates, count, ascending);
    g_autoptr(TransformBuilder) original = transform_builder_copy(builder);
    for (size_t i = 0; i < count; i++)
        transform_builder_set_coordinate(builder, (size_t)coordinates[i], original,
                                         (size_t)coordinates[ascending[i]]);
}

const TransformKind order_transform = {
    .name = "order",
    .parameters = {[ORDER_COORDINATES] = {"coordinates", .rank = 1}},
    .check = check_order,
    .apply = apply_order,
};
