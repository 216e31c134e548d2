// Independent samples: generated, or supplied by the spec's `draws`.
#include "points/design.h"

static void draw_random(PointCursor *cursor, uint32_t coordinate, StripRange rows, double *out) {
    kernels_get_active()->points->generate_samples(get_stream(cursor->set, coordinate, USE_SAMPLES),
                                                   rows, out);
}

static void draw_supplied(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                          double *out) {
    const PointSpec *spec = &cursor->set->info.spec;
    copy_point_column(spec->draws, spec->dimension, coordinate, first, count, out);
}

PointSampler make_independent_sampler(const PointSet *set) {
    if (set->info.spec.draws.values)
        return (PointSampler){.draw_rows = draw_supplied, .nanoseconds = 0.5};
    return (PointSampler){.draw_strips = draw_random, .nanoseconds = 0.14};
}
