// The OpenCL C counterparts of the host's types and constants that layout.h and summary.cl use.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

enum { BLOCK_POINTS = 512, RARE_EVENT_COUNT = 30, PRODUCT_TILE_ROWS = 4 };

#define FIRST_KEY 0x6a09e667f3bcc908UL
#define KEY_STEP 0x9e3779b97f4a7c15UL
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    double powers[4], low, high, half_difference_squares, max_half_difference;
} PowerSums;

typedef struct {
    double pivot, sum, compensation;
} PartialNetSum;

typedef struct {
    double value, weight, residual;
} SketchItem;

// A PickFreezeSums, without the three sums for each input that follow it.
typedef struct {
    double rows, pivot, scale;
    PowerSums sums;
} PickFreezeHeader;

static ulong hash_to_range(ulong key, ulong bound) {
    ulong mixed = key * 0x9e3779b97f4a7c15UL;
    return mul_hi((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93UL, bound);
}
