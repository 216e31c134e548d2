// Which input of a model each coordinate of the unit cube belongs to. The layout is stored as
// ranges and repetitions, so its size depends on the model text and not on a trip count.
#pragma once

#include <glib.h>
#include <stdint.h>

// What the second member of an antithetic pair does to a coordinate u.
typedef enum {
    MIRROR_REFLECT,    // 1 - u
    MIRROR_HALF_SHIFT, // u + 1/2 modulo 1
    MIRROR_KEEP,       // u
} Mirror;

// Threads may share a layout once it is built. The caller keeps its dimension below 2^32.
typedef struct CoordinateLayout CoordinateLayout;

// Returns a layout of dimension 0.
CoordinateLayout *coordinate_layout_new();

// Frees `layout`, which may be null.
void coordinate_layout_free(CoordinateLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CoordinateLayout, coordinate_layout_free)

// Assigns the next `count` coordinates to `input`, and returns the first of them.
uint32_t coordinate_layout_append(CoordinateLayout *layout, uint32_t input, uint32_t count);

// Repeats the coordinates from `first` to the end, which are those of one iteration of a loop, so
// that they occur `trip_count` times in all. `trip_count` is at least 1.
void coordinate_layout_repeat(CoordinateLayout *layout, uint32_t first, uint32_t trip_count);

// Removes the coordinates from `dimension` on.
void coordinate_layout_truncate(CoordinateLayout *layout, uint32_t dimension);

// Returns the number of coordinates.
uint32_t coordinate_layout_get_dimension(const CoordinateLayout *layout);

// Returns the input of `coordinate`, in time logarithmic in the number of ranges.
uint32_t coordinate_layout_find_input(const CoordinateLayout *layout, uint32_t coordinate);

// The mirror of every coordinate.
typedef struct {
    const CoordinateLayout *layout; // if null, coordinate k is input k
    const Mirror *by_input;
} MirrorMap;

// Returns the mirror of `coordinate`.
static inline Mirror mirror_map_find(const MirrorMap *map, uint32_t coordinate) {
    return map->by_input[map->layout ? coordinate_layout_find_input(map->layout, coordinate)
                                     : coordinate];
}
