// A stage is one model evaluated on one point set, divided into chunks. A plan is a list of stages
// that its method lays out. Private to the engine.
#pragma once

#include "engine/stage_model.h"
#include "points/points.h"
#include "stats/estimator.h"

typedef enum {
    // Its values only inform the method's choices. It has no units in the job and no sensitivity
    // indices, and has quantiles only if a target applies to them.
    STAGE_TUNING,
    STAGE_ESTIMATING, // its values enter the result, and its units are the job's
} StageRole;

typedef struct {
    const StageModel *model;
    StageRole role;
    EstimatorConfig config;
    // Stages whose `points.purpose` differs are independent. A method with one estimating stage
    // gives it purpose 0.
    PointSpec points;
    const PointSet *point_set; // if null, each workspace builds the set when it needs it
    bool is_timed;             // its chunks measure their CPU time

    // Labels that the method reads back when the stage is complete.
    unsigned candidate;
    uint64_t net_size;

    double row_nanoseconds; // estimated
    // A chunk has at most `chunk_row_count` rows: whole units, or one part of a net.
    uint64_t chunk_row_count, chunks_per_unit, chunk_count;

    // Set by plan_add_stage. Chunks, evaluations and units are numbered across the whole plan.
    uint64_t first_chunk, first_evaluation, first_unit;
    bool stores_units;
} Stage;

typedef struct {
    uint64_t first, count;
} RowRange;

// Returns a stage that belongs to no plan yet, with its cost and its chunks. `points` must be valid
// and have its defaults filled in; `coordinate_nanoseconds` is the cost of one of its coordinates.
Stage stage_make(const StageModel *model, StageRole role, UnitKind unit, const PointSpec *points,
                 double coordinate_nanoseconds);

// Returns whether the rows of `stage` are so expensive that its chunks cannot be short.
bool stage_has_long_chunks(const Stage *stage);

// Returns how many chunks of `stage` may wait to be merged, so that a worker that is preempted for
// a few milliseconds stalls no other. It is small, or 0, if the chunks are long or large.
size_t stage_get_reorder_window(const Stage *stage);

// Returns the rows of the plan's chunk `index`, which belongs to `stage`.
RowRange stage_get_chunk_rows(const Stage *stage, uint64_t index);

// Returns the plan's first chunk that contains the job's `unit`, which belongs to `stage`.
uint64_t stage_find_unit_chunk(const Stage *stage, uint64_t unit);

// Returns the job's index of the unit that contains `row` of `stage`.
static inline uint64_t stage_find_row_unit(const Stage *stage, uint64_t row) {
    return stage->first_unit + row / estimator_count_unit_rows(&stage->config);
}

static inline bool stage_has_pairs(const Stage *stage) {
    return stage->config.unit == UNIT_PAIR;
}

static inline uint64_t stage_count_rows(const Stage *stage) {
    return stage->config.units * estimator_count_unit_rows(&stage->config);
}

static inline uint64_t stage_count_evaluations(const Stage *stage) {
    return stage_count_rows(stage) * estimator_count_members(&stage->config);
}

// Returns the rows of the largest chunk.
static inline uint64_t stage_count_max_chunk_rows(const Stage *stage) {
    return MIN(stage->chunk_row_count, stage_count_rows(stage));
}

static inline size_t stage_count_reported_outputs(const Stage *stage) {
    return stage->config.output_count - stage->config.hidden_count;
}

// Returns the numbers that are stored for one unit: each reported output of each pair member.
static inline size_t stage_count_stored_columns(const Stage *stage) {
    return (stage_has_pairs(stage) ? 2 : 1) * stage_count_reported_outputs(stage);
}

static inline double stage_estimate_seconds(const Stage *stage) {
    return 1e-9 * stage->row_nanoseconds * (double)stage_count_rows(stage);
}
