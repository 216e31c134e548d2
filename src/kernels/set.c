// Defines the kernel set of one instruction set from its families' tables.
#include "kernels/kernels.h"
#include "numerics/vec.h"

extern const struct MathKernels PER_ISA(math_kernels);
extern const struct TileKernels PER_ISA(tile_kernels);
extern const struct PointKernels PER_ISA(point_kernels);
extern const struct TableKernels PER_ISA(table_kernels);
extern const struct SumKernels PER_ISA(sum_kernels);

const Kernels PER_ISA(kernel_set) = {
    .name = ISA_NAME,
    .math = &PER_ISA(math_kernels),
    .tiles = &PER_ISA(tile_kernels),
    .points = &PER_ISA(point_kernels),
    .tables = &PER_ISA(table_kernels),
    .sums = &PER_ISA(sum_kernels),
};
