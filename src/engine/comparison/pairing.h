// The uncertainty of the difference of two runs that share a random stream, from their units.
// Private to the comparison.
#pragma once

#include "engine/comparison/comparison.h"
#include "stats/uncertainty.h"

// The outputs that two runs have in common.
typedef struct {
    const char **names;            // in the first run
    const Estimate **estimates[2]; // in each run
    size_t count;
} MatchedOutputs;

// Returns whether some estimating stages of the two plans draw from the same stream.
bool pairing_applies(const Plan *first, const Plan *second);

// Writes the uncertainty of each of the `outputs` of runs[0] minus runs[1] to `uncertainties`.
bool pairing_compute(const ComparedRun runs[2], const MatchedOutputs *outputs,
                     Uncertainty *uncertainties, Error *error);
