// The sums from which Sobol' indices are estimated, for each group of units and each output. See
// estimator_count_members for the evaluations of a row.
#pragma once

#include "stats/accumulators/state.h"

// The sums of one group and one output. A segment's record holds one of these per reported output.
typedef struct {
    double rows;
    ShiftScale scaling;
    PowerSums sums;          // power sums of f(A) and f(B), and the range over all members
    double differences[][3]; // per input; see SumKernels.add_differences
} PickFreezeSums;

// Returns the size, in doubles, of a PickFreezeSums for `input_count` inputs.
size_t pick_freeze_get_width(size_t input_count);

// Returns empty records for rows from `first_row`, of width 0 if no indices are requested.
RowSegments pick_freeze_new(const EstimatorConfig *config, uint64_t first_row);

// Adds `rows` rows of `columns`. If any member is not finite, returns false and changes nothing.
bool pick_freeze_add_block(Accumulator *accumulator, double *const *columns, size_t rows);

// Merges the groups of `next`.
void pick_freeze_merge(Accumulator *accumulator, const Accumulator *next);

// Returns the sums of `output` in the group `segment`. `accumulator` owns them.
PickFreezeSums *pick_freeze_get_group(const Accumulator *accumulator, uint64_t segment,
                                      size_t output);

// Computes target = target_weight * target + source, with `source` converted to `scaling`.
// `target_weight` is 0 or 1, and `target` may be `source`.
void pick_freeze_combine(PickFreezeSums *target, ShiftScale scaling, const PickFreezeSums *source,
                         double target_weight, size_t input_count);

// Adds `other` to `group`, rescaling `group` if the range of `other` requires it.
void pick_freeze_merge_group(PickFreezeSums *group, const PickFreezeSums *other,
                             size_t input_count);
