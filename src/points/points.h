// Points of the unit cube, as a pure function of a specification, a coordinate and a row index.
//
// Row r is point r % n of unit r / n. Independent sampling is the design with one point per unit.
// Every coordinate is strictly inside (0, 1). A coordinate's values do not depend on the dimension
// (except through Faure's default base), and a unit's do not depend on the unit count.
#pragma once

#include <glib.h>

#include "base/array.h"
#include "base/error.h"

enum { MAX_SOBOL_DIMENSION = 21201 };

typedef struct {
    const char *design;        // null for independent samples
    const char *randomization; // null for the design's default
    uint64_t seed;
    uint32_t purpose; // streams of different purposes are independent; a result uses 0
    size_t dimension; // may be 0
    uint64_t points;  // n; for `custom`, 0 means the number of nodes
    uint64_t units;
    uint64_t base;             // for a Faure net; 0 for the default
    const uint64_t *generator; // for a lattice; null for the built-in generator
    size_t generator_length;
    Array nodes; // for a custom design, one row per point; absent if `values` is null
    Array draws; // user-supplied samples or shifts, one row per unit; absent if `values` is null
    bool tent;
} PointSpec;

typedef struct {
    PointSpec spec;         // with every default filled in
    bool is_stratified;     // the randomization preserves the design's box counts
    unsigned random_digits; // random digits per coordinate, in the design's base
    double nanoseconds;     // estimated cost of one coordinate value; machine-independent
} PointSetInfo;

// An immutable point set, which threads may share. The arrays of its spec must outlive it.
typedef struct PointSet PointSet;

// Validates `spec` and returns a new set. On failure returns null, with an error that names the job
// spec's field and suggests valid sizes or similar names.
PointSet *point_set_new(const PointSpec *spec, Error *error);

// Frees `set`, which may be null.
void point_set_free(PointSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PointSet, point_set_free)

// Returns the properties of `set`, which owns them.
const PointSetInfo *point_set_get_info(const PointSet *set);

// Returns the heap memory of the set that `spec` describes; 0 if `spec` is invalid. Independent
// samples use a constant amount, for any dimension.
size_t point_set_get_max_bytes(const PointSpec *spec);

// Likewise, for one cursor of that set.
size_t point_cursor_get_max_bytes(const PointSpec *spec);

// Returns a generator for a lattice of `points` in `dimension` coordinates, or null if there is
// none. It is far better than the built-in one in few coordinates, but only at that size.
const uint64_t *lattice_find_sized_generator(uint64_t points, size_t dimension);

// One thread's handle on a set, with a bounded cache of the current unit's randomization. Reuse it
// across blocks: a Faure net's tables take milliseconds to build.
typedef struct PointCursor PointCursor;

// Returns a new cursor. `set` must outlive it.
PointCursor *point_cursor_new(const PointSet *set);

// Frees `cursor`, which may be null.
void point_cursor_free(PointCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PointCursor, point_cursor_free)

// Writes `coordinate` of rows [first, first + count), which may span units, to `out`. `count` is at
// most BLOCK_POINTS, and `out` is aligned with capacity BLOCK_POINTS. Coordinates and rows may be
// requested in any order. A whole block that starts at a multiple of BLOCK_POINTS is fastest.
void points_draw(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                 double *out);
