// Chooses the order in which the varying nodes of each region are computed.
#pragma once

#include "backend/interpreter/dependencies.h"

// A run is a part of the order that the tile kernel executes in one call.
typedef struct {
    bool ends_run;
    bool is_local_to_run; // it is computed in a run, and read nowhere else
    bool joins_dots;      // it is a NODE_DOT, computed together with the one before it
} NodePlacement;

typedef struct {
    GArray *order;             // of NodeId: the varying nodes but the carried ones, by region
    size_t *region_offsets;    // per loop, and one more: where its part of `order` starts
    NodePlacement *placements; // per node
} Schedule;

// Returns the schedule of every region.
Schedule schedule_new(const Dependencies *dependencies);

// Frees the members of `schedule`.
void schedule_clear(Schedule *schedule);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Schedule, schedule_clear)

// Returns the nodes of the region `loop`, in order.
static inline NodeList schedule_get_order(const Schedule *schedule, LoopId loop) {
    size_t first = schedule->region_offsets[loop];
    return (NodeList){&g_array_index(schedule->order, NodeId, first),
                      schedule->region_offsets[loop + 1] - first};
}

// Returns whether the tile kernel computes the varying `node`.
bool is_computed_in_tiles(const Node *node);
