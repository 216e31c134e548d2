// Copies a graph so that it records chosen values from every iteration of its loops. Reverse-mode
// differentiation records its tape this way, and margins inside loops become outputs.
//
// The iterations of a nest of loops are numbered in execution order: iteration i of a loop of n
// trips, within iteration k of the enclosing nest, has the number k * n + i.
#pragma once

#include "ir/rewriter.h"

// Returns the node to record for source node `id`, or NAN_NODE for none. The replacements of `id`
// and its operands in `rewriter` are current. An array is recorded element by element.
typedef NodeId RecordSelector(Rewriter *rewriter, NodeId id, void *context);

// What a record holds for an iteration that a lane does not execute.
typedef enum { SKIPPED_ITERATION_NAN, SKIPPED_ITERATION_UNSPECIFIED } SkippedIteration;

typedef struct Recording Recording;

// Appends to `graph` a copy of what `roots` need, which records what `select` chooses. A record
// that is never read costs nothing at run time. Records count toward the node limit of `graph`, as
// any array does. `graph` must outlive the result.
Recording *recording_new(Graph *graph, const NodeId *roots, size_t root_count,
                         SkippedIteration skipped, RecordSelector *select, void *context);

// Frees `recording`, which may be null.
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

// Returns the rewriter that maps the top-level source nodes to their copies. Its rule must not be
// applied again.
Rewriter *recording_get_rewriter(Recording *recording);

// Returns the record of source node `id`. For a top-level node it is the selected node itself.
// Inside loops it is an array with the selected value of each iteration. For a NODE_LOOP the value
// is the number of iterations that it ran.
NodeId recording_get_record(const Recording *recording, NodeId id);
