// The standard normal quantile on arrays. The central approximation covers 96% of uniform inputs;
// the other lanes are collected, packed into vectors and recomputed.
#include "kernels/math/normal_quantile.h"

#include "kernels/kernels.h"
#include "numerics/normal_quantile.h"
#include "numerics/vec_pack.h"

// Replaces the central probabilities of `column` by their quantiles. Leaves the tail probabilities
// unchanged, and appends their indices, offset by `first_index`, at `end`.
VEC_INLINE uint16_t *compute_central_quantiles(double *column, double *negated, size_t count,
                                               uint16_t *end, size_t first_index) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i += LANES) {
        Vec p = vec_load(column + i);
        Mask is_in_tail = is_in_normal_tail(p);
        Vec z = compute_central_quantile(p);
        vec_store(column + i, vec_select(is_in_tail, p, z));
        if (negated)
            vec_store(negated + i, -z);
        end = append_lane_indices(end, mask_to_bits(is_in_tail), first_index + i);
    }
    return end;
}

// Each stage is a separate loop, because the CPU overlaps the iterations of short loops only.
void PER_ISA(compute_normal_quantiles)(double *const *columns, size_t column_count, size_t count,
                                       size_t negation_offset) {
    enum { CAPACITY = MAX_QUANTILE_COLUMNS * BLOCK_POINTS + MAX_VECTOR_LANES };
    uint16_t tail_indices[CAPACITY], *end = tail_indices;
    for (size_t k = 0; k < column_count; k++)
        end = negation_offset
                  ? compute_central_quantiles(columns[k], columns[k] + negation_offset, count, end,
                                              k * BLOCK_POINTS)
                  : compute_central_quantiles(columns[k], nullptr, count, end, k * BLOCK_POINTS);
    size_t tail_count = (size_t)(end - tail_indices);
    if (tail_count == 0)
        return;
    for (size_t lane = 0; lane < LANES; lane++)
        end[lane] = end[-1];

    Vec values[CAPACITY / LANES], radii[CAPACITY / LANES];
    for (size_t v = 0; v * LANES < tail_count; v++) {
        Vec p = {};
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++)
            p[lane] = columns[tail_indices[v * LANES + lane] / BLOCK_POINTS]
                             [tail_indices[v * LANES + lane] % BLOCK_POINTS];
        values[v] = p;
    }
    for (size_t v = 0; v * LANES < tail_count; v++)
        radii[v] = compute_tail_radius(values[v]);
    for (size_t v = 0; v * LANES < tail_count; v++)
        values[v] = compute_tail_quantile(values[v], radii[v]);
    for (size_t v = 0; v * LANES < tail_count; v++) {
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++) {
            double *z = &columns[tail_indices[v * LANES + lane] / BLOCK_POINTS]
                                [tail_indices[v * LANES + lane] % BLOCK_POINTS];
            z[negation_offset] = -values[v][lane];
            z[0] = values[v][lane]; // written last, because the offset may be 0
        }
    }
}
