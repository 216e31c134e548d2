// Asks the region search about every series of a run, and takes what it found into intervals.
#pragma once

#include "stats/intervals/diagnostics.h"
#include "stats/intervals/means.h"

// Sets the `finding` of the raw and final series of `means`, and returns those of the derived
// outputs, which `arena` owns. `search` may be null, and then nothing is searched.
const SeriesFinding *findings_search(const RegionSearch *search, const Accumulator *accumulator,
                                     OutputMean *means, Arena *arena);

// Widens the Sobol' intervals of `estimate`, whose series is `raw`, for what the search finds in
// the linearization of each index.
void findings_widen_indices(const SeriesStatistics *raw, Estimate *estimate,
                            DiagnosticList *diagnostics);
