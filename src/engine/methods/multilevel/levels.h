// The levels of a multilevel spec: their validation, their costs, and the stages that evaluate
// weighted sums of them. Every cost is in evaluations of the last level. Private to the method.
#pragma once

#include "engine/plan_internal.h"

enum { MAX_LEVEL_COUNT = 12, NO_LEVEL = MAX_LEVEL_COUNT };

// Checks `levels`, `costs` and `terms`, and rejects the fields that the method cannot honour.
bool levels_check_spec(const Spec *spec, Error *error);

// Returns the index of the level called `name`, or NO_LEVEL.
size_t levels_find_index(const Spec *spec, const char *name);

// Returns the cost of one evaluation of `level`; 0 for NO_LEVEL.
static inline double levels_get_cost(const Spec *spec, size_t level) {
    return level == NO_LEVEL ? 0 : spec->costs[level] / spec->costs[spec->levels.count - 1];
}

// Compiles a model for `plan` with one output per element of `names`. Output i is the sum of the
// levels times row i of `weights`, and evaluates only those whose weight is not 0.
const StageModel *levels_add_model(Plan *plan, NameList names, const double *weights,
                                   const PlanContext *context, Error *error);

// Returns the points of `net_count` nets of `net_size` points for the next stage of `plan`: nested
// Sobol' nets or, in more dimensions than those have, shifted lattices. `purpose` is their stream.
PointSpec levels_make_points(const Plan *plan, uint64_t net_size, uint64_t net_count,
                             uint32_t purpose);
