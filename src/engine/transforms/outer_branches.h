// The outermost branches of an output: its kinks and jumps that only smooth operations follow. Each
// is given by a margin, a value that changes sign at the branch. Conditions that must all hold for
// a product to be non-zero count as one branch, whose margin is the least of theirs.
//
// A frozen `alignment` names a branch by its index here, so a change raises NUMERICS_VERSION.
#pragma once

#include "language/model.h"

enum { MAX_OUTER_BRANCH_COUNT = 4 };

typedef struct {
    Graph *graph; // a copy of the part of the model's graph that the output needs
    // The output, followed by the margins. An output with more branches than this holds has none.
    NodeId roots[1 + MAX_OUTER_BRANCH_COUNT];
    size_t branch_count;
} OuterBranches;

// Returns the branches of `output` of `model`, which threads may share. The caller clears them.
OuterBranches outer_branches_find(const ModelInfo *model, size_t output);

// Frees the graph of `branches`.
void outer_branches_clear(OuterBranches *branches);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OuterBranches, outer_branches_clear)
