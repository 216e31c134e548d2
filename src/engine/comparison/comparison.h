// The difference between the outputs of two finished runs, with its standard error and interval.
//
// Runs that draw from the same random stream are dependent, so they are paired by unit; this is
// also what makes the difference precise. Any others are independent. docs/comparison.md states the
// method.
#pragma once

#include "engine/plan.h"

// One side of a comparison.
typedef struct {
    const Estimate *outputs; // of its result
    size_t output_count;
    double confidence; // of their intervals

    // The remaining members may be null if the runs are known to share no stream.
    const Plan *plan;
    // Writes the value of `unit`, one number for each reported output, to `value`, which has space
    // for three times as many. Units are read in increasing order within each stage.
    bool (*read_unit)(void *context, uint64_t unit, double *value, Error *error);
    void *context;
} ComparedRun;

typedef struct {
    const char *name;
    double estimate, mcse;
    Interval interval;
    const char *note; // why the interval is withheld; otherwise null
} OutputDifference;

typedef struct {
    bool is_paired;
    double confidence; // that of the first run
    const OutputDifference *outputs;
    size_t output_count;
} Comparison;

// Sets `comparison` to runs[0] minus runs[1], for each output that both have by name, or for their
// only outputs. Fails with ERROR_CONFLICT if there is none. The result refers to `arena` and to the
// runs' outputs.
bool comparison_compute(const ComparedRun runs[2], Arena *arena, Comparison *comparison,
                        Error *error);

// Returns a bound on the memory that comparison_compute takes on behalf of the run of `plan`.
size_t comparison_get_max_bytes(const Plan *plan);
