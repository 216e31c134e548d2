// The table of point kernels for one instruction set.
#include "kernels/points/family.h"

const PointKernels PER_ISA(point_kernels) = {
    .generate_words = PER_ISA(points_generate_words),
    .generate_uniforms = PER_ISA(points_generate_uniforms),
    .generate_samples = PER_ISA(points_generate_samples),
    .scramble_binary_net = PER_ISA(points_scramble_binary_net),
    .span_binary_columns = PER_ISA(points_span_binary_columns),
    .multiply_binary_columns = PER_ISA(points_multiply_binary_columns),
    .randomize_small_nets = PER_ISA(points_randomize_small_nets),
    .generate_progression = PER_ISA(points_generate_progression),
    .generate_residues = PER_ISA(points_generate_residues),
    .apply_shifts = PER_ISA(points_apply_shifts),
    .fold_and_clamp = PER_ISA(points_fold_and_clamp),
    .map_digits = PER_ISA(points_map_digits),
    .scramble_digits = PER_ISA(points_scramble_digits),
    .generate_permutations = PER_ISA(points_generate_permutations),
    .shuffle_indexes = PER_ISA(points_shuffle_indexes),
    .convert_cells_to_points = PER_ISA(points_convert_cells_to_points),
};
