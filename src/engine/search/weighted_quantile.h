// Selection of a quantile from weighted values. Private to the search.
#pragma once

#include <stddef.h>

typedef struct {
    double value, weight;
} WeightedValue;

// Returns the greatest of the `count` `values`, none of them NaN, at or above which the total
// weight reaches `weight`; -infinity if there is none. Reorders `values`, in linear expected time.
double find_upper_quantile(WeightedValue *values, size_t count, double weight);
