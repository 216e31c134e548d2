// Runs one job with many seeds through the engine, and scores its intervals.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    QUANTITY_MEAN,
    QUANTITY_QUANTILE,
    QUANTITY_FIRST_INDEX,
    QUANTITY_TOTAL_INDEX
} Quantity;

typedef struct {
    const char *model;
    const char *method;        // this and `extra_members` are members of a JSON spec
    const char *extra_members; // may be null
    double true_value;
    Quantity quantity;
    size_t input;  // of a Sobol' index; the output is always the last one
    double target; // a half-width, or 0
} CoverageExperiment;

// Fractions of the runs, except for `bias`.
typedef struct {
    double covered;
    double withheld;
    double flagged;    // with any diagnostic
    double target_met; // with an interval no wider than the target
    double bias;       // the mean error, divided by the sd of one run's error
} CoverageScore;

// Runs `experiment` with `seed_count` consecutive seeds from `first_seed`.
CoverageScore run_experiment(const CoverageExperiment *experiment, uint64_t first_seed,
                             int seed_count);
