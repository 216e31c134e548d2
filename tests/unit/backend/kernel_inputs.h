// Builds the points and the programs of requests for OpenCL kernels.
#pragma once

#include "ir/program.h"
#include "language/model.h"
#include "points/points.h"
#include "support/check.h"

static inline PointSet *make_points(PointSpec spec) {
    spec.seed = 7;
    spec.points = MAX(spec.points, 1);
    spec.units = (UINT64_C(1) << 50) / spec.points;
    Error error;
    PointSet *points = point_set_new(&spec, &error);
    if (!points)
        fail_msg("%s", error.detail);
    return points;
}

static inline Model *compile_text(const char *text) {
    Error error;
    Limits limits = DEFAULT_LIMITS;
    Model *model = model_compile(&(ModelSource){.text = text}, &limits, &error);
    if (!model)
        fail_msg("%s", error.detail);
    return model;
}

static inline Program *make_program(const Model *model) {
    const ModelInfo *info = model_get_info(model);
    return program_new(info->graph, info->output_nodes, info->output_count);
}
