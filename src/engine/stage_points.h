// Reads the points of a stage. Private to the engine.
#pragma once

#include "engine/stage.h"

// One thread's cursor over the points of a stage.
typedef struct {
    PointSet *owned_set; // null if the stage has its own set
    PointCursor *cursor;
} StagePoints;

// Returns a cursor over the points of `stage`, which must outlive it.
StagePoints stage_points_open(const Stage *stage);

// Frees the cursor, and zeroes `points`, which may already be zero.
void stage_points_close(StagePoints *points);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StagePoints, stage_points_close)

// Writes the points at which `member` of each of `rows` is evaluated to `points`, one row of the
// model's dimension for each. They are those that the model reads, after any transform.
void stage_write_points(const Stage *stage, RowRange rows, unsigned member, double *points);
