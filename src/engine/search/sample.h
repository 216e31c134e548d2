// The points that a search has evaluated, and its random stream. Private to the search.
//
// A point is a row of normal scores. Its row of *columns* holds the value of each series, and then
// each margin. The first `base_count` points are independent standard normals.
#pragma once

#include <stdatomic.h>

#include "engine/search/score_function.h"
#include "stats/region_search.h"

typedef uint32_t PointIndex;

typedef struct {
    const ScoreFunctionInfo *info;
    ScoreEvaluator *evaluator;
    const SeriesQuery *series; // their terms index the function's outputs
    size_t series_count;
    double failure_value; // replaces an output that is not finite; may be NaN
    const atomic_bool *stop;

    size_t dimension, width; // of a point, and of its columns
    GArray *points, *columns;
    size_t base_count;
    uint64_t evaluation_count, max_evaluations;

    uint64_t random_state;
    double *noise; // standard normals, of which a proposal reads `dimension` from a random offset
    GArray *scratch;
} SearchSample;

// Completes `sample`, of which `series`, `series_count`, `failure_value`, `stop` and
// `max_evaluations` are set, and evaluates `base_count` points. `function` must outlive it.
void search_sample_init(SearchSample *sample, const ScoreFunction *function, uint64_t seed,
                        size_t base_count);

// Frees what `sample` holds. It may be all zero.
void search_sample_clear(SearchSample *sample);

// Writes the columns of `count` `points` to `columns`. A value that is not finite becomes NaN.
void search_sample_evaluate(SearchSample *sample, const double *points, size_t count,
                            double *columns);

// Stores `point` with its `columns`, and returns its index. It invalidates pointers to others.
PointIndex search_sample_append(SearchSample *sample, const double *point, const double *columns);

// Returns how many more points the budget allows; 0 if the search is cancelled.
uint64_t search_sample_count_remaining(const SearchSample *sample);

// Returns 64 random bits: the SplitMix64 generator of Steele, Lea and Flood.
static inline uint64_t search_sample_draw_bits(SearchSample *sample) {
    uint64_t x = sample->random_state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

// Returns a uniform integer below `count`, which is at most 2^32.
static inline size_t search_sample_draw_index(SearchSample *sample, size_t count) {
    return (search_sample_draw_bits(sample) >> 32) * count >> 32;
}

// Returns a uniform number in (0, 1).
static inline double search_sample_draw_uniform(SearchSample *sample) {
    return (double)(int64_t)(search_sample_draw_bits(sample) >> 11 | 1) * 0x1p-53;
}

enum { NOISE_OFFSET_COUNT = 1024 };

// Returns `dimension` + 1 standard normals, from a fixed pool that `sample` owns.
static inline const double *search_sample_draw_noise(SearchSample *sample) {
    return sample->noise + search_sample_draw_index(sample, NOISE_OFFSET_COUNT);
}

static inline const double *search_sample_get_point(const SearchSample *sample, PointIndex index) {
    return (const double *)sample->points->data + index * sample->dimension;
}

static inline const double *search_sample_get_columns(const SearchSample *sample,
                                                      PointIndex index) {
    return (const double *)sample->columns->data + index * sample->width;
}

// Returns the coordinate of the unit cube at `score`, as the model sees it.
double score_to_probability(double score);

// Returns the normal score of `probability`.
double probability_to_score(double probability);
