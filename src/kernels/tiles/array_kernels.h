// The array kernels of one instruction set. TileKernels documents each of them.
#pragma once

#include "kernels/tiles/tiles.h"
#include "numerics/vec.h"

#define TILE_KERNEL(member) typeof(*(TileKernels){}.member)

// indexing.c
TILE_KERNEL(fill) PER_ISA(fill_lanes);
TILE_KERNEL(blend) PER_ISA(blend_lanes);
TILE_KERNEL(list_lanes) PER_ISA(list_selected_lanes);
TILE_KERNEL(compress) PER_ISA(compress_lanes);
TILE_KERNEL(restrict_mask) PER_ISA(restrict_lanes);
TILE_KERNEL(gather) PER_ISA(gather_elements);
TILE_KERNEL(mask_write) PER_ISA(compute_write_mask);
TILE_KERNEL(scatter) PER_ISA(scatter_elements);
TILE_KERNEL(invalidate) PER_ISA(invalidate_elements);

// ordering.c
TILE_KERNEL(search) PER_ISA(search_array);
TILE_KERNEL(search_table) PER_ISA(search_indexed_table);
TILE_KERNEL(sort) PER_ISA(sort_array);

#undef TILE_KERNEL

// Returns the integers in `x`, which are in [0, 2^52), as words.
VEC_INLINE VecBits vec_to_index(Vec x) {
    return (VecBits)(x + 0x1p52) & ((UINT64_C(1) << 52) - 1);
}

// The inverse of vec_to_index.
VEC_INLINE Vec vec_from_index(VecBits index) {
    return (Vec)(index | (VecBits)vec_splat(0x1p52)) - 0x1p52;
}
