// Classifies each discontinuous node of a model by what its operands depend on.
#include "engine/gradient/jump_sites.h"

#include "distributions/solver.h"
#include "ir/passes/activity.h"
#include "ir/passes/dataflow.h"
#include "language/model_extension.h"

// Instances times coordinates: the size of a group's table of directions.
constexpr uint64_t MAX_DIRECTION_ELEMENTS = 1 << 21;

typedef struct {
    JumpSites *sites;
    GHashTable *interpolation_nodes;
    // Per node: whether it depends on a coordinate at all, continuously on a coordinate, and
    // continuously on a param.
    const bool *is_random, *is_continuous, *is_moving;
} SiteSearch;

bool jump_sites_reject(const Graph *graph, NodeId node, const char *reason, Error *error) {
    uint32_t line = graph_get_node(graph, node)->line;
    fail_field(error, ERROR_MODEL, "gradient", "The gradient cannot be estimated: line %u %s", line,
               reason);
    error->line = (int)line;
    return false;
}

static void transfer_randomness(const Graph *graph, NodeId id, void *facts,
                                [[maybe_unused]] const void *context) {
    bool *is_random = facts;
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result)) {
        is_random[id] =
            is_random[result.carried] || is_random[result.guard] || is_random[result.exit];
        return;
    }
    const Node *node = graph_get_node(graph, id);
    is_random[id] = node->kind == NODE_COORDINATE;
    for (size_t i = 0; i < node->operand_count; i++)
        is_random[id] |= is_random[graph_get_operands(graph, id)[i]];
}

static bool has_any_operand(const Graph *graph, NodeId id, size_t count, const bool *property) {
    for (size_t i = 0; i < count; i++)
        if (property[graph_get_operands(graph, id)[i]])
            return true;
    return false;
}

// Returns the number of leading operands in which `node` is discontinuous.
static size_t count_discontinuous_operands(const Node *node) {
    if (node->kind == NODE_OPERATION && node->operation == OP_WHERE)
        return 1;
    bool is_discontinuous =
        node->kind == NODE_SEARCH || (node->kind == NODE_SORT && node->returns_indices) ||
        (node->kind == NODE_FUNCTION && node->function->smoothness == SMOOTHNESS_DISCONTINUOUS) ||
        (node->kind == NODE_OPERATION &&
         operations[node->operation].smoothness == SMOOTHNESS_DISCONTINUOUS);
    return is_discontinuous ? node->operand_count : 0;
}

static JumpGroup *get_group(JumpSites *sites, JumpKind kind, LoopId outer_loop) {
    for (size_t i = sites->groups->len; i-- > 0;) {
        JumpGroup *group = sites->groups->pdata[i];
        if (group->kind == kind && group->outer_loop == outer_loop)
            return group;
    }
    JumpGroup *group = g_new(JumpGroup, 1);
    *group = (JumpGroup){kind, outer_loop, .sites = g_array_new(false, false, sizeof(JumpSite))};
    g_ptr_array_add(sites->groups, group);
    return group;
}

static bool add_site(JumpSites *sites, NodeId id, JumpKind kind, Error *error) {
    const Graph *graph = sites->graph;
    double instance_count = 1;
    LoopId outer_loop = NO_LOOP;
    for (LoopId loop = graph_get_node(graph, id)->loop; loop != NO_LOOP;
         loop = graph_get_loop(graph, loop)->parent) {
        instance_count *= graph_get_loop(graph, loop)->trip_count;
        outer_loop = loop;
    }
    JumpGroup *group = get_group(sites, kind, outer_loop);
    if ((group->instance_count + instance_count) * (double)sites->info->dimension >
        (double)MAX_DIRECTION_ELEMENTS)
        return jump_sites_reject(graph, id,
                                 "has too many jumps that move with the params: their number times "
                                 "the model's dimension exceeds 2^21. Use fewer steps.",
                                 error);
    JumpSite site = {id, group->instance_count, (uint32_t)instance_count};
    g_array_append_val(group->sites, site);
    group->instance_count += site.instance_count;
    return true;
}

static bool classify_count(const SiteSearch *search, NodeId id, Error *error) {
    const Graph *graph = search->sites->graph;
    const Node *node = graph_get_node(graph, id);
    for (unsigned i = 0; i < node->operand_count; i++)
        if (search->is_moving[graph_get_operands(graph, id)[i]] &&
            !solver_has_count_potential(node->function, i))
            return jump_sites_reject(graph, id,
                                     "draws a discrete value, and a param sets an argument other "
                                     "than its mean or its probability.",
                                     error);
    return add_site(search->sites, id, JUMP_COUNT, error);
}

static bool classify_node(const SiteSearch *search, NodeId id, Error *error) {
    const Graph *graph = search->sites->graph;
    const Node *node = graph_get_node(graph, id);
    size_t count = count_discontinuous_operands(node);
    if (!has_any_operand(graph, id, count, search->is_moving) ||
        !has_any_operand(graph, id, count, search->is_random) ||
        g_hash_table_contains(search->interpolation_nodes, GUINT_TO_POINTER(id)))
        return true;
    if (node->kind == NODE_FUNCTION)
        return classify_count(search, id, error);
    if (!has_any_operand(graph, id, count, search->is_continuous))
        return jump_sites_reject(graph, id,
                                 "branches on a discrete random value that depends on the params, "
                                 "so the mean is a step function of them.",
                                 error);
    if (node->kind == NODE_OPERATION &&
        (node->operation == OP_LESS || node->operation == OP_LESS_EQUAL))
        return add_site(search->sites, id, JUMP_BRANCH, error);
    return jump_sites_reject(graph, id,
                             "has a jump that moves with the params, in rounding, a search, a test "
                             "of equality or the like. Write it with `<` or `>`.",
                             error);
}

static bool classify_nodes(JumpSites *sites, GHashTable *interpolation_nodes, Error *error) {
    const Graph *graph = sites->graph;
    const ModelInfo *info = sites->info;
    g_autoptr(Regions) regions = regions_new(graph, sites->outputs, info->output_count);
    for (NodeId id = 0; id < graph_get_node_count(graph); id++)
        if (graph_get_node(graph, id)->kind == NODE_CALL && regions_is_live(regions, id))
            return jump_sites_reject(graph, id, "calls a simulator, which has no derivative.",
                                     error);
    DataflowAnalysis randomness = {sizeof(bool), transfer_randomness, dataflow_widen_flag,
                                   .weakest_fact = &(bool){true}};
    g_autofree bool *is_random = dataflow_solve(graph, regions, &randomness);
    g_autofree bool *is_continuous =
        graph_find_active_nodes(graph, sites->outputs, info->output_count,
                                &(DerivativeVariables){0, (uint32_t)info->dimension}, error);
    g_autofree bool *is_moving =
        graph_find_active_nodes(graph, sites->outputs, info->output_count,
                                &(DerivativeVariables){(uint32_t)info->parameter_count, 0}, error);
    SiteSearch search = {sites, interpolation_nodes, is_random, is_continuous, is_moving};
    for (NodeId id = 0; id < graph_get_node_count(graph); id++)
        if (regions_is_live(regions, id) && !classify_node(&search, id, error))
            return false;
    return true;
}

static void free_group(void *group) {
    g_array_unref(((JumpGroup *)group)->sites);
    g_free(group);
}

JumpSites *jump_sites_new(Model *model, Error *error) {
    const ModelInfo *info = model_get_info(model);
    g_autoptr(JumpSites) sites = g_new(JumpSites, 1);
    *sites = (JumpSites){model_get_mutable_graph(model), info,
                         g_memdup2(info->output_nodes, info->output_count * sizeof(NodeId)),
                         g_ptr_array_new_with_free_func(free_group)};
    g_autoptr(GHashTable) interpolation_nodes = model_find_interpolation_nodes(model);
    score_form_convert(sites->graph, sites->outputs, info->output_count, interpolation_nodes);
    return graph_check_derivative_size(sites->graph, error) &&
                   classify_nodes(sites, interpolation_nodes, error)
               ? g_steal_pointer(&sites)
               : nullptr;
}

void jump_sites_free(JumpSites *sites) {
    if (!sites)
        return;
    g_ptr_array_unref(sites->groups);
    g_free(sites->outputs);
    g_free(sites);
}
