// Instantiates each group's templates at the root of the selected instance.
#include "engine/gradient/jump_terms.h"

#include "distributions/formulas.h"
#include "engine/gradient/directions.h"
#include "engine/gradient/root_finder.h"
#include "engine/gradient/site_templates.h"
#include "ir/passes/activity.h"

// A random choice of instance adds noise that nets cannot reduce, so small groups avoid it.
enum { MAX_ENUMERATED_INSTANCES = 8 };

// A margin is at its root within this distance in scores; farther, it has jumped across 0.
constexpr double ROOT_TOLERANCE = 1e-7;

// The templates of one group.
typedef struct {
    const JumpSites *sites;
    const JumpGroup *group;
    const GroupDirections *directions;
    const NodeId *scores; // of the lane
    NodeId margin;
    NodeId linearization[2]; // the margin, and its gradient by the parameters and the scores
    const NodeId *forced_outputs;
} GroupTemplates;

// The line of one instance through the lane's point.
typedef struct {
    const GroupTemplates *templates;
    TemplateArguments arguments;
    const NodeId *components; // of the direction
    NodeId lane_position;     // of the lane's point along the line
} InstanceLine;

static NodeId read_element(Graph *graph, NodeId array, size_t index) {
    return graph_make_read(graph, array, make_constant(graph, (double)index));
}

static NodeId make_chain(Graph *graph, NodeId a, NodeId b) {
    return graph_make_binary(graph, OP_CHAIN, a, b);
}

// Adds weight * (f1 - f0) * gradient at `arguments` to `derivatives`. Where a factor is 0, the
// others need not be finite.
static void add_term(const GroupTemplates *templates, TemplateArguments arguments, NodeId weight,
                     NodeId gradient, NodeId *derivatives) {
    Graph *graph = templates->sites->graph;
    const ModelInfo *info = templates->sites->info;
    const size_t count = info->output_count;
    g_autofree NodeId *sides = g_new(NodeId, 2 * count);
    for (unsigned side = 0; side < 2; side++) {
        arguments.placeholders[PLACEHOLDER_SIDE] = make_constant(graph, side);
        score_form_instantiate(graph, templates->forced_outputs, count, &arguments,
                               sides + side * count);
    }
    for (size_t i = 0; i < count; i++) {
        if (sides[i] == sides[count + i])
            continue;
        NodeId jump = make_chain(graph, weight, make_difference(graph, sides[count + i], sides[i]));
        for (size_t k = 0; k < info->parameter_count; k++) {
            NodeId *derivative = &derivatives[i * info->parameter_count + k];
            *derivative = make_sum(graph, *derivative,
                                   make_chain(graph, jump, read_element(graph, gradient, k)));
        }
    }
}

static void add_count_term(const GroupTemplates *templates, TemplateArguments arguments,
                           double multiplicity, NodeId *derivatives) {
    Graph *graph = templates->sites->graph;
    NodeId potential[2];
    score_form_instantiate(graph, templates->linearization, 2, &arguments, potential);
    NodeId is_finite =
        make_less(graph, make_abs(graph, potential[0]), make_constant(graph, DBL_MAX));
    NodeId weight = graph_make_require(graph, make_constant(graph, multiplicity), is_finite,
                                       "a count has no derivative at a probability of 1");
    add_term(templates, arguments, weight, potential[1], derivatives);
}

static TemplateArguments get_line_point(const InstanceLine *line, NodeId position) {
    TemplateArguments arguments = line->arguments;
    arguments.distance =
        make_difference(line->templates->sites->graph, position, line->lane_position);
    return arguments;
}

static NodeId make_line_margin(Graph *graph, NodeId position, const void *context) {
    const InstanceLine *line = context;
    TemplateArguments arguments = get_line_point(line, position);
    NodeId margin;
    score_form_instantiate(graph, &line->templates->margin, 1, &arguments, &margin);
    return margin;
}

// Returns the product of the margin's `gradient` by the scores and `vector`, or its squared length
// if `vector` is null.
static NodeId project_gradient(const JumpSites *sites, NodeId gradient, const NodeId *vector) {
    const ModelInfo *info = sites->info;
    g_autofree NodeId *elements = g_new(NodeId, info->dimension);
    for (size_t i = 0; i < info->dimension; i++)
        elements[i] = read_element(sites->graph, gradient, info->parameter_count + i);
    return graph_make_dot(sites->graph, vector ? vector : elements, elements, info->dimension);
}

// Returns whether the lane's own point agrees with a single crossing at `root`: the margin has the
// sign of its side, and is not constant along the line unless it is in every direction.
static NodeId check_lane(const InstanceLine *line, NodeId root) {
    const GroupTemplates *templates = line->templates;
    Graph *g = templates->sites->graph;
    bool may_be_flat = templates->directions->may_be_flat;
    TemplateArguments arguments = line->arguments;
    arguments.direction = NAN_NODE;
    NodeId margin[2] = {}, zero = make_constant(g, 0);
    score_form_instantiate(g, may_be_flat ? templates->linearization : &templates->margin,
                           may_be_flat ? 2 : 1, &arguments, margin);
    NodeId max_distance = make_constant(g, templates->directions->max_distance);
    NodeId offset = make_difference(g, line->lane_position, root);
    NodeId is_undecided =
        make_max(g, make_less(g, make_abs(g, offset), make_constant(g, ROOT_TOLERANCE)),
                 make_less(g, max_distance, make_abs(g, line->lane_position)));
    NodeId is_valid = make_max(
        g, is_undecided,
        graph_make_binary(g, OP_EQUAL, make_less(g, zero, margin[0]), make_less(g, zero, offset)));
    if (!may_be_flat)
        return is_valid;
    NodeId slope = project_gradient(templates->sites, margin[1], line->components);
    NodeId squared_length = project_gradient(templates->sites, margin[1], nullptr);
    return make_product(g, is_valid,
                        make_max(g, graph_make_binary(g, OP_NOT_EQUAL, slope, zero),
                                 make_less_equal(g, squared_length, zero)));
}

static void add_branch_term(const GroupTemplates *templates, TemplateArguments arguments,
                            double multiplicity, NodeId *derivatives) {
    Graph *g = templates->sites->graph;
    const GroupDirections *directions = templates->directions;
    const size_t dimension = arguments.dimension;
    NodeId instance = arguments.placeholders[PLACEHOLDER_INSTANCE], zero = make_constant(g, 0);
    NodeId row = make_scaled(g, (double)dimension, instance);
    g_autofree NodeId *components = g_new(NodeId, dimension);
    for (size_t i = 0; i < dimension; i++)
        components[i] = graph_make_read(g, directions->directions, make_shifted(g, (double)i, row));
    arguments.direction = graph_make_array(g, components, dimension);
    InstanceLine line = {templates, arguments, components,
                         graph_make_dot(g, components, templates->scores, dimension)};
    RootSolution root = root_finder_solve(
        g, &(RootProblem){make_line_margin, &line, graph_make_read(g, directions->slopes, instance),
                          directions->max_distance});

    arguments = get_line_point(&line, root.position);
    NodeId margin[2];
    score_form_instantiate(g, templates->linearization, 2, &arguments, margin);
    NodeId slope = project_gradient(templates->sites, margin[1], components);
    NodeId tolerance = make_sum(g, make_scaled(g, ROOT_TOLERANCE, slope),
                                make_scaled(g, 4 * DBL_EPSILON, make_abs(g, root.origin_value)));
    NodeId is_root =
        make_product(g, make_less(g, zero, slope), make_less(g, make_abs(g, margin[0]), tolerance));
    NodeId density =
        make_scaled(g, multiplicity, graph_make_unary(g, OP_NORMAL_PDF, root.position));
    NodeId weight = make_where(g, is_root, make_quotient(g, density, slope), zero);
    NodeId is_valid = check_lane(&line, root.position);
    add_term(templates, arguments, weight, margin[1], derivatives);

    const ModelInfo *info = templates->sites->info;
    graph_set_line(g, graph_get_node(g, jump_group_get_site(templates->group, 0)->node)->line);
    for (size_t i = 0; i < info->output_count * info->parameter_count; i++)
        derivatives[i] =
            graph_make_require(g, derivatives[i], is_valid,
                               "a branch that moves with the params must switch only once "
                               "along the direction that was chosen for it");
}

// Returns a uniformly distributed instance. It is taken from the digits of `score` beyond the 24th,
// on which the model's values depend negligibly, so it needs no coordinate of its own.
static NodeId make_random_instance(Graph *graph, NodeId score, uint32_t instance_count) {
    NodeId scaled = make_scaled(graph, 0x1p24 * M_SQRT2, score);
    NodeId fraction = make_difference(graph, scaled, graph_make_unary(graph, OP_FLOOR, scaled));
    return make_min_constant(
        graph, graph_make_unary(graph, OP_FLOOR, make_scaled(graph, instance_count, fraction)),
        instance_count - 1);
}

static bool add_group_terms(GroupTemplates templates, NodeId *derivatives, Error *error) {
    const JumpSites *sites = templates.sites;
    const JumpGroup *group = templates.group;
    Graph *graph = sites->graph;
    const uint32_t dimension = (uint32_t)sites->info->dimension;
    templates.margin = templates.linearization[0] = site_template_make_margin(sites, group);
    DerivativeVariables variables = {(uint32_t)sites->info->parameter_count,
                                     group->kind == JUMP_BRANCH ? dimension + PLACEHOLDER_COUNT
                                                                : 0};
    if (!graph_differentiate_reverse(graph, &templates.linearization[0], &variables,
                                     &templates.linearization[1], error))
        return false;
    g_autofree NodeId *forced_outputs = g_new(NodeId, sites->info->output_count);
    site_template_force_outputs(sites, group, forced_outputs);
    templates.forced_outputs = forced_outputs;

    TemplateArguments arguments = {dimension,
                                   .scores = graph_make_array(graph, templates.scores, dimension)};
    bool is_enumerated = group->instance_count <= MAX_ENUMERATED_INSTANCES;
    for (uint32_t i = 0; i < (is_enumerated ? group->instance_count : 1); i++) {
        if (!graph_check_derivative_size(graph, error))
            return false;
        arguments.placeholders[PLACEHOLDER_INSTANCE] =
            is_enumerated ? make_constant(graph, i)
                          : make_random_instance(graph, templates.scores[0], group->instance_count);
        (group->kind == JUMP_BRANCH ? add_branch_term : add_count_term)(
            &templates, arguments, is_enumerated ? 1 : group->instance_count, derivatives);
    }
    return graph_check_derivative_size(graph, error);
}

bool jump_terms_add(JumpSites *sites, NodeId *derivatives, Error *error) {
    Graph *graph = sites->graph;
    const size_t group_count = sites->groups->len;
    if (group_count == 0)
        return true;
    JumpGroup **groups = (JumpGroup **)sites->groups->pdata;
    g_autofree GroupDirections *directions = g_new0(GroupDirections, group_count);
    for (size_t i = 0; i < group_count; i++)
        if (groups[i]->kind == JUMP_BRANCH &&
            !directions_choose(sites, groups[i], &directions[i], error))
            return false;
    for (size_t i = 0; i < group_count; i++)
        groups[i]->thresholds = directions[i].thresholds;

    g_autofree NodeId *scores = g_new(NodeId, sites->info->dimension);
    for (uint32_t i = 0; i < sites->info->dimension; i++)
        scores[i] = graph_make_unary(graph, OP_NORMAL_QUANTILE, graph_make_coordinate(graph, i));
    for (size_t i = 0; i < group_count; i++)
        if (!add_group_terms((GroupTemplates){sites, groups[i], &directions[i], .scores = scores},
                             derivatives, error))
            return false;
    return true;
}
