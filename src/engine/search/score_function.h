// A model as a function of normal scores: coordinate u of the unit cube is normal_cdf(z). It
// evaluates the model's outputs, its margins and chosen gradients at arbitrary points. A normal
// input reads z itself, so it is exact in both tails; other inputs see u within [2^-53, 1 - 2^-53].
//
// A point's *values* are the outputs followed by the margins. A ScoreFunction is immutable, so
// threads share it. A ScoreEvaluator belongs to one thread at a time.
#pragma once

#include "ir/passes/margins.h"

typedef struct {
    const Graph *graph;  // must outlive the function
    const NodeId *roots; // the outputs
    size_t root_count;
    size_t dimension;
    const double *parameters; // the run-time parameters, which must outlive the function
    // The most margins to expose. If there are more, evenly spaced iterations of loops, and then
    // evenly spaced nodes, are kept. Each narrow cell of a table adds one more, of MARGIN_POLE,
    // while there are fewer.
    size_t max_margin_count;
    bool has_gradients;     // whether score_evaluator_differentiate is needed
    size_t unexposed_count; // this many of the last roots contribute no margins
    size_t tail_count;      // and this many of those are not outputs, but margins of MARGIN_TAIL
} ScoreSource;

// One scalar margin: that of a node, in one iteration of its loops.
typedef struct {
    MarginKind kind;
    NodeId branch; // in the source's graph, which gives its operation and line
} ScoreMargin;

typedef struct {
    size_t dimension, output_count, margin_count;
    size_t value_count; // output_count + margin_count
    const ScoreMargin *margins;
    bool has_all_margins;
    // False if gradients were not requested, or would exceed MAX_SCORE_EVALUATOR_BYTES.
    bool has_gradients;
    double nanoseconds, gradient_nanoseconds; // estimated, per point; machine-independent
} ScoreFunctionInfo;

// The memory of each of an evaluator's two executors is at most this.
enum { MAX_SCORE_EVALUATOR_BYTES = 32 << 20 };

typedef struct ScoreFunction ScoreFunction;
typedef struct ScoreEvaluator ScoreEvaluator;

// Compiles `source`, whose graph is not modified and may be shared. Returns null if an output calls
// a simulator, or if the outputs alone exceed MAX_SCORE_EVALUATOR_BYTES.
ScoreFunction *score_function_new(const ScoreSource *source);

// Frees `function`, which may be null.
void score_function_free(ScoreFunction *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScoreFunction, score_function_free)

// Returns the properties of `function`, which owns them.
const ScoreFunctionInfo *score_function_get_info(const ScoreFunction *function);

// Returns an evaluator of `function`, which must outlive it.
ScoreEvaluator *score_evaluator_new(const ScoreFunction *function);

// Frees `evaluator`, which may be null.
void score_evaluator_free(ScoreEvaluator *evaluator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScoreEvaluator, score_evaluator_free)

// Evaluates any `count` of `points`, which are rows of `dimension` scores, and writes a row of
// `value_count` to `values` for each. A failed value, or a margin that is not executed, is NaN.
void score_evaluator_evaluate(ScoreEvaluator *evaluator, const double *points, size_t count,
                              double *values);

// Writes value number targets[i] at point i to target_values[i], and its gradient by the scores to
// row i of `gradients`, which has `dimension` columns. Requires `has_gradients`. Comparisons and
// discrete draws have the derivative 0.
void score_evaluator_differentiate(ScoreEvaluator *evaluator, const double *points,
                                   const uint32_t *targets, size_t count, double *target_values,
                                   double *gradients);
