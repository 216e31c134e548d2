// The region search of a complete stage, as the statistics call it. Private to the engine.
#pragma once

#include "engine/search/search.h"
#include "engine/stage.h"

typedef struct {
    RegionSearch interface; // its context is this object, which therefore must not move
    const Stage *stage;
    SearchOptions options;
    Search *search; // null until the statistics ask for it
    Arena *arena;
} StageSearch;

// Prepares the search of `stage`, which `spec` planned. `stop` may be null.
void stage_search_init(StageSearch *search, const Stage *stage, const Spec *spec,
                       const atomic_bool *stop);

// Frees what `search` holds.
void stage_search_clear(StageSearch *search);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StageSearch, stage_search_clear)

// Returns the interface for estimator_compute_searched_result; null if a search is impossible.
const RegionSearch *stage_search_get_interface(const StageSearch *search);

// Returns the report for the result, after the statistics have been computed.
SearchReport stage_search_get_report(const StageSearch *search);

// Returns an upper bound on the memory of the search of `stage`.
size_t stage_search_get_max_bytes(const Stage *stage);

// Returns the report for the sum of two stages' results.
SearchReport search_report_merge(SearchReport a, SearchReport b);
