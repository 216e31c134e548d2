// Evaluates the margins of a group of branches, and their gradients, at fixed pseudorandom points
// in normal scores. The results are the same on every machine. One thread uses a probe at a time.
#pragma once

#include "engine/gradient/jump_sites.h"

// A point on the line that passes along `direction` through a pseudorandom point.
typedef struct {
    uint32_t instance;
    uint32_t seed;           // of the pseudorandom point
    double scale;            // of its scores
    const double *direction; // a unit vector; null for the pseudorandom point itself
    double distance;         // from that point
} ProbePoint;

typedef struct MarginProbe MarginProbe;

// Compiles the margins of `group`. Returns null and sets `error` if the graph is exhausted.
MarginProbe *margin_probe_new(const JumpSites *sites, const JumpGroup *group, Error *error);

// Frees `probe`, which may be null.
void margin_probe_free(MarginProbe *probe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MarginProbe, margin_probe_free)

// Returns the estimated time of one margin.
double margin_probe_get_nanoseconds(const MarginProbe *probe);

// Returns the score `coordinate` of `point`.
double probe_point_get_score(const ProbePoint *point, uint32_t coordinate);

// Writes the margin at each of the `count` `points` to `margins`.
void margin_probe_evaluate(MarginProbe *probe, const ProbePoint *points, size_t count,
                           double *margins);

typedef enum { GRADIENT_BY_SCORES, GRADIENT_BY_PARAMETERS, GRADIENT_KIND_COUNT } GradientKind;

// Receives the `gradient` of the margin at points[index], which is valid during the call.
typedef void GradientVisitor(void *context, size_t index, const double *gradient);

// Calls `visit` for each of the `count` `points`, in order.
void margin_probe_differentiate(MarginProbe *probe, GradientKind kind, const ProbePoint *points,
                                size_t count, GradientVisitor *visit, void *context);
