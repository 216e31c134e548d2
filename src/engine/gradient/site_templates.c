// One rewrite rule that numbers the instances of every site, forces the selected one, and carries
// its margin out of the loops.
#include "engine/gradient/site_templates.h"

#include "distributions/solver.h"
#include "ir/algebra.h"
#include "ir/rewriter.h"

typedef struct {
    const JumpGroup *group;
    uint32_t first_instance;
} SiteEntry;

typedef struct {
    Graph *graph;
    const JumpGroup *group;
    SiteEntry *entries; // per source node; zero unless it is a site
    bool *has_sites;    // per source loop: whether it contains a site of `group`
    NodeId instance;
    NodeId side;      // NAN_NODE if the margin is requested, and nothing is forced
    NodeId iteration; // the number of the current iteration within the nest of open loops
    NodeId margin;    // of the selected instance, if it has been passed
} SiteRewrite;

static NodeId rewrite_loop(SiteRewrite *rewrite, Rewriter *rewriter, NodeId id) {
    Graph *graph = rewrite->graph;
    LoopId source = graph_get_node(graph, id)->index;
    LoopId loop = rewriter_begin_loop(rewriter, id);
    const Loop info = *graph_get_loop(graph, loop);
    bool carries_margin = rewrite->side == NAN_NODE && rewrite->has_sites[source];
    NodeId outer_iteration = rewrite->iteration, carried = NAN_NODE;
    rewrite->iteration =
        make_sum(graph, make_scaled(graph, info.trip_count, outer_iteration), info.counter);
    if (carries_margin)
        rewrite->margin = carried = graph_make_carried(graph, loop, rewrite->margin);
    rewriter_rewrite_body(rewriter, source);
    if (carries_margin)
        graph_set_next(graph, carried, rewrite->margin);
    if (carries_margin && source == rewrite->group->outer_loop)
        rewriter_end_unmasked_loop(rewriter, id, loop);
    else
        rewriter_end_loop(rewriter, id, loop);
    if (carries_margin)
        rewrite->margin = graph_make_final(graph, carried);
    rewrite->iteration = outer_iteration;
    return NAN_NODE;
}

static NodeId rewrite_site(SiteRewrite *rewrite, Rewriter *rewriter, NodeId id) {
    Graph *graph = rewrite->graph;
    const SiteEntry *entry = &rewrite->entries[id];
    NodeId instance = make_shifted(graph, entry->first_instance, rewrite->iteration);
    NodeId value = rewriter_copy_node(rewriter, id), margin, operands[MAX_OPERANDS] = {};
    rewriter_get_operands(rewriter, id, operands);
    if (entry->group->kind == JUMP_COUNT) {
        margin = solver_make_count_potential(graph, graph_get_node(graph, id)->function, operands,
                                             value);
    } else {
        margin = make_difference(graph, operands[1], operands[0]);
        if (entry->group->thresholds != NAN_NODE) {
            margin = make_difference(graph, margin,
                                     graph_make_read(graph, entry->group->thresholds, instance));
            value = graph_make_binary(graph, graph_get_node(graph, id)->operation,
                                      make_constant(graph, 0), margin);
        }
    }
    if (entry->group != rewrite->group)
        return value;
    NodeId is_selected = graph_make_binary(graph, OP_EQUAL, rewrite->instance, instance);
    if (rewrite->side == NAN_NODE) {
        rewrite->margin = make_where(graph, is_selected, margin, rewrite->margin);
        return value;
    }
    return entry->group->kind == JUMP_COUNT
               ? make_sum(graph, value, make_product(graph, is_selected, rewrite->side))
               : make_where(graph, is_selected, rewrite->side, value);
}

static NodeId rewrite_node(Rewriter *rewriter, NodeId id, void *context) {
    SiteRewrite *rewrite = context;
    if (graph_get_node(rewrite->graph, id)->kind == NODE_LOOP)
        return rewrite_loop(rewrite, rewriter, id);
    return rewrite->entries[id].group ? rewrite_site(rewrite, rewriter, id)
                                      : rewriter_copy_node(rewriter, id);
}

static void index_sites(const JumpSites *sites, SiteRewrite *rewrite) {
    for (size_t i = 0; i < sites->groups->len; i++) {
        const JumpGroup *group = sites->groups->pdata[i];
        for (size_t k = 0; k < group->sites->len; k++) {
            const JumpSite *site = jump_group_get_site(group, k);
            rewrite->entries[site->node] = (SiteEntry){group, site->first_instance};
            for (LoopId loop = graph_get_node(sites->graph, site->node)->loop;
                 group == rewrite->group && loop != NO_LOOP;
                 loop = graph_get_loop(sites->graph, loop)->parent)
                rewrite->has_sites[loop] = true;
        }
    }
}

// Returns the selected margin if `outputs` is null, and otherwise writes the forced outputs.
static NodeId rewrite_sites(const JumpSites *sites, const JumpGroup *group, NodeId *outputs) {
    Graph *graph = sites->graph;
    const uint32_t dimension = (uint32_t)sites->info->dimension;
    g_autofree SiteEntry *entries = g_new0(SiteEntry, graph_get_node_count(graph));
    g_autofree bool *has_sites = g_new0(bool, graph_get_loop_count(graph));
    SiteRewrite rewrite = {
        .graph = graph,
        .group = group,
        .entries = entries,
        .has_sites = has_sites,
        .instance = graph_make_coordinate(graph, dimension + PLACEHOLDER_INSTANCE),
        .side = outputs ? graph_make_coordinate(graph, dimension + PLACEHOLDER_SIDE) : NAN_NODE,
        .iteration = make_constant(graph, 0),
        .margin = make_constant(graph, 1),
    };
    index_sites(sites, &rewrite);
    g_autoptr(Rewriter) rewriter = rewriter_new(graph, sites->outputs, sites->info->output_count,
                                                graph, rewrite_node, &rewrite);
    rewriter_rewrite_body(rewriter, NO_LOOP);
    for (size_t i = 0; outputs && i < sites->info->output_count; i++)
        outputs[i] = rewriter_get_replacement(rewriter, sites->outputs[i]);
    return rewrite.margin;
}

NodeId site_template_make_margin(const JumpSites *sites, const JumpGroup *group) {
    return rewrite_sites(sites, group, nullptr);
}

void site_template_force_outputs(const JumpSites *sites, const JumpGroup *group, NodeId *outputs) {
    rewrite_sites(sites, group, outputs);
}
