// Applies a rule to the live nodes of a graph. If the target is the source, making a node moves the
// source's storage, so no pointer into it is held across a call that builds.
#include "ir/rewriter.h"

#include "ir/internal.h"

struct Rewriter {
    const Graph *source;
    Graph *target;
    Regions *regions;
    NodeId *replacements; // per source node
    GArray *operands;     // of NodeId: the replaced operands of the node being copied
    RewriteRule *rule;
    void *context;
};

Rewriter *rewriter_new(const Graph *source, const NodeId *roots, size_t root_count, Graph *target,
                       RewriteRule *rule, void *context) {
    Rewriter *rewriter = g_new(Rewriter, 1);
    *rewriter = (Rewriter){
        .source = source,
        .target = target,
        .regions = regions_new(source, roots, root_count),
        .replacements = g_new0(NodeId, graph_get_node_count(source)),
        .operands = g_array_new(false, false, sizeof(NodeId)),
        .rule = rule,
        .context = context,
    };
    return rewriter;
}

void rewriter_free(Rewriter *rewriter) {
    if (!rewriter)
        return;
    regions_free(rewriter->regions);
    g_free(rewriter->replacements);
    g_array_unref(rewriter->operands);
    g_free(rewriter);
}

void rewriter_rewrite_body(Rewriter *rewriter, LoopId loop) {
    const Graph *source = rewriter->source;
    NodeList nodes = regions_get_nodes(rewriter->regions, loop);
    for (size_t i = 0; i < nodes.count && !graph_is_exhausted(rewriter->target); i++) {
        NodeId id = nodes.items[i];
        const Node *node = get_node(source, id);
        if (node->kind == NODE_COUNTER || node->kind == NODE_CARRIED)
            continue;
        const Node *producer =
            node->kind == NODE_RESULT ? get_node(source, graph_get_operands(source, id)[0]) : node;
        if (producer != node && producer->kind == NODE_LOOP) {
            rewriter->replacements[id] =
                rewriter->replacements[graph_get_carried(source, producer->index, node->index)];
            continue;
        }
        graph_set_line(rewriter->target, node->line);
        rewriter->replacements[id] = rewriter->rule(rewriter, id, rewriter->context);
    }
}

NodeId rewriter_get_replacement(const Rewriter *rewriter, NodeId id) {
    return rewriter->replacements[id];
}

void rewriter_set_replacement(Rewriter *rewriter, NodeId id, NodeId replacement) {
    rewriter->replacements[id] = replacement;
}

void rewriter_get_operands(const Rewriter *rewriter, NodeId id, NodeId *operands) {
    const NodeId *source_operands = graph_get_operands(rewriter->source, id);
    for (size_t i = 0; i < get_node(rewriter->source, id)->operand_count; i++)
        operands[i] = rewriter->replacements[source_operands[i]];
}

LoopId rewriter_begin_loop(Rewriter *rewriter, NodeId id) {
    const Graph *source = rewriter->source;
    NodeId *replacements = rewriter->replacements;
    LoopId source_loop = get_node(source, id)->index;
    const Loop loop = *graph_get_loop(source, source_loop);
    LoopId copy = graph_begin_loop(rewriter->target, loop.trip_count);
    replacements[loop.counter] = graph_get_loop(rewriter->target, copy)->counter;
    for (uint32_t k = 0; k < loop.carried_count; k++) {
        NodeId carried = graph_get_carried(source, source_loop, k);
        if (regions_is_live(rewriter->regions, carried))
            replacements[carried] = graph_make_carried(
                rewriter->target, copy, replacements[graph_get_operands(source, carried)[0]]);
    }
    return copy;
}

static void end_loop(Rewriter *rewriter, NodeId id, LoopId copy, NodeId guard, NodeId exit) {
    const Graph *source = rewriter->source;
    Graph *target = rewriter->target;
    NodeId *replacements = rewriter->replacements;
    const Node node = *get_node(source, id);
    uint32_t carried_count = graph_get_loop(source, node.index)->carried_count;
    for (uint32_t k = 0; k < carried_count; k++) {
        NodeId carried = graph_get_carried(source, node.index, k);
        if (regions_is_live(rewriter->regions, carried))
            graph_set_next(target, replacements[carried],
                           replacements[graph_get_next(source, carried)]);
    }
    bool is_exhausted = graph_is_exhausted(target); // the body's replacements may then be stale
    graph_set_line(target, node.line);
    graph_end_loop(target, copy, guard, is_exhausted ? NAN_NODE : exit);
    for (uint32_t k = 0; k < carried_count; k++) {
        NodeId carried = graph_get_carried(source, node.index, k);
        if (regions_is_live(rewriter->regions, carried))
            replacements[carried] = graph_make_final(target, replacements[carried]);
    }
}

void rewriter_end_loop(Rewriter *rewriter, NodeId id, LoopId copy) {
    const NodeId *operands = graph_get_operands(rewriter->source, id);
    end_loop(rewriter, id, copy, rewriter->replacements[operands[LOOP_GUARD]],
             rewriter->replacements[operands[LOOP_EXIT]]);
}

void rewriter_end_unmasked_loop(Rewriter *rewriter, NodeId id, LoopId copy) {
    NodeId guard = graph_make_constant(rewriter->target, 1);
    end_loop(rewriter, id, copy, guard, graph_make_constant(rewriter->target, 0));
}

static NodeId copy_loop(Rewriter *rewriter, NodeId id) {
    LoopId copy = rewriter_begin_loop(rewriter, id);
    rewriter_rewrite_body(rewriter, get_node(rewriter->source, id)->index);
    rewriter_end_loop(rewriter, id, copy);
    return graph_get_loop(rewriter->target, copy)->node;
}

static NodeId copy_call(Graph *target, const Node *node, const NodeId *operands) {
    g_autofree NodeId *results = g_new(NodeId, node->call.result_count);
    graph_make_call(target, node->call.simulator, operands[0], operands + 1,
                    node->operand_count - 1, results, node->call.result_count);
    return graph_is_exhausted(target) ? NAN_NODE : graph_get_operands(target, results[0])[0];
}

NodeId rewriter_copy_node(Rewriter *rewriter, NodeId id) {
    Node node = *get_node(rewriter->source, id);
    if (node.kind == NODE_LOOP)
        return copy_loop(rewriter, id);
    if (node.kind == NODE_CONSTANT && rewriter->target == rewriter->source)
        return id;

    if (rewriter->operands->len < node.operand_count)
        g_array_set_size(rewriter->operands, node.operand_count);
    NodeId *operands = (void *)rewriter->operands->data;
    const NodeId *source_operands = graph_get_operands(rewriter->source, id);
    bool is_unchanged = rewriter->target == rewriter->source;
    for (size_t i = 0; i < node.operand_count; i++) {
        operands[i] = rewriter->replacements[source_operands[i]];
        is_unchanged &= operands[i] == source_operands[i];
    }
    if (node.kind == NODE_CALL)
        return copy_call(rewriter->target, &node, operands);
    if (is_unchanged)
        return id;
    node.loop = NO_LOOP;
    return graph_fold_or_insert(rewriter->target, node, operands, node.operand_count);
}

const Regions *rewriter_get_regions(const Rewriter *rewriter) {
    return rewriter->regions;
}

const Graph *rewriter_get_source(const Rewriter *rewriter) {
    return rewriter->source;
}

Graph *rewriter_get_target(const Rewriter *rewriter) {
    return rewriter->target;
}

Graph *graph_rewrite_roots(const Graph *source, const NodeId *roots, size_t root_count,
                           RewriteRule *rule, void *context, NodeId *new_roots) {
    Graph *target = graph_new_derived(source, UINT64_MAX);
    g_autoptr(Rewriter) rewriter = rewriter_new(source, roots, root_count, target, rule, context);
    rewriter_rewrite_body(rewriter, NO_LOOP);
    for (size_t i = 0; i < root_count; i++)
        new_roots[i] = rewriter->replacements[roots[i]];
    return target;
}

static NodeId copy_unchanged(Rewriter *rewriter, NodeId id, [[maybe_unused]] void *context) {
    return rewriter_copy_node(rewriter, id);
}

Graph *graph_copy_roots(const Graph *source, const NodeId *roots, size_t root_count,
                        NodeId *new_roots) {
    return graph_rewrite_roots(source, roots, root_count, copy_unchanged, nullptr, new_roots);
}
