// The reference evaluator: computes one lane of a graph, a node at a time. It is slow, but it shows
// every value and defines the bits that a backend must produce. It calls no simulator, so whatever
// depends on one is NaN. To get the bits of a run, evaluate the graph that graph_fuse returns.
#pragma once

#include "ir/scalar.h"

// The state of an evaluation.
typedef struct Evaluation Evaluation;

typedef struct {
    const double *point; // the coordinates; if null, `get_coordinate` computes them on demand
    double (*get_coordinate)(void *context, uint32_t coordinate);
    const double *parameters; // the run-time parameters, if the graph has any
    // If not null, called at the end of each iteration of each loop, while the nodes inside have
    // that iteration's values.
    void (*observe_iteration)(void *context, const Evaluation *evaluation, LoopId loop);
    void *context;
    uint64_t max_step_count; // if not 0, the evaluation stops after about so many steps
} EvaluationInputs;

// Evaluates the nodes that `roots` need. `graph` must outlive the result.
Evaluation *evaluation_new(const Graph *graph, const NodeId *roots, size_t root_count,
                           const EvaluationInputs *inputs);

// Frees `evaluation`, which may be null.
void evaluation_free(Evaluation *evaluation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluation, evaluation_free)

// Returns the number of steps: the nodes computed in all iterations, and the array elements made.
uint64_t evaluation_count_steps(const Evaluation *evaluation);

// Returns the latest value of the scalar node `id`; NaN if the roots do not need it.
double evaluation_get_value(const Evaluation *evaluation, NodeId id);

// Returns element `index` of the array node `id`, which is a root.
double evaluation_get_element(const Evaluation *evaluation, NodeId id, size_t index);

typedef struct {
    uint32_t line;
    char reason[160]; // such as "sqrt(-0.05) is not a number"
} FailureOrigin;

// Returns where the non-finite value of the top-level scalar `node` originated.
FailureOrigin graph_find_failure_origin(const Graph *graph, NodeId node,
                                        const EvaluationInputs *inputs);
