// Evaluates and stores the points of a search. All arithmetic is that of the kernels or of IEEE
// 754, because a Markov chain amplifies any difference in rounding between machines.
#include "engine/search/sample.h"

#include <math.h>
#include <string.h>

#include "ir/scalar.h"
#include "kernels/kernels.h"

// Separates the search's stream from every stream of the run.
constexpr uint64_t SEARCH_STREAM = 0x5ea2c4;

static void draw_normals(SearchSample *sample, double *normals, size_t count) {
    alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        for (size_t i = 0; i < BLOCK_POINTS; i++)
            block[i] = search_sample_draw_uniform(sample);
        kernels_get_active()->math->normal_quantiles((double *[]){block}, 1, BLOCK_POINTS, 0);
        memcpy(normals + first, block, MIN(count - first, BLOCK_POINTS) * sizeof *block);
    }
}

// The pool is standardized, since an error in its variance would bias every small probability.
static void fill_noise(SearchSample *sample) {
    size_t count = NOISE_OFFSET_COUNT + sample->dimension;
    double *noise = sample->noise = g_new(double, count), sum = 0, squares = 0;
    draw_normals(sample, noise, count);
    for (size_t i = 0; i < count; i++) {
        sum += noise[i];
        squares += noise[i] * noise[i];
    }
    double mean = sum / (double)count, scale = 1 / sqrt(squares / (double)count - mean * mean);
    for (size_t i = 0; i < count; i++)
        noise[i] = (noise[i] - mean) * scale;
}

static GArray *new_doubles(size_t count) {
    return g_array_set_size(g_array_new(false, false, sizeof(double)), (guint)count);
}

void search_sample_init(SearchSample *sample, const ScoreFunction *function, uint64_t seed,
                        size_t base_count) {
    sample->info = score_function_get_info(function);
    sample->evaluator = score_evaluator_new(function);
    sample->dimension = sample->info->dimension;
    sample->width = sample->series_count + sample->info->margin_count;
    sample->base_count = base_count;
    sample->points = new_doubles(base_count * sample->dimension);
    sample->columns = new_doubles(base_count * sample->width);
    sample->scratch = new_doubles(0);
    sample->random_state = seed;
    sample->random_state = search_sample_draw_bits(sample) ^ SEARCH_STREAM;
    fill_noise(sample);
    draw_normals(sample, (double *)sample->points->data, sample->points->len);
    search_sample_evaluate(sample, search_sample_get_point(sample, 0), base_count,
                           (double *)sample->columns->data);
}

void search_sample_clear(SearchSample *sample) {
    g_clear_pointer(&sample->evaluator, score_evaluator_free);
    g_clear_pointer(&sample->points, g_array_unref);
    g_clear_pointer(&sample->columns, g_array_unref);
    g_clear_pointer(&sample->scratch, g_array_unref);
    g_clear_pointer(&sample->noise, g_free);
}

static void convert_values(const SearchSample *sample, const double *values, double *columns) {
    for (size_t k = 0; k < sample->series_count; k++) {
        const SeriesQuery *series = &sample->series[k];
        double sum = 0;
        for (const SeriesTerm *term = series->terms; term < series->terms + series->term_count;
             term++) {
            double value = values[term->output];
            sum += term->weight * (isfinite(value) ? value : sample->failure_value);
        }
        columns[k] = isfinite(sum) ? sum : NAN;
    }
    const double *margins = values + sample->info->output_count;
    for (size_t j = 0; j < sample->info->margin_count; j++)
        columns[sample->series_count + j] = margins[j];
}

void search_sample_evaluate(SearchSample *sample, const double *points, size_t count,
                            double *columns) {
    size_t value_count = sample->info->value_count;
    if (sample->scratch->len < MIN(count, BLOCK_POINTS) * value_count)
        g_array_set_size(sample->scratch, (guint)(MIN(count, BLOCK_POINTS) * value_count));
    double *values = (double *)sample->scratch->data;
    for (size_t first = 0; first < count; first += BLOCK_POINTS) {
        size_t block_count = MIN(count - first, BLOCK_POINTS);
        score_evaluator_evaluate(sample->evaluator, points + first * sample->dimension, block_count,
                                 values);
        for (size_t i = 0; i < block_count; i++)
            convert_values(sample, values + i * value_count, columns + (first + i) * sample->width);
    }
    sample->evaluation_count += count;
}

PointIndex search_sample_append(SearchSample *sample, const double *point, const double *columns) {
    PointIndex index = (PointIndex)(sample->columns->len / sample->width);
    g_array_append_vals(sample->points, point, (guint)sample->dimension);
    g_array_append_vals(sample->columns, columns, (guint)sample->width);
    return index;
}

uint64_t search_sample_count_remaining(const SearchSample *sample) {
    if (sample->stop && atomic_load_explicit(sample->stop, memory_order_relaxed))
        return 0;
    return sample->max_evaluations - MIN(sample->evaluation_count, sample->max_evaluations);
}

double score_to_probability(double score) {
    double probability = operation_evaluate(OP_NORMAL_CDF, (double[MAX_OPERANDS]){score});
    return CLAMP(probability, 0x1p-53, 1 - 0x1p-53);
}

double probability_to_score(double probability) {
    return operation_evaluate(OP_NORMAL_QUANTILE, (double[MAX_OPERANDS]){probability});
}
