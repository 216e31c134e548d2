// The table of SIMD kernels. Each kernel is written once, on vec.h, and compiled for every
// instruction set; all sets give the same bits. Each family has its own header and constant table.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct Error;

enum {
    BLOCK_POINTS = 512,   // points that are generated and evaluated together
    BLOCK_ALIGNMENT = 64, // of every array that is passed to a kernel, in bytes
    MAX_VECTOR_LANES = 8, // such arrays are padded to a multiple of this many values
};

typedef struct {
    const char *name; // the value of ESTIMAND_ISA that selects it
    const struct MathKernels *math;
    const struct TileKernels *tiles;
    const struct PointKernels *points;
    const struct TableKernels *tables;
    const struct SumKernels *sums;
} Kernels;

// Selects the fastest set that this CPU supports, or the one that ESTIMAND_ISA names. Returns false
// if there is none. Call it before `kernels_get_active`, and before starting threads.
bool kernels_init(struct Error *error);

// Returns the selected set.
const Kernels *kernels_get_active();

// Returns the null-terminated list of the sets that this CPU supports, fastest first.
const Kernels *const *kernels_get_available();

// Selects `set`, for tests that compare sets. No other thread may be running a kernel.
void kernels_select(const Kernels *set);
