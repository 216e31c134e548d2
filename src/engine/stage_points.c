// Opens a stage's point set, and reconstructs the points of evaluations for display.
#include "engine/stage_points.h"

#include "engine/transforms/transformed_graph.h"
#include "kernels/kernels.h"

StagePoints stage_points_open(const Stage *stage) {
    if (stage->point_set)
        return (StagePoints){.cursor = point_cursor_new(stage->point_set)};
    Error error;
    PointSet *set = point_set_new(&stage->points, &error);
    if (!set)
        g_error("A stage was planned with an invalid point set: %s", error.detail);
    return (StagePoints){set, point_cursor_new(set)};
}

void stage_points_close(StagePoints *points) {
    g_clear_pointer(&points->cursor, point_cursor_free);
    g_clear_pointer(&points->owned_set, point_set_free);
}

// Applies `mirror` to the first `count` values of `block`, with the kernels that a run uses.
static void mirror_block(Mirror mirror, double *block, size_t count) {
    const MathKernels *math = kernels_get_active()->math;
    if (mirror == MIRROR_KEEP)
        return;
    const double *operand = block;
    size_t lane_count = (count + MAX_VECTOR_LANES - 1) / MAX_VECTOR_LANES * MAX_VECTOR_LANES;
    (mirror == MIRROR_REFLECT ? math->reflect : math->half_shift)(nullptr, &operand, block,
                                                                  lane_count);
}

void stage_write_points(const Stage *stage, RowRange rows, unsigned member, double *points) {
    g_auto(StagePoints) source = stage_points_open(stage);
    const StageModel *model = stage->model;
    size_t dimension = model->info->dimension;
    alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS] = {};
    for (uint32_t coordinate = 0; coordinate < dimension; coordinate++) {
        for (size_t offset = 0; offset < rows.count; offset += BLOCK_POINTS) {
            size_t count = MIN(BLOCK_POINTS, rows.count - offset);
            points_draw(source.cursor, stage_model_map_coordinate(model, member, coordinate),
                        rows.first + offset, count, block);
            if (stage_has_pairs(stage) && member == 1)
                mirror_block(mirror_map_find(model->mirrors, coordinate), block, count);
            for (size_t i = 0; i < count; i++)
                points[(offset + i) * dimension + coordinate] = block[i];
        }
    }
    if (model->transform)
        transform_map_points(model->transform, model->info, points, rows.count);
}
