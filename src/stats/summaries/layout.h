// The memory layout that summary.c and the kernels of summary.cl share. It compiles as C and as
// OpenCL C. Sizes and offsets count doubles.
#ifndef __OPENCL_VERSION__
#pragma once

#include "kernels/sums/sums.h"
#endif

enum {
    SUMMARY_GROUP_SIZE = 128, // work-items in a work-group, for every kernel
    // The logical lanes of SumKernels: sum_units has the first number, the tiles of add_products
    // the third, and all others the second.
    UNIT_LANE_COUNT = 16,
    ROW_LANE_COUNT = 32,
    TILE_LANE_COUNT = 8,
};

// One step of a control adjustment: series -= coefficient * (control - mean).
typedef struct {
    unsigned series, control;
    double mean, coefficient;
} SummaryControl;

// It is followed by `control_count` SummaryControls; the quantiles' probabilities; then, as
// unsigned integers, the output of each series, and the index of each series whose co-moments are
// tracked.
typedef struct {
    unsigned long sample_length; // rows in a segment of the row sample
    double net_weight;           // see PartialNetSum
    double sketch_coarseness;
    unsigned output_count, series_count, control_count;
    unsigned member_count, unit_member_count;
    unsigned has_nets, has_four_powers;
    unsigned chunk_block_count;
    unsigned net_block_count; // the blocks of a chunk that are in one net; without nets, all
    unsigned tracked_count;   // 0 for nets, whose co-moments are not those of rows
    unsigned first_sampled_output, sampled_output_count, sample_segment_count;
    unsigned pick_freeze_output_count, input_count;
    unsigned sketch_output_count, probability_count, has_residuals;
    unsigned slice_block_count; // the blocks that are compacted into one sketch
    unsigned sketch_capacity;   // in items

    // A block's scratch memory: a ColumnSums for each series; a product for each pair of tracked
    // series; (low, high, 0 or NaN) over all members of each output; and three sums for each member
    // of each pick-freeze output.
    unsigned block_product_offset, block_range_offset, block_member_offset, block_size;
    // A chunk's record: a SeriesSummary for each series; a PartialNetSum for each series of each
    // net; the records of the row sample; the co-moments; and the PickFreezeSums of each output.
    unsigned net_offset, sample_offset, product_offset, pick_freeze_offset, record_size;
    // The record ends with the sketch of each output in each slice: its item count, which is 0 if
    // it is invalid, and its items.
    unsigned sketch_offset, sketch_size;
} SummaryLayout;

typedef struct {
    PowerSums sums;
    unsigned long checksum, nonzero_count;
} ColumnSums;

typedef struct {
    // The rest is invalid unless the values are finite, and their deviations need no scaling.
    unsigned long is_valid;
    double pivot;
    ColumnSums totals;
    double extremes[2];
} SeriesSummary;
