// Ranks a region's coordinates by how unusual they are, and names the input that each one moves.
#include "engine/search/location.h"

#include <math.h>
#include <string.h>

#include "engine/outcome.h"
#include "engine/search/sample.h"
#include "engine/transforms/transformed_graph.h"

enum { MAX_NAMED_INPUTS = 4 };

// A coordinate after the first is named only above this divergence from a standard normal.
constexpr double MIN_DIVERGENCE = 1.3;

// Returns the model's inputs at the integrand's `scores`, owned by `arena`, and writes their count.
static const NamedArray *evaluate_inputs(const StageModel *model, const double *scores,
                                         size_t *count, Arena *arena) {
    double *point = ARENA_NEW(arena, double, model->info->dimension);
    for (size_t j = 0; j < model->info->dimension; j++)
        point[j] = score_to_probability(scores[j]);
    if (model->transform)
        transform_map_points(model->transform, model->info, point, 1);
    NamedArray *inputs;
    *count = model_evaluate_inputs(model->model, point, arena, &inputs);
    return inputs;
}

// Returns "name = value" for the element of `inputs` that differs most from `moved`, preferably in
// the input `preferred`; null if none differs. `thinness` is the region's sd in that coordinate.
static const char *describe_change(const NamedArray *inputs, const NamedArray *moved, size_t count,
                                   const char *preferred, double thinness, Arena *arena) {
    const char *text = nullptr;
    for (size_t k = 0; k < count; k++) {
        const Array *array = &inputs[k].array;
        size_t largest = 0;
        double change = 0;
        for (size_t i = 0; i < shape_size(array->shape); i++) {
            double difference = fabs(array->values[i] - moved[k].array.values[i]);
            largest = difference > change ? i : largest;
            change = fmax(change, difference);
        }
        if (change > 0 && (!text || g_str_equal(inputs[k].name, preferred)))
            text = arena_printf(
                arena, "%s = %.*g",
                shape_format_element_name(array->shape, inputs[k].name, largest, arena),
                thinness < 0.01 ? 6 : 3, array->values[largest]);
    }
    return text;
}

const char *location_describe_region(const StageModel *model, const SearchRegion *region,
                                     Arena *arena) {
    size_t dimension = model->info->dimension, heaviest = 0, input_count;
    if (dimension > MAX_REPORTED_DIMENSION)
        return "at rare inputs";
    g_autoptr(Arena) scratch = arena_new();
    for (size_t i = 0; i < region->point_count; i++)
        heaviest = region->weights[i] > region->weights[heaviest] ? i : heaviest;
    double *scores =
        arena_copy(scratch, region->points + heaviest * dimension, dimension, sizeof *scores);
    const NamedArray *inputs = evaluate_inputs(model, scores, &input_count, scratch);

    // The Kullback-Leibler divergence of a normal fit, plus a term that picks out this point's
    // mode.
    double *divergences = ARENA_NEW(scratch, double, dimension);
    for (size_t j = 0; j < dimension; j++) {
        double sd = fmax(region->sds[j], 1e-3), center = region->center[j];
        divergences[j] = (center * center + sd * sd - 1) / 2 - log(sd) + scores[j] * scores[j] / 5;
    }
    GString *text = arena_new_string(arena);
    for (size_t rank = 0; rank < MIN(dimension, MAX_NAMED_INPUTS); rank++) {
        size_t j = 0;
        for (size_t k = 1; k < dimension; k++)
            j = divergences[k] > divergences[j] ? k : j;
        if (text->len > 0 && divergences[j] < MIN_DIVERGENCE)
            break;
        divergences[j] = -INFINITY;
        double score = scores[j];
        scores[j] = fabs(score) > 1 ? 0 : score + 1;
        const NamedArray *moved = evaluate_inputs(model, scores, &input_count, scratch);
        scores[j] = score;
        const char *name =
            model->info->inputs[coordinate_layout_find_input(model->info->layout, (uint32_t)j)]
                .name;
        const char *change =
            describe_change(inputs, moved, input_count, name, region->sds[j], scratch);
        if (change && !strstr(text->str, change))
            g_string_append_printf(text, "%s%s", text->len ? ", " : "near ", change);
    }
    return text->len ? text->str : "at rare inputs";
}
