// The quantile sketches of a run: one for each group of units and each reported output. The
// functions that take an accumulator do nothing if no quantiles are requested.
#pragma once

#include "base/bytes.h"
#include "stats/accumulators/sketch.h"
#include "stats/accumulators/state.h"

struct QuantileSketches {
    size_t output_count, member_count;
    SketchConfig sketch_config;
    uint64_t group_rows;
    size_t group_count; // in the whole run
    // Indexed by group * output_count + output. One more group holds the sketches of the rows that
    // were still buffered at quantile_sketches_finish.
    Sketch *sketches;

    // Rows are buffered so that many are compacted together. They all belong to one group.
    uint64_t max_buffered_rows, buffered_rows, capacity;
    double *values; // `capacity` rows for each output; grows with `buffered_rows`
};

// Returns empty sketches, or null if `config` requests no quantiles.
QuantileSketches *quantile_sketches_new(const EstimatorConfig *config);

// Frees `quantiles`, which may be null.
void quantile_sketches_free(QuantileSketches *quantiles);

// Returns an upper bound on the bytes of `quantiles` for `rows` rows, including temporary buffers.
size_t quantile_sketches_get_max_bytes(const QuantileSketches *quantiles, uint64_t rows);

// Adds the `rows` rows in accumulator->blocks.
void quantile_sketches_add_block(Accumulator *accumulator, size_t rows);

// Compacts the buffered rows as a merge would, and frees the buffers. No rows may be added later.
void quantile_sketches_finish(Accumulator *accumulator);

// Adds a copy of `sketch`, which sketch_from_values built for `output` from the `rows` rows before
// `end_row`. They are those that would have been buffered at a compaction, or at the finish.
void quantile_sketches_add_sketch(Accumulator *accumulator, size_t output, Sketch sketch,
                                  uint64_t rows, uint64_t end_row);

// Merges the sketches and the buffered rows of `next`.
void quantile_sketches_merge(Accumulator *accumulator, const Accumulator *next);

// Appends the sketches and the buffered rows to `out`.
void quantile_sketches_encode(const Accumulator *accumulator, GByteArray *out);

// Reads what quantile_sketches_encode wrote. Returns false if it is truncated or inconsistent.
bool quantile_sketches_decode(ByteReader *reader, Accumulator *accumulator);
