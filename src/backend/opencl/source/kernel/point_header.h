// The start of a kernel's `data` buffer, which describes its points. It is valid as C and as
// OpenCL C. Each coordinate's table follows it.
#pragma once

typedef struct {
    uint64_t round_keys[PHILOX_ROUNDS]; // each with its first word in the low half
    uint64_t points;                    // of a unit
    uint32_t digits;                    // log2(points), if that is an integer
    uint32_t table_stride;              // in 32-bit entries
} PointHeader;
