// A dataflow analysis of the nearest margins and the polynomial degree of each node.
#include "engine/search/structure.h"

#include <limits.h>
#include <math.h>

#include "ir/passes/bounds.h"
#include "ir/passes/dataflow.h"
#include "ir/scalar.h"

enum { SITE_BIT_COUNT = sizeof(SiteSet) * CHAR_BIT, MAX_CONJUNCTION_COUNT = 256 };

// Up to this degree, a normal input's tail beyond probability 1e-4 has under 1% of the mean.
constexpr double MAX_PLAIN_DEGREE = 4;

typedef struct {
    SiteSet sites;
    double degree; // smooth functions of one operand count as linear
} StructureFact;

struct GraphStructure {
    const Graph *graph;
    Bounds *bounds;
    uint8_t *kinds, *site_bits; // per node: its MarginKind and, if it has one, its bit
    StructureFact *facts;
    GArray *conjunctions;
    double margin_count;
};

static double count_iterations(const Graph *graph, LoopId loop) {
    double count = 1;
    for (; loop != NO_LOOP; loop = graph_get_loop(graph, loop)->parent)
        count *= graph_get_loop(graph, loop)->trip_count;
    return count;
}

static void number_sites(GraphStructure *structure, const Regions *regions) {
    const Graph *graph = structure->graph;
    size_t node_count = graph_get_node_count(graph), site_count = 0, site = 0;
    for (NodeId id = 0; id < node_count; id++) {
        if (regions_is_live(regions, id))
            structure->kinds[id] = (uint8_t)graph_classify_margin(graph, id, structure->bounds);
        site_count += structure->kinds[id] != MARGIN_NONE;
    }
    for (NodeId id = 0; site < site_count; id++) {
        if (structure->kinds[id] == MARGIN_NONE)
            continue;
        structure->site_bits[id] =
            (uint8_t)(site++ * SITE_BIT_COUNT / MAX(site_count, SITE_BIT_COUNT));
        structure->margin_count += count_iterations(graph, graph_get_node(graph, id)->loop);
    }
}

static StructureFact join_facts(StructureFact a, StructureFact b) {
    return (StructureFact){a.sites | b.sites, fmax(a.degree, b.degree)};
}

static StructureFact join_operands(const Graph *graph, NodeId id, const StructureFact *facts) {
    StructureFact joined = {};
    const NodeId *operands = graph_get_operands(graph, id);
    for (size_t i = 0; i < graph_get_node(graph, id)->operand_count; i++)
        joined = join_facts(joined, facts[operands[i]]);
    return joined;
}

static bool is_product(const Node *node) {
    return node->kind == NODE_OPERATION &&
           (node->operation == OP_MULTIPLY || node->operation == OP_CHAIN ||
            node->operation == OP_DIVIDE || node->operation == OP_FMA ||
            node->operation == OP_FMS || node->operation == OP_FNMA);
}

static void transfer_structure(const Graph *graph, NodeId id, void *untyped_facts,
                               const void *context) {
    const GraphStructure *structure = context;
    StructureFact *facts = untyped_facts;
    const Node *node = graph_get_node(graph, id);
    const NodeId *operands = graph_get_operands(graph, id);
    LoopResult result;
    if (dataflow_get_loop_result(graph, id, &result)) {
        facts[id] = facts[result.carried];
        facts[id].sites |= facts[result.guard].sites | facts[result.exit].sites;
        return;
    }
    StructureFact fact = join_operands(graph, id, facts);
    if (node->kind == NODE_COORDINATE)
        fact.degree = 1;
    else if (node->kind == NODE_REQUIRE) // its condition cannot change its value
        fact = facts[operands[0]];
    else if (is_product(node))
        fact.degree = fmax(fact.degree, facts[operands[0]].degree + facts[operands[1]].degree);
    MarginKind kind = structure->kinds[id];
    if (kind == MARGIN_JUMP || kind == MARGIN_KINK)
        fact.sites = 0;
    if (kind != MARGIN_NONE)
        fact.sites |= graph_structure_get_site(structure, id);
    facts[id] = fact;
}

static bool widen_structure(void *fact, const void *other) {
    StructureFact *current = fact, previous = *current;
    *current = join_facts(previous, *(const StructureFact *)other);
    if (previous.degree > 0 && current->degree > previous.degree)
        current->degree = INFINITY;
    return current->sites != previous.sites || current->degree != previous.degree;
}

// Returns the sites that meet in node `id`, if its value needs several of them; otherwise 0.
static SiteSet find_conjunction(const GraphStructure *structure, NodeId id) {
    const Node *node = graph_get_node(structure->graph, id);
    const NodeId *operands = graph_get_operands(structure->graph, id);
    const StructureFact *facts = structure->facts;
    SiteSet first = 0, second = 0;
    LoopResult result;
    if (dataflow_get_loop_result(structure->graph, id, &result)) {
        first = facts[result.guard].sites | facts[result.exit].sites;
        second = facts[result.carried].sites | first;
    } else if (is_product(node) && operands[0] != operands[1]) {
        first = facts[operands[0]].sites;
        second = facts[operands[1]].sites;
    } else if (node->kind == NODE_OPERATION && node->operation == OP_WHERE) {
        first = facts[operands[0]].sites;
        second = facts[operands[1]].sites | facts[operands[2]].sites;
    }
    return first && second ? first | second : 0;
}

static void list_conjunctions(GraphStructure *structure, const Regions *regions) {
    GArray *sets = structure->conjunctions;
    for (NodeId id = 0; id < graph_get_node_count(structure->graph); id++) {
        SiteSet set = regions_is_live(regions, id) ? find_conjunction(structure, id) : 0;
        for (size_t i = sets->len; set && i-- > 0;)
            if (g_array_index(sets, SiteSet, i) == set)
                set = 0;
        if (set && sets->len == MAX_CONJUNCTION_COUNT)
            g_array_index(sets, SiteSet, sets->len - 1) |= set;
        else if (set)
            g_array_append_val(sets, set);
    }
}

GraphStructure *graph_structure_new(const Graph *graph, const NodeId *roots, size_t root_count) {
    g_autoptr(Regions) regions = regions_new(graph, roots, root_count);
    size_t node_count = graph_get_node_count(graph);
    GraphStructure *structure = g_new(GraphStructure, 1);
    *structure = (GraphStructure){graph, graph_compute_bounds(graph, regions),
                                  g_new0(uint8_t, node_count), g_new0(uint8_t, node_count),
                                  .conjunctions = g_array_new(false, false, sizeof(SiteSet))};
    number_sites(structure, regions);
    DataflowAnalysis analysis = {sizeof(StructureFact), transfer_structure, widen_structure,
                                 &(StructureFact){UINT64_MAX, INFINITY}, structure};
    structure->facts = dataflow_solve(graph, regions, &analysis);
    list_conjunctions(structure, regions);
    return structure;
}

void graph_structure_free(GraphStructure *structure) {
    if (!structure)
        return;
    g_free(structure->bounds);
    g_free(structure->kinds);
    g_free(structure->site_bits);
    g_free(structure->facts);
    g_array_unref(structure->conjunctions);
    g_free(structure);
}

bool graph_structure_is_plain(const GraphStructure *structure, NodeId root) {
    return structure->facts[root].sites == 0 && structure->facts[root].degree <= MAX_PLAIN_DEGREE;
}

double graph_structure_get_moments(const GraphStructure *structure, NodeId root) {
    return structure->bounds[root].is_finite ? structure->bounds[root].moments : 0;
}

double graph_structure_count_margins(const GraphStructure *structure) {
    return structure->margin_count;
}

size_t graph_structure_list_steep_terms(const GraphStructure *structure, NodeId *terms) {
    const Graph *graph = structure->graph;
    size_t count = 0;
    for (NodeId id = 0; id < graph_get_node_count(graph) && count < MAX_STEEP_TERM_COUNT; id++) {
        if (structure->facts[id].degree <= MAX_PLAIN_DEGREE ||
            graph_get_node(graph, id)->loop != NO_LOOP ||
            !(graph_is_operation(graph, id, OP_ADD) || graph_is_operation(graph, id, OP_SUBTRACT)))
            continue;
        const NodeId *operands = graph_get_operands(graph, id);
        for (size_t k = 0; k < 2; k++) {
            double other_degree = structure->facts[operands[1 - k]].degree;
            if (other_degree > 0 && other_degree <= MAX_PLAIN_DEGREE &&
                structure->facts[operands[k]].sites == 0)
                terms[count++] = operands[k];
        }
    }
    return count;
}

SiteSet graph_structure_get_site(const GraphStructure *structure, NodeId branch) {
    return (SiteSet)1 << structure->site_bits[branch];
}

SiteSet graph_structure_get_upstream(const GraphStructure *structure, NodeId branch) {
    return join_operands(structure->graph, branch, structure->facts).sites;
}

const GArray *graph_structure_get_conjunctions(const GraphStructure *structure) {
    return structure->conjunctions;
}
