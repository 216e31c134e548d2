// Quickselect with a three-way partition, so that ties cost nothing.
#include "engine/search/weighted_quantile.h"

#include <math.h>

static void swap_values(WeightedValue *a, WeightedValue *b) {
    WeightedValue saved = *a;
    *a = *b;
    *b = saved;
}

double find_upper_quantile(WeightedValue *values, size_t count, double weight) {
    while (count > 0) {
        double pivot = values[count / 2].value, above = 0, equal = 0;
        size_t equal_start = 0, below_start = count;
        for (size_t i = 0; i < below_start;) {
            if (values[i].value > pivot) {
                above += values[i].weight;
                swap_values(&values[i++], &values[equal_start++]);
            } else if (values[i].value < pivot) {
                swap_values(&values[i], &values[--below_start]);
            } else {
                equal += values[i++].weight;
            }
        }
        if (above >= weight) {
            count = equal_start;
            continue;
        }
        if (above + equal >= weight)
            return pivot;
        weight -= above + equal;
        values += below_start;
        count -= below_start;
    }
    return -INFINITY;
}
