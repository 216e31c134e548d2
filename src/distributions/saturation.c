// Rewrites a graph so that its saturation sites are perturbed.
#include "distributions/saturation.h"

#include <string.h>

#include "distributions/formulas.h"
#include "distributions/sampler.h"
#include "ir/rewriter.h"

// The log-odds of 1 - 2^-52, the second largest double below 1.
constexpr double LAST_RESOLVED_LOG_ODDS = 36.04365338911715;
constexpr double UNDERFLOW_LOG_ODDS = -708.0;

SaturationSites sampler_get_saturation_sites(const Sampler *sampler) {
    if (!sampler)
        return (SaturationSites){};
    return (SaturationSites){(void *)sampler->saturation_sites->data,
                             sampler->saturation_sites->len};
}

// Returns 1 or -1: the top bit of a multiplicative hash of `seed` and the integer `salt`.
static double choose_direction(double seed, double salt) {
    uint64_t seed_bits, salt_bits;
    memcpy(&seed_bits, &seed, sizeof seed);
    memcpy(&salt_bits, &salt, sizeof salt);
    uint64_t hash = seed_bits + (salt_bits ^ salt_bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return ((hash ^ hash >> 32) * UINT64_C(0xbf58476d1ce4e5b9)) >> 63 ? 1 : -1;
}

// An underflow moves to the smallest normal number. An overflow has no neighbor beyond it, so it
// moves inward, by enough to show whether an output still varies out there.
static double perturb_value(double x, double direction) {
    if (fabs(x) < DBL_MIN)
        return direction * DBL_MIN;
    if (fabs(x) >= DBL_MAX)
        return direction * x < 0 ? copysign(0x1p512, x) : x;
    return nextafter(x, direction * INFINITY);
}

// Moves the probability by 2^-53. One that rounded to 0 or 1 may be anywhere further out.
static double perturb_log_odds(double s, double direction) {
    if (s < UNDERFLOW_LOG_ODDS)
        return direction < 0 ? 2 * s : -LAST_RESOLVED_LOG_ODDS;
    if (s > LAST_RESOLVED_LOG_ODDS + 0.1)
        return direction > 0 ? 16 * s : LAST_RESOLVED_LOG_ODDS;
    return s - log1p(-direction * 0x1p-53 * (1 + exp(s)));
}

static void perturb_values([[maybe_unused]] const void *state, const double *const *in, double *out,
                           size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = perturb_value(in[0][i], choose_direction(in[1][i], in[2][i]));
}

static void perturb_all_log_odds([[maybe_unused]] const void *state, const double *const *in,
                                 double *out, size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = perturb_log_odds(in[0][i], choose_direction(in[1][i], in[2][i]));
}

// The operands are the value, the seed and the salt.
static const Function VALUE_PERTURBATION = {.name = "perturb",
                                            .kernel = perturb_values,
                                            .arity = 3,
                                            .picoseconds = 5000,
                                            .smoothness = SMOOTHNESS_DISCONTINUOUS};
static const Function LOG_ODDS_PERTURBATION = {.name = "perturb",
                                               .kernel = perturb_all_log_odds,
                                               .arity = 3,
                                               .picoseconds = 15000,
                                               .smoothness = SMOOTHNESS_DISCONTINUOUS};

typedef struct {
    const SaturationSite **site_by_node;
    uint32_t seed_coordinate;
    size_t perturbed_count;
} Perturbation;

// A constant that a builder folded into another is not live, and has no replacement.
static NodeId map_site_node(Rewriter *rewriter, NodeId id) {
    double constant;
    return graph_is_constant(rewriter_get_source(rewriter), id, &constant)
               ? make_constant(rewriter_get_target(rewriter), constant)
               : rewriter_get_replacement(rewriter, id);
}

static NodeId perturb_site(Rewriter *rewriter, NodeId id, void *context) {
    Perturbation *perturbation = context;
    NodeId original = rewriter_copy_node(rewriter, id);
    const SaturationSite *site = perturbation->site_by_node[id];
    if (!site)
        return original;
    perturbation->perturbed_count++;

    Graph *g = rewriter_get_target(rewriter);
    NodeId salt = make_constant(g, 0x1p24 * id);
    LoopId loop = graph_get_node(g, original)->loop;
    if (loop != NO_LOOP)
        salt = make_sum(g, salt, graph_get_loop(g, loop)->counter);
    NodeId seed = graph_make_coordinate(g, perturbation->seed_coordinate);
    NodeId x = graph_make_function(
        g, site->is_rounded_log_odds ? &LOG_ODDS_PERTURBATION : &VALUE_PERTURBATION,
        (NodeId[]){original, seed, salt});
    if (site->low != NAN_NODE)
        x = make_max(g, x, map_site_node(rewriter, site->low));
    if (site->high != NAN_NODE)
        x = make_min(g, x, map_site_node(rewriter, site->high));
    for (size_t i = 0; i < G_N_ELEMENTS(site->exact_if_zero); i++)
        if (site->exact_if_zero[i] != NAN_NODE)
            x = make_where(g, map_site_node(rewriter, site->exact_if_zero[i]), x, original);
    return x;
}

Graph *saturation_perturb_graph(const Graph *graph, const NodeId *roots, size_t root_count,
                                SaturationSites sites, const SaturationSite *origin,
                                uint32_t seed_coordinate, NodeId *new_roots) {
    g_autofree const SaturationSite **site_by_node =
        g_new0(const SaturationSite *, graph_get_node_count(graph));
    for (size_t i = 0; i < sites.count; i++)
        if (!origin || saturation_sites_have_same_origin(&sites.items[i], origin))
            site_by_node[sites.items[i].node] = &sites.items[i];
    Perturbation perturbation = {site_by_node, seed_coordinate, 0};
    g_autoptr(Graph) perturbed =
        graph_rewrite_roots(graph, roots, root_count, perturb_site, &perturbation, new_roots);
    return perturbation.perturbed_count > 0 ? g_steal_pointer(&perturbed) : nullptr;
}
