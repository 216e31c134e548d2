// The definition of Search. Private to the search.
#pragma once

#include "engine/search/search.h"
#include "engine/search/weighted_rows.h"

constexpr size_t NO_SERIES = SIZE_MAX;

struct Search {
    Arena *arena;
    SearchStatus status;
    RunScale scale;
    size_t *series_by_query; // NO_SERIES for a query that is not searched

    ScoreFunction *function;
    SearchSample sample;
    GArray *goals;
    // Per goal: its first run, and its best, which is a copy of the first unless it was refined.
    SubsetRun *first_runs, *runs;
    // Per series.
    Tail (*tails)[TAIL_SIDE_COUNT];
    SeriesFinding *findings;

    // The pick-freeze rows of the series that was last analyzed.
    Arena *row_arena;
    WeightedRows rows;
    size_t row_series;
};
