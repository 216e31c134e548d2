// The replies that describe a plan: its validation, and the points of its units.
#include "base/deadline.h"
#include "base/text.h"
#include "json/documents.h"
#include "json/writer.h"

// A page of points ends early rather than exceed any of these.
enum { MAX_PAGE_COORDINATES = 1 << 18, MAX_PAGE_INPUT_BYTES = 8 << 20, MAX_PAGE_SECONDS = 2 };

static bool check_point(const Array *at, size_t dimension, Error *error) {
    if (shape_size(at->shape) != dimension)
        return fail_field(error, ERROR_INVALID_VALUE, "at",
                          "`at` has length %zu, but the model's dimension is %zu. Give one number "
                          "between 0 and 1 for each coordinate.",
                          shape_size(at->shape), dimension);
    for (size_t i = 0; i < dimension; i++) {
        if (at->values[i] >= 0 && at->values[i] <= 1)
            continue;
        g_autofree char *field = g_strdup_printf("at[%zu]", i);
        return fail_field(error, ERROR_INVALID_VALUE, field,
                          "`%s` is %s, but a point of the unit cube lies between 0 and 1.", field,
                          text_number(at->values[i]).text);
    }
    return true;
}

static void write_variables(GString *out, const Model *model, const Array *at) {
    g_autoptr(Arena) arena = arena_new();
    size_t dimension = shape_size(at->shape);
    double *point = ARENA_NEW(arena, double, dimension);
    // As with `draws`, 0 and 1 are moved into the open interval, so that no quantile is infinite.
    for (size_t i = 0; i < dimension; i++)
        point[i] = at->values[i] == 0 ? 0x1p-53 : MIN(at->values[i], 1 - 0x1p-53);
    NamedArray *variables;
    size_t count = model_evaluate_variables(model, point, arena, &variables);
    if (json_write_point_values(out, "variables", variables, count))
        json_write_bool(out, "truncated", true);
}

static void write_names(GString *out, const Spec *protocol, const ModelInfo *model) {
    json_begin_array(out, "inputs");
    for (size_t i = 0; i < model->input_count; i++)
        json_write_string(out, nullptr, model->inputs[i].name);
    json_end_array(out);
    json_begin_array(out, "outputs");
    for (size_t i = 0; i < model->output_count; i++)
        json_write_string(out, nullptr, model->outputs[i]);
    for (size_t i = 0; i < protocol->derived_count; i++)
        json_write_string(out, nullptr, protocol->derived[i].name);
    json_end_array(out);
}

bool validation_to_json(GString *out, const Plan *plan, const Array *at, Error *error) {
    const PlanInfo *info = plan_get_info(plan);
    const ModelInfo *model = model_get_info(info->model);
    bool has_point = at && at->values && (shape_size(at->shape) > 0 || model->dimension == 0);
    if (has_point && !check_point(at, model->dimension, error))
        return false;
    json_begin_object(out, nullptr);
    json_write_integer(out, "dimension", model->dimension);
    json_write_integer(out, "evaluations", info->evaluations);
    if (!info->is_tuning) {
        json_write_string(out, "unit", unit_kind_names[info->unit]);
        json_write_integer(out, "units", info->units);
    }
    write_names(out, info->protocol, model);
    json_begin_object(out, "cost");
    json_write_number(out, "core_seconds", info->core_seconds);
    json_write_integer(out, "unit_bytes", info->unit_bytes);
    json_end_object(out);
    json_write_string(out, "problem_hash", model->problem_hash);
    if (has_point)
        write_variables(out, info->model, at);
    json_end_object(out);
    return true;
}

// Returns how many of the `count` points fit in the page, which is at least one if there are any.
// Sets `*is_truncated` if some input is not shown in full.
static size_t write_inputs(GString *out, const Model *model, const double *points, size_t count,
                           bool *is_truncated) {
    size_t dimension = model_get_info(model)->dimension, start_length = out->len, written_count = 0;
    Deadline deadline = deadline_from_timeout(MAX_PAGE_SECONDS);
    json_begin_array(out, "inputs");
    while (written_count < count) {
        g_autoptr(Arena) arena = arena_new();
        NamedArray *inputs = nullptr;
        const double *point = points + written_count++ * dimension;
        size_t input_count = dimension <= MAX_REPORTED_DIMENSION
                                 ? model_evaluate_inputs(model, point, arena, &inputs)
                                 : 0;
        *is_truncated |= json_write_point_values(out, nullptr, inputs, input_count);
        if (out->len - start_length > MAX_PAGE_INPUT_BYTES || deadline_has_passed(deadline))
            break;
    }
    json_end_array(out);
    return written_count;
}

void points_to_json(GString *out, const Plan *plan, uint64_t unit, uint64_t offset,
                    uint64_t limit) {
    UnitPoints unit_points = plan_describe_unit(plan, unit);
    const Model *model = unit_points.model;
    size_t dimension = model_get_info(model)->dimension;
    uint64_t point_count = unit_points.point_count;
    uint64_t max_count = MAX_PAGE_COORDINATES / (dimension + 1) + 1;
    size_t count = offset < point_count ? MIN(point_count - offset, MIN(limit, max_count)) : 0;
    g_autofree double *points = g_new(double, (count * dimension) + 1);
    if (count > 0)
        plan_write_points(plan, unit, offset, count, points);

    json_begin_object(out, nullptr);
    bool is_truncated = dimension > MAX_REPORTED_DIMENSION;
    size_t shown_dimension = is_truncated ? TRUNCATED_ARRAY_LENGTH : dimension;
    count = write_inputs(out, model, points, count, &is_truncated);
    json_begin_array(out, "points");
    for (size_t i = 0; i < count; i++)
        json_write_numbers(out, nullptr, points + i * dimension, shown_dimension);
    json_end_array(out);
    if (is_truncated)
        json_write_bool(out, "truncated", true);
    if (offset + count < point_count)
        json_write_integer(out, "next", offset + count);
    else
        json_write_raw(out, "next", nullptr);
    json_end_object(out);
}
