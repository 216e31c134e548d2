// Finds the jumps that nets can omit from their variance. A net has one point in each stratum of
// each coordinate, so if a jump perpendicular to a coordinate lies just inside a stratum, all the
// nets may put that stratum's point on the same side of it. Private to the search.
#pragma once

#include "engine/search/sample.h"

// Sets `jump_size` and `jump_error` in the `findings` of each series of `sample`, for a run of
// `net_count` nets of `net_size` points. It evaluates nothing if the nets vary too much to hide a
// jump. Returns false if the budget did not suffice.
bool jump_search_run(SearchSample *sample, double net_size, double net_count,
                     SeriesFinding *findings);
