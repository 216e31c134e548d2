// The sites of a model at which a change of the params moves a jump. The derivative of the path
// that a lane takes misses their effect on a mean. A site is a comparison of continuous random
// values, or the draw of a count. A site inside loops has one instance for each iteration.
#pragma once

#include "engine/gradient/score_form.h"
#include "language/model.h"

typedef enum { JUMP_BRANCH, JUMP_COUNT } JumpKind;

typedef struct {
    NodeId node;
    uint32_t first_instance, instance_count; // within its group
} JumpSite;

// The sites of one kind within one top-level loop, or outside all loops.
typedef struct {
    JumpKind kind;
    LoopId outer_loop;
    GArray *sites; // of JumpSite
    uint32_t instance_count;
    // For branches: an array with the value that each instance's margin must exceed, or NAN_NODE
    // for zeros. Tiny distinct thresholds separate branches that would switch at the same point.
    NodeId thresholds;
} JumpGroup;

typedef struct {
    Graph *graph;
    const ModelInfo *info;
    NodeId *outputs;   // the model's reported outputs, in score form
    GPtrArray *groups; // of JumpGroup
} JumpSites;

// Finds the sites of `model`, and appends its score form to its graph. Fails, with the line, at a
// moving jump of any other kind, such as `floor`, and at a simulator call.
JumpSites *jump_sites_new(Model *model, Error *error);

// Frees `sites`, which may be null.
void jump_sites_free(JumpSites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JumpSites, jump_sites_free)

// Fails with the line of `node`, and a message that ends with `reason`. Returns false.
bool jump_sites_reject(const Graph *graph, NodeId node, const char *reason, Error *error);

static inline const JumpSite *jump_group_get_site(const JumpGroup *group, size_t index) {
    return &g_array_index(group->sites, JumpSite, index);
}
