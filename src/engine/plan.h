// A plan is a validated spec, compiled and divided into chunks. It is immutable and
// reference-counted, so threads share it without locking.
#pragma once

#include "backend/backend.h"
#include "engine/spec.h"
#include "stats/estimate.h"

// The environment in which a spec is planned.
typedef struct {
    const Limits *limits;
    const Simulator *simulators; // those registered; ExecutorCall.simulator indexes them
    size_t simulator_count;
    bool discards_units; // the caller stores no units, so none are encoded or limited in size
} PlanContext;

typedef struct {
    const Spec *protocol;
    const Model *model;     // that of the protocol; a method may compile others for its stages
    const Program *program; // of `model`
    const Limits *limits;   // those of the PlanContext
    // It has only tuning stages: it produces no units, and may end early or with a chosen spec.
    bool is_tuning;
    UnitKind unit;
    uint64_t units;
    uint64_t evaluations; // an upper bound if `is_tuning`
    uint64_t chunks;
    uint64_t unit_bytes;     // an upper bound on the size of the stored units
    double core_seconds;     // estimated
    bool has_external_calls; // to a simulator or a client
    size_t reorder_window;   // the number of short chunks that may usefully wait to be merged
    bool has_long_chunks;    // a chunk takes tens of milliseconds or more
} PlanInfo;

typedef struct Plan Plan;

// Takes ownership of `spec`, even on failure. Rejects an invalid spec, draws a seed if it has none,
// and fills in its defaults. A protocol is unchanged except for its numerics version; if its stream
// version or simulators differ from those of `context`, the error is ERROR_VERSION_MISMATCH.
Plan *plan_new(Spec *spec, const PlanContext *context, Error *error);

// Adds a reference to `plan`, and returns it.
Plan *plan_ref(Plan *plan);

// Releases a reference to `plan`, which may be null.
void plan_unref(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_unref)

// Returns the properties of `plan`, which it owns.
const PlanInfo *plan_get_info(const Plan *plan);

// Upper bounds on heap memory, in bytes.
typedef struct {
    size_t plan_bytes;       // the plan, with its spec, models, programs and tables
    size_t state_bytes;      // a reducer at its largest, with its outcome and result document
    size_t search_bytes;     // the part of that which searches and fits hold only while they run
    size_t checkpoint_bytes; // one encoded checkpoint
    size_t workspace_bytes;  // one worker's workspace
    size_t chunk_bytes;      // one unmerged chunk, with its units
} PlanMemory;

// Returns bounds on the memory that `plan` and its run take.
PlanMemory plan_estimate_memory(const Plan *plan);

// The points of one unit.
typedef struct {
    const Model *model;   // the model that is evaluated at them
    uint64_t point_count; // 1 for a sample, 2 for a pair, n for a net
} UnitPoints;

// Describes the points of `unit`, which is less than PlanInfo.units.
UnitPoints plan_describe_unit(const Plan *plan, uint64_t unit);

// Writes the points [first, first + count) of `unit` to `points`, one row of the model's dimension
// for each.
void plan_write_points(const Plan *plan, uint64_t unit, uint64_t first, size_t count,
                       double *points);
