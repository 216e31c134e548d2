// A stable, branch-free partition of a column around a pivot.
#include "kernels/sums/partition.h"

#include "numerics/vec_pack.h"

size_t PER_ISA(partition_values)(double *values, size_t count, double pivot, double *scratch) {
    size_t below_count = 0, position = 0;
    for (; position + LANES <= count; position += LANES) {
        Vec x = vec_load(values + position);
        unsigned below_mask = mask_to_bits(vec_less(x, vec_splat(pivot)));
        vec_store(scratch + position - below_count,
                  vec_compress(x, below_mask ^ ((1U << LANES) - 1)));
        vec_store(values + below_count, vec_compress(x, below_mask));
        below_count += (size_t)__builtin_popcount(below_mask);
    }
    for (; position < count; position++) {
        double x = values[position];
        scratch[position - below_count] = values[below_count] = x;
        below_count += x < pivot;
    }
    memcpy(values + below_count, scratch, (count - below_count) * sizeof *values);
    return below_count;
}
