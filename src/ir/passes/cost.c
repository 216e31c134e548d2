// Sums the costs of the live nodes, each weighted by the iterations of the loops around it.
#include "ir/passes/cost.h"

#include "ir/evaluate.h"

// Costs per lane, in picoseconds.
enum {
    UNIFORM_PICOSECONDS = 10, // one scalar operation, shared by a block
    DOT_TERM_PICOSECONDS = 20,
    COPY_PICOSECONDS = 200,        // of one array element
    INDEXED_PICOSECONDS = 1000,    // an access at an index that differs between lanes
    COMPARATOR_PICOSECONDS = 120,  // of a sorting network
    SEARCH_STEP_PICOSECONDS = 500, // of a binary search
    CALL_PICOSECONDS = 1000,
};

enum {
    // A pass over fewer lanes takes about as long as one over EFFICIENT_LANE_COUNT, and a workspace
    // of WORKSPACE_VALUE_COUNT doubles limits the lanes of a graph with large arrays.
    EFFICIENT_LANE_COUNT = 96,
    MIN_LANE_COUNT = 8,
    WORKSPACE_VALUE_COUNT = 4 << 20,
    // Exits are sampled at SAMPLE_COUNT points, for at most MAX_SAMPLE_STEPS node evaluations in
    // all.
    SAMPLE_COUNT = 8,
    MAX_SAMPLE_STEPS = 1 << 18,
    // The longest run among a block's lanes, relative to the longest in the sample.
    SAMPLE_MARGIN = 2,
    // Sampling is skipped if the whole graph costs less than this at its trip counts.
    MIN_SAMPLED_NANOSECONDS = 4000,
};

constexpr double MAX_EXACT_COUNT = 0x1p53;

static double get_node_picoseconds(const Graph *graph, NodeId id) {
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    if (node->is_uniform)
        return node->loop == NO_LOOP ? 0 : UNIFORM_PICOSECONDS;
    switch ((NodeKind)node->kind) {
    case NODE_OPERATION:
    case NODE_REQUIRE:
        return operations[node->operation].picoseconds;
    case NODE_FUNCTION:
        return node->function->picoseconds;
    case NODE_DOT:
        return (double)node->operand_count * DOT_TERM_PICOSECONDS;
    case NODE_ARRAY:
        return (double)node->length * COPY_PICOSECONDS;
    case NODE_READ:
    case NODE_WRITE:
        return graph_get_node(graph, operands[1])->is_uniform ? COPY_PICOSECONDS
                                                              : INDEXED_PICOSECONDS;
    case NODE_SEARCH:
        return g_bit_storage(graph_get_node(graph, operands[0])->length) * SEARCH_STEP_PICOSECONDS;
    case NODE_SORT: {
        double level_count = g_bit_storage(node->length);
        return node->length * level_count * level_count / 4 * COMPARATOR_PICOSECONDS;
    }
    case NODE_CALL:
        return CALL_PICOSECONDS;
    case NODE_CARRIED:
        return operations[OP_ADD].picoseconds;
    case NODE_CONSTANT:
    case NODE_PARAMETER:
    case NODE_COORDINATE:
    case NODE_DATA:
    case NODE_COUNTER:
    case NODE_LOOP:
    case NODE_RESULT:
        break;
    }
    return 0;
}

// Adds `count` times `weight` to `total`.
static void add_saturating(uint64_t *total, double weight, uint64_t count) {
    *total = (uint64_t)MIN((double)*total + weight * (double)count, MAX_EXACT_COUNT);
}

// Returns the cost if loop k runs iteration_counts[k] times whenever it is reached.
static GraphCost sum_costs(const Graph *graph, const Regions *regions,
                           const double *iteration_counts) {
    GraphCost cost = {};
    double picoseconds = 0, array_value_count = 0;
    g_autofree double *weights = g_new(double, graph_get_loop_count(graph));
    for (LoopId loop = 0; loop < graph_get_loop_count(graph); loop++) {
        double outer_weight = loop == NO_LOOP ? 1 : weights[graph_get_loop(graph, loop)->parent];
        double weight = weights[loop] = MIN(outer_weight * iteration_counts[loop], MAX_EXACT_COUNT);
        NodeList nodes = regions_get_nodes(regions, loop);
        for (size_t i = 0; i < nodes.count; i++) {
            const Node *node = graph_get_node(graph, nodes.items[i]);
            picoseconds += weight * get_node_picoseconds(graph, nodes.items[i]);
            if (node->kind == NODE_COORDINATE)
                cost.expected_draw_count += weight;
            if (node->kind == NODE_FUNCTION)
                cost.table_error = MAX(cost.table_error, node->function->relative_error);
            if (node->kind == NODE_ARRAY || node->kind == NODE_SORT)
                array_value_count += node->length;
            if (node->kind == NODE_CALL) {
                add_saturating(&cost.call_count, weight, 1);
                add_saturating(&cost.call_input_count, weight, node->operand_count - 1);
                add_saturating(&cost.call_result_count, weight, node->call.result_count);
            }
        }
    }
    double lane_count = MAX(WORKSPACE_VALUE_COUNT / MAX(array_value_count, 1), MIN_LANE_COUNT);
    cost.nanoseconds = picoseconds / 1000 * MAX(1, EFFICIENT_LANE_COUNT / lane_count);
    return cost;
}

typedef struct {
    const Graph *graph;
    uint64_t index;        // of the sample point
    uint32_t *max_lengths; // per loop: the iterations of its longest run
} ExitSample;

// Returns a fixed pseudo-random coordinate, by SplitMix64's output function.
static double get_sample_coordinate(void *context, uint32_t coordinate) {
    const ExitSample *sample = context;
    uint64_t bits = (sample->index << 32 | coordinate) * 0x9e3779b97f4a7c15 + 1;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)(bits >> 11 | 1) * 0x1p-53;
}

static void record_iteration(void *context, const Evaluation *evaluation, LoopId loop) {
    ExitSample *sample = context;
    double counter = evaluation_get_value(evaluation, graph_get_loop(sample->graph, loop)->counter);
    sample->max_lengths[loop] = MAX(sample->max_lengths[loop], (uint32_t)counter + 1);
}

// Lowers `iteration_counts` for the loops that exit early at every sample point. A loop that no
// point enters, and every loop if the step budget ends, keeps its trip count.
static void sample_exits(const Graph *graph, const NodeId *exits, size_t exit_count,
                         double *iteration_counts) {
    g_autofree uint32_t *max_lengths = g_new0(uint32_t, graph_get_loop_count(graph));
    ExitSample sample = {.graph = graph, .max_lengths = max_lengths};
    EvaluationInputs inputs = {.get_coordinate = get_sample_coordinate,
                               .observe_iteration = record_iteration,
                               .context = &sample,
                               .max_step_count = MAX_SAMPLE_STEPS};
    for (; sample.index < SAMPLE_COUNT; sample.index++) {
        g_autoptr(Evaluation) evaluation = evaluation_new(graph, exits, exit_count, &inputs);
        if (evaluation_count_steps(evaluation) >= inputs.max_step_count)
            return;
        inputs.max_step_count -= evaluation_count_steps(evaluation);
    }
    for (LoopId loop = 1; loop < graph_get_loop_count(graph); loop++) {
        if (max_lengths[loop] > 0)
            iteration_counts[loop] =
                MIN(iteration_counts[loop], (double)SAMPLE_MARGIN * max_lengths[loop]);
    }
}

static bool has_parameters(const Graph *graph, const Regions *regions) {
    NodeList nodes = regions_get_nodes(regions, NO_LOOP);
    bool found = false;
    for (size_t i = 0; i < nodes.count; i++)
        found |= graph_get_node(graph, nodes.items[i])->kind == NODE_PARAMETER;
    return found;
}

GraphCost graph_estimate_cost(const Graph *graph, const NodeId *roots, size_t root_count) {
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    size_t loop_count = graph_get_loop_count(graph), exit_count = 0;
    g_autofree double *iteration_counts = g_new(double, loop_count);
    g_autofree NodeId *exits = g_new(NodeId, loop_count);
    for (LoopId id = 0; id < loop_count; id++) {
        const Loop *loop = graph_get_loop(graph, id);
        iteration_counts[id] = loop->trip_count;
        if (id != NO_LOOP && regions_is_live(regions, loop->node) &&
            !graph_is_constant(graph, graph_get_operands(graph, loop->node)[LOOP_EXIT], nullptr))
            exits[exit_count++] = loop->node;
    }
    GraphCost cost = sum_costs(graph, regions, iteration_counts);
    if (exit_count == 0 || cost.nanoseconds < MIN_SAMPLED_NANOSECONDS || cost.call_count > 0 ||
        has_parameters(graph, regions))
        return cost;
    sample_exits(graph, exits, exit_count, iteration_counts);
    return sum_costs(graph, regions, iteration_counts);
}
