// Extends a compiled model.
#include "language/model_extension.h"

#include "ir/passes/smoothness.h"
#include "language/compiled.h"

Graph *model_get_mutable_graph(Model *model) {
    return model->graph;
}

GHashTable *model_find_interpolation_nodes(const Model *model) {
    GHashTable *nodes = g_hash_table_new(nullptr, nullptr);
    const KnotLookup *lookups = model->knot_lookups;
    for (size_t i = 0; i < model->knot_lookup_count; i++)
        g_hash_table_add(nodes, GUINT_TO_POINTER(lookups[i].node));
    for (size_t i = 0; i < model->knot_lookup_count; i++)
        if (!lookups[i].is_continuous)
            g_hash_table_remove(nodes, GUINT_TO_POINTER(lookups[i].node));
    return nodes;
}

void model_extend_outputs(Model *model, const NodeId *nodes, size_t count) {
    Arena *arena = graph_get_arena(model->graph);
    ModelInfo *info = &model->info;
    model->lowered_outputs = model_get_lowered_outputs(model);
    info->output_nodes = model->output_nodes = arena_copy(arena, nodes, count, sizeof *nodes);
    info->hidden_count = count - info->output_count;
    Smoothness *smoothness = ARENA_NEW(arena, Smoothness, count);
    graph_find_smoothness(model->graph, nodes, count, smoothness);
    info->smoothness = smoothness;
}

NodeList model_get_lowered_outputs(const Model *model) {
    const ModelInfo *info = &model->info;
    return model->lowered_outputs.items
               ? model->lowered_outputs
               : (NodeList){info->output_nodes, info->output_count + info->hidden_count};
}
