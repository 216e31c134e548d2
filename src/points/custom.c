// The `custom` design, whose nodes the spec supplies.
#include <inttypes.h>

#include "points/design.h"

static bool prepare_design(PointSet *set, Error *error) {
    PointSpec *spec = &set->info.spec;
    uint64_t rows = 0;
    if (spec->nodes.values &&
        !validate_point_rows(spec->nodes, "nodes", spec->dimension, &rows, error))
        return false;
    if (rows == 0)
        return fail_field(
            error, ERROR_MISSING_FIELD, "nodes",
            "The `custom` design needs `nodes`: a row of coordinates for each point.");
    if (spec->points != 0 && spec->points != rows) {
        fail_field(error, ERROR_INVALID_VALUE, "points",
                   "`points` is %" PRIu64 ", but the number of rows in `nodes` is %" PRIu64
                   ". A design is used whole: set `points` to the row count, or omit it.",
                   spec->points, rows);
        error_suggest_size(error, rows);
        return false;
    }
    spec->points = rows;
    set->node_nanoseconds = 0.4;
    return true;
}

static void write_nodes(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                        double *out) {
    const PointSpec *spec = &set->info.spec;
    copy_point_column(spec->nodes, spec->dimension, coordinate, first, count, out);
}

const Design custom_design = {
    .name = "custom", .prepare = prepare_design, .write_nodes = write_nodes};
