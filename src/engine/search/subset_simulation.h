// Subset simulation (Au and Beck, 2001): samples ever smaller sets {distance from a goal <= t},
// each with about an eighth of the probability of the last, by Markov chains that start from the
// nearest points so far. It needs no derivative, and its cost per level does not depend on the
// dimension or on the shape of the region. Private to the search.
#pragma once

#include "engine/search/goal.h"

enum { CHAIN_LENGTH = 8, MAX_SUBSET_LEVELS = 24 };

// A point that stands for the probability `weight`.
typedef struct {
    PointIndex point;
    double weight;
} WeightedPoint;

typedef struct {
    double threshold, probability; // of the set; level 0 is the whole space
    double log_variance;           // the approximate variance of the logarithm of `probability`
    size_t first_point;            // in SubsetRun.points
} SubsetLevel;

typedef struct {
    const Goal *goal;
    size_t chain_count; // a level has CHAIN_LENGTH points per chain
    // It ends with the first level below either limit, or where the distance stalls. Probabilities
    // from few chains err low, so that limit applies to a branch only once it is taken.
    double min_probability, min_distance;

    SubsetLevel levels[MAX_SUBSET_LEVELS];
    size_t level_count;
    // Of WeightedPoint: each level's points that are outside the next level, in order. Together
    // they are a weighted sample of the whole space. The caller frees the array.
    GArray *points;
    bool is_interrupted; // by the budget
} SubsetRun;

// Carries out `count` `runs`, whose first four members are set, with their points evaluated in
// common batches. Adds the points to `sample`.
void subset_simulation_run(SearchSample *sample, SubsetRun *runs, size_t count);

// Returns the number of levels, after level 0, that a run needs to fall below `probability`.
size_t subset_simulation_count_levels(double probability);

// Returns the index in `run->points` after the last point of `level`.
static inline size_t subset_run_get_level_end(const SubsetRun *run, size_t level) {
    return level + 1 < run->level_count ? run->levels[level + 1].first_point : run->points->len;
}
