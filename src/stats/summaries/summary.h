// Accumulates chunks on an OpenCL device. Kernels reduce the values of each chunk to a small
// record, from which the host builds the accumulator that accumulator_add_rows would have, bit for
// bit.
//
// This module has the kernels' text, their launch geometry and the records' decoder, but makes no
// call to OpenCL. Every kernel has these parameters:
//
//     global const void *layout   the bytes of SummaryPlan.layout
//     global double *values       the columns, each `stride` long, of consecutive chunks
//     ulong stride, ulong first_row, uint chunk_count
//     global double *scratch, global double *records
#pragma once

#include "stats/accumulators/accumulator.h"
#include "stats/summaries/layout.h"

enum { MAX_SUMMARY_KERNEL_COUNT = 10 };

typedef struct {
    const char *name;
    uint64_t chunk_item_count; // its work-items for each chunk, in groups of SUMMARY_GROUP_SIZE
} SummaryKernel;

// Returns the work-groups with which `kernel` is launched for `chunk_count` chunks.
static inline uint64_t summary_count_groups(const SummaryKernel *kernel, uint64_t chunk_count) {
    return (kernel->chunk_item_count * chunk_count + SUMMARY_GROUP_SIZE - 1) / SUMMARY_GROUP_SIZE;
}

// How to summarize chunks of one configuration and size. It is immutable.
typedef struct {
    uint64_t chunk_row_count;
    size_t column_count; // of `values`: the model's, followed by those that the kernels write
    size_t scratch_bytes, record_bytes; // for each chunk
    size_t accumulator_bytes;           // an upper bound for one chunk, after accumulator_finish
    GBytes *layout;
    SummaryKernel kernels[MAX_SUMMARY_KERNEL_COUNT]; // in the order in which they run
    size_t kernel_count;
} SummaryPlan;

// Appends the OpenCL C text of the kernels, which is the same for every plan, to `text`.
void summary_append_source(GString *text);

// Returns the plan for chunks of `chunk_row_count` rows under `config`. Returns null if they have
// no summaries, for instance because they do not consist of whole blocks.
SummaryPlan *summary_plan_new(const EstimatorConfig *config, uint64_t chunk_row_count);

// Frees `plan`, which may be null.
void summary_plan_free(SummaryPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SummaryPlan, summary_plan_free)

// Receives the value of one net as columns[output][0].
typedef void NetConsumer(void *context, const double *const *columns);

// Adds the chunk that `record` summarizes to the empty `accumulator`, and passes each net that it
// completes to `consume_net`, which may be null. Returns false, and changes nothing, if the chunk
// must be added from its values: one is not finite, their deviations need scaling, or its rows
// span two segments of the run.
bool accumulator_add_summary(Accumulator *accumulator, const SummaryPlan *plan, const void *record,
                             NetConsumer *consume_net, void *context);
