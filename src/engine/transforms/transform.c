// Copies transforms, and checks their parameters.
#include "engine/transforms/transform.h"

#include "base/text.h"

Transform transform_copy(const Transform *transform, Arena *arena) {
    if (transform->step_count == 0)
        return (Transform){};
    TransformStep *steps =
        arena_copy(arena, transform->steps, transform->step_count, sizeof *steps);
    for (TransformStep *step = steps; step < steps + transform->step_count; step++)
        for (size_t i = 0; i < MAX_TRANSFORM_PARAMETERS; i++)
            if (step->parameters[i].values)
                step->parameters[i].values =
                    arena_copy(arena, step->parameters[i].values,
                               transform_step_count_values(step, i), sizeof(double));
    Transform copy = {steps, transform->step_count, .center_count = transform->center_count};
    if (copy.center_count > 0)
        copy.centers = arena_copy(arena, transform->centers, copy.center_count, sizeof(double));
    return copy;
}

bool transform_is_weighted(const Transform *transform) {
    for (size_t i = 0; i < transform->step_count; i++)
        if (transform->steps[i].kind->is_weighted)
            return true;
    return false;
}

bool transform_reject_parameter(const TransformCheck *check, size_t index, const char *format,
                                ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *predicate = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strdup_printf("transform.steps[%zu].%s", check->step_index,
                                            check->step->kind->parameters[index].name);
    return fail_field(check->error, ERROR_INVALID_VALUE, path, "`%s` %s", path, predicate);
}

bool transform_check_coordinates(const TransformCheck *check, size_t index) {
    const double *coordinates = check->step->parameters[index].values;
    g_autofree bool *is_listed = g_new0(bool, check->dimension);
    for (size_t i = 0; i < transform_step_count_values(check->step, index); i++) {
        double coordinate = coordinates[i];
        if (coordinate < 0 || coordinate >= (double)check->dimension ||
            coordinate != floor(coordinate))
            return transform_reject_parameter(
                check, index, "has %s, but the model's coordinates are the integers 0 to %zu.",
                text_number(coordinate).text, check->dimension - 1);
        if (is_listed[(size_t)coordinate])
            return transform_reject_parameter(check, index, "has coordinate %zu twice.",
                                              (size_t)coordinate);
        is_listed[(size_t)coordinate] = true;
    }
    return true;
}

bool transform_check_shape(const TransformCheck *check, size_t index, size_t row_count,
                           size_t column_count) {
    Array array = check->step->parameters[index];
    if (!array.values)
        return true;
    if (array.shape.rank < 2)
        return shape_size(array.shape) == column_count ||
               transform_reject_parameter(check, index, "has %zu values, but must have %zu.",
                                          shape_size(array.shape), column_count);
    return (array.shape.lengths[0] == row_count && array.shape.lengths[1] == column_count) ||
           transform_reject_parameter(
               check, index, "has %zu rows of %zu values, but must have %zu rows of %zu.",
               array.shape.lengths[0], array.shape.lengths[1], row_count, column_count);
}

bool transform_check_range(const TransformCheck *check, size_t index, double low, double high) {
    const double *values = check->step->parameters[index].values;
    for (size_t i = 0; i < transform_step_count_values(check->step, index); i++)
        if (!(values[i] >= low && values[i] <= high))
            return transform_reject_parameter(
                check, index, "has %s, but its values must be from %s to %s.",
                text_number(values[i]).text, text_number(low).text, text_number(high).text);
    return true;
}

// A fitted step does not pass through the JSON reader, so this repeats its checks of the values.
static bool check_step(const TransformCheck *check) {
    const TransformKind *kind = check->step->kind;
    for (size_t i = 0; i < transform_kind_count_parameters(kind); i++) {
        size_t count = transform_step_count_values(check->step, i);
        if (count == 0 && !kind->parameters[i].is_optional)
            return transform_reject_parameter(check, i, "is missing.");
        if (!all_finite(check->step->parameters[i].values, count))
            return transform_reject_parameter(check, i, "must be finite.");
    }
    return kind->check(check);
}

bool transform_check(const Transform *transform, size_t dimension, size_t output_count,
                     Error *error) {
    if (dimension == 0)
        return fail_field(error, ERROR_INAPPLICABLE_FIELD, "transform",
                          "The model has no random input to transform. Omit `transform`.");
    if (dimension > MAX_TRANSFORM_DIMENSION)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "transform",
                          "The model has %zu coordinates, and the limit with `transform` is %d.",
                          dimension, MAX_TRANSFORM_DIMENSION);
    if (transform->step_count > MAX_TRANSFORM_STEPS)
        return fail_field(error, ERROR_LIMIT_EXCEEDED, "transform.steps",
                          "`transform.steps` has %zu steps, and the limit is %d.",
                          transform->step_count, MAX_TRANSFORM_STEPS);
    if (transform->center_count > 0 && (transform->center_count != output_count ||
                                        !all_finite(transform->centers, transform->center_count)))
        return fail_field(error, ERROR_INVALID_VALUE, "transform.centers",
                          "`transform.centers` has %zu values, but must have %zu: one finite "
                          "number per output.",
                          transform->center_count, output_count);
    for (size_t i = 0; i < transform->step_count; i++)
        if (!check_step(&(TransformCheck){&transform->steps[i], i, dimension, output_count, error}))
            return false;
    return true;
}
