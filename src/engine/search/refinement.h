// Repeats, with many more chains, the runs of subset simulation whose findings could change an
// interval. Private to the search.
#pragma once

#include "engine/search/search_state.h"

// Analyzes every tail of `search`, whose first runs are complete, and refines runs with at most
// `max_evaluations`. Afterwards its `runs` and `tails` are final.
void search_refine_tails(Search *search, uint64_t max_evaluations);
