// Generates the OpenCL C kernel that draws a stage's points and evaluates its program.
//
//     kernel void evaluate_blocks(global const ulong *data, ulong first_block, uint block_count,
//                                 global double *values, ulong column_stride,
//                                 global double *scratch)
//
// Block b is rows [b, b + 1) * BLOCK_POINTS of the point set. The kernel evaluates `block_count`
// whole blocks from `first_block`, and writes output k of member m of a row to
//
//     values[(m * output_count + k) * column_stride + row - first_block * BLOCK_POINTS]
//
// It is launched in one dimension, with any number of work-groups of `group_size` work-items. The
// groups share `block_count * tasks_per_block` tasks; one group for each task is fastest.
//
// Every value has the interpreter's bits, or is NaN. The device has neither SLEEF nor Rmath, so an
// operation that needs one gives NaN, which reaches exactly the outputs that depend on it. The
// caller recomputes on the CPU each block that has a value that is not finite.
#pragma once

#include "ir/coordinates.h"
#include "ir/program.h"
#include "points/points.h"

#define KERNEL_ENTRY_POINT "evaluate_blocks"

enum {
    GPU_GROUP_SIZE = 256,
    CPU_GROUP_SIZE = 1, // a CPU runtime then has no barriers to compile
    MAX_KERNEL_LOCAL_BYTES = 48 << 10,
};

// Returns the coordinate of the point set from which `member` reads the program's `coordinate`.
typedef uint32_t MemberCoordinateMap(const void *context, unsigned member, uint32_t coordinate);

typedef struct {
    const Program *program;
    const double *parameters; // the run-time parameters, if the program has any
    const PointSet *points;
    const MirrorMap *mirrors; // if not null, member 0 is as drawn and member 1 is mirrored
    // For sensitivity; otherwise `map_coordinate` is null.
    MemberCoordinateMap *map_coordinate;
    const void *map_context;
    unsigned member_count;
    size_t dimension; // of the program

    unsigned group_size; // a power of two, at most BLOCK_POINTS
} KernelRequest;

typedef struct {
    // Self-contained OpenCL C 1.2, made of fixed text and numbers. It does not depend on the seed,
    // the run-time parameters, the number of units or, from BLOCK_POINTS up, the size of a net.
    char *text;
    GBytes *data; // the contents of the read-only `data` buffer
    unsigned group_size;
    unsigned tasks_per_block;
    size_t column_count;        // members times outputs
    size_t group_scratch_bytes; // `scratch` has this many for each work-group; may be 0
} KernelSource;

// Returns the kernel for `request`, to which it keeps no reference. If the program or the points
// are not supported, returns null and sets `unsupported_feature` to a literal that names the cause.
KernelSource *kernel_source_new(const KernelRequest *request, const char **unsupported_feature);

// Frees `source`, which may be null.
void kernel_source_free(KernelSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelSource, kernel_source_free)
