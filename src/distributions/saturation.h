// Saturation of inputs: a range of true values with a significant probability becomes one double,
// by underflow, overflow or rounding to a bound. Half of all gamma(0.001) values are 0, for
// example.
//
// Whether that matters depends on the output: not for x, but for x^0.001. So a distribution only
// marks the nodes that can saturate. The engine compares the model with a copy in which those nodes
// are moved to an adjacent double, in a random direction. An output that is smooth on the scale of
// one ulp keeps its mean, and one that depends on the lost digits does not.
#pragma once

#include "distributions/distributions.h"

constexpr uint32_t UNKNOWN_COORDINATE = UINT32_MAX;

// Every member that is a node is a constant, an ancestor of `node`, or NAN_NODE if it is absent.
typedef struct {
    NodeId node;
    NodeId low, high;         // the support, which a perturbed value does not leave
    NodeId exact_if_zero[2];  // parameters whose value 0 makes the distribution degenerate
    bool is_rounded_log_odds; // `node` is the log-odds of a `u=` whose complement may have rounded
    uint32_t coordinate;      // of the element, in the first iteration of any loops; or unknown
    uint32_t line;            // of the sampling statement
    const char *distribution_name;
} SaturationSite;

typedef struct {
    const SaturationSite *items;
    size_t count;
} SaturationSites;

// Returns the sites that `sampler`, which may be null, has marked. The graph's arena owns them;
// they are valid until the next statement. Some may be in nodes that no output needs.
SaturationSites sampler_get_saturation_sites(const Sampler *sampler);

// Returns whether two sites have the same line, distribution and kind.
static inline bool saturation_sites_have_same_origin(const SaturationSite *a,
                                                     const SaturationSite *b) {
    return a->line == b->line && a->distribution_name == b->distribution_name &&
           a->is_rounded_log_odds == b->is_rounded_log_odds;
}

// Returns a copy of `graph` in which the `sites` with the origin of `origin`, or all if that is
// null, are perturbed. The directions are a hash of the extra coordinate `seed_coordinate`. Writes
// the replacements of the `roots` to `new_roots`. Returns null if the roots need none of those
// sites. The caller frees it.
Graph *saturation_perturb_graph(const Graph *graph, const NodeId *roots, size_t root_count,
                                SaturationSites sites, const SaturationSite *origin,
                                uint32_t seed_coordinate, NodeId *new_roots);
