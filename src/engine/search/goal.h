// A goal is a distance from a region where part of a mean could hide, computed from the columns of
// a point. Private to the search.
#pragma once

#include "base/arena.h"
#include "engine/search/sample.h"
#include "engine/search/structure.h"

// Each kind combines the standardized columns x = (column - center) * scale of its terms.
typedef enum {
    GOAL_ZERO,  // the least |x|: a slab, a peak or a pole
    GOAL_ANY,   // the least x: a tail, or the rare side of a branch
    GOAL_ALL,   // the greatest x: several tails at once
    GOAL_COUNT, // the number of x >= 0, and then the least of them: several rare branches at once
} GoalKind;

typedef struct {
    uint32_t column;
    bool is_conditional; // in GOAL_COUNT: the term counts until its margin is executed
    double center, scale;
} GoalTerm;

typedef struct {
    GoalKind kind;
    // Its share of the first runs' chains: 1 if it is only a precaution, and more the likelier it
    // is to find something and the slower its chains mix.
    unsigned effort;
    bool is_shallow; // other goals find whatever lies far beyond the run's reach
    bool is_branch;  // a distance of 0 means that its branches are taken
    const GoalTerm *terms;
    size_t term_count;
} Goal;

// Returns the distance of the point with `columns` from `goal`; infinity if no term is defined.
double goal_get_distance(const Goal *goal, const double *columns);

// Chooses goals for the series and margins of `sample`, from their values at its base points. Where
// there are more than `max_count`, similar ones are pooled, down to one for each of about ten
// purposes. Returns an array of Goal, which the caller frees; `arena` owns the terms.
GArray *goals_choose(SearchSample *sample, const GraphStructure *structure, size_t max_count,
                     Arena *arena);
