// Kernels for lattices, shifts modulo 1 and the tent transform.
#include "kernels/points/family.h"

void PER_ISA(points_generate_progression)(uint64_t start, uint64_t step, size_t count,
                                          double *out) {
    enum { CHAINS = 4, ROWS_PER_ITERATION = CHAINS * LANES };
    step >>= SPARE_BITS; // carries overflow into the exponent bits, which are overwritten
    VecBits sums[CHAINS] = {bits_get_lane_indices() * step + (start >> SPARE_BITS)};
    UNROLLED
    for (size_t i = 1; i < CHAINS; i++)
        sums[i] = sums[0] + i * LANES * step;
    for (size_t row = 0; row < count; row += ROWS_PER_ITERATION) {
        UNROLLED
        for (size_t i = 0; i < CHAINS; i++) {
            vec_store(out + row + i * LANES, uniform_from_low_bits(sums[i]));
            sums[i] += ROWS_PER_ITERATION * step;
        }
    }
}

void PER_ISA(points_generate_residues)(double start, double step, double modulus, size_t count,
                                       double *out) {
    double reciprocal = 1 / modulus;
    Vec multiple = vec_get_lane_indices() * step + start;
    for (size_t row = 0; row < count; row += LANES) {
        vec_store(out + row, compute_residue_fraction(multiple, modulus, reciprocal));
        multiple += LANES * step;
    }
}

void PER_ISA(points_apply_shifts)(const double *nodes, size_t count, const double *shifts,
                                  size_t units, bool round_nodes, double *out) {
    double rounding_constant = round_nodes ? 1 : 0;
    if (count == 1) {
        Vec node = vec_splat(*nodes) + rounding_constant - rounding_constant;
        for (size_t unit = 0; unit < units; unit += LANES)
            vec_store(out + unit, add_modulo_one(node, vec_load(shifts + unit)));
        return;
    }
    // A unit's last vector may overlap the next unit, so vectors are written in descending order.
    for (size_t end = (count + LANES - 1) / LANES * LANES; end > 0; end -= LANES) {
        Vec node = vec_load(nodes + end - LANES) + rounding_constant - rounding_constant;
        for (size_t unit = 0; unit < units; unit++)
            vec_store(out + unit * count + end - LANES,
                      add_modulo_one(node, vec_splat(shifts[unit])));
    }
}

void PER_ISA(points_fold_and_clamp)(double *values, size_t count, bool tent) {
    for (size_t row = 0; row < count; row += LANES)
        vec_store(values + row, fold_and_clamp_uniform(vec_load(values + row), tent));
}
