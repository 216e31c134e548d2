// The intermediate representation: a graph of pure operations on doubles, in static single
// assignment form. One evaluation of the graph is a "lane"; a backend runs many lanes at once.
//
// - Nodes are numbered as they are made, so operands precede their users.
// - A node's value is a scalar or, if `length` > 0, an immutable array of scalars.
// - Equal nodes are shared (hash-consed), and operations on constants are folded by the kernels
//   that a run uses.
// - A loop is a region. Each node records the innermost loop on which it depends, so a
//   loop-invariant node is outside the loop wherever it was made.
// - There are no traps. An invalid operation gives NaN, which propagates through every node except
//   the branch that OP_WHERE discards. So a branch that is not taken cannot fail an evaluation.
//
// A graph is not thread-safe while it is being built. Afterwards threads may share it.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "kernels/math/math.h"

typedef struct Graph Graph;
typedef uint32_t NodeId;
typedef uint32_t LoopId;

enum {
    NAN_NODE = 0, // the first node of every graph: a NaN constant
    NO_LOOP = 0,  // the top-level region
};

// Scalar nodes with a shape, stored by rows.
typedef struct {
    Shape shape;
    NodeId *items;
} Tensor;

typedef struct Function Function;

// Makes the partial derivative of `function` by operand `index`, and returns it. `value` is the
// node of the function at `operands`.
typedef NodeId FunctionDerivative(Graph *graph, const Function *function, const NodeId *operands,
                                  NodeId value, unsigned index);

// A pure scalar function that is not in the operation table, such as a quantile table. Its kernel
// must accept any operands, NaN included: it also runs on lanes whose values are discarded.
struct Function {
    const char *name;
    ArrayKernel *kernel;
    const void *state;     // passed to `kernel`
    unsigned arity;        // at most MAX_OPERANDS
    unsigned picoseconds;  // estimated cost of one value
    double relative_error; // of an approximation; 0 if there is only rounding error
    Smoothness smoothness;
    FunctionDerivative *differentiate; // null only if the function is piecewise constant
    // For a backend that cannot call `kernel`; null if only the kernel can compute the function.
    const struct FunctionForm *form;
    // For a quantile function of one operand: what the symmetry and bounds passes may assume.
    bool odd;              // f(1 - u) = -f(u)
    double finite_moments; // E|f(U)|^k is finite for every k below this
};

// In the comments, the operands are in parentheses. An index is valid if it is an integer in
// [0, length). A condition is true if it is neither 0 nor NaN.
typedef enum {
    NODE_CONSTANT,   // () `constant`
    NODE_PARAMETER,  // () run-time parameter `index`, or the array of `length` from there
    NODE_COORDINATE, // () or (offset): coordinate `coordinate` + offset of the unit cube

    NODE_OPERATION, // (a, ...) `operation`
    NODE_FUNCTION,  // (a, ...) `function`
    NODE_REQUIRE,   // (value, condition) the value if the condition is true, else NaN
    NODE_DOT,       // (x0, x1, ...) the sum of weights[i] * xi, accumulated in order by FMA

    NODE_DATA,   // () the constant array `data`
    NODE_ARRAY,  // (x0, x1, ...) an array of the operands; with one operand, `length` copies of it
    NODE_READ,   // (array, index) an element; NaN if the index is invalid
    NODE_WRITE,  // (array, index, value, guard) see graph_make_write
    NODE_SEARCH, // (array, value) see graph_make_search
    NODE_SORT,   // (array) see graph_make_sort

    NODE_COUNTER, // () the iteration number of `loop`, from 0
    NODE_CARRIED, // (initial) carried value `index` of `loop`, at the start of an iteration
    NODE_LOOP,    // (guard, exit, carried 0, next 0, carried 1, ...) runs loop `index`; no value
    NODE_CALL,    // (guard, input 0, input 1, ...) calls a simulator; no value
    NODE_RESULT,  // (loop or call) its final carried value `index`, or its result `index`
} NodeKind;

typedef struct {
    uint8_t kind;      // a NodeKind
    uint8_t operation; // an Operation, for NODE_OPERATION and NODE_REQUIRE
    // Whether all lanes have the same value, because it depends only on constants, parameters and
    // counters. Carried values, results and the arrays built from nodes are never marked uniform.
    bool is_uniform;
    uint32_t line;   // of the model text, where the node was first made
    LoopId loop;     // the innermost loop on which the value depends, or NO_LOOP
    uint32_t length; // of an array; 0 for a scalar
    uint32_t operand_count;
    uint32_t first_operand; // private; see graph_get_operands
    union {
        double constant;
        uint32_t coordinate;
        uint32_t index;
        const Function *function;
        const char *requirement; // of NODE_REQUIRE: the message if the condition is false
        const double *weights;
        const double *data;
        bool is_scratch;      // NODE_ARRAY
        bool is_right_sided;  // NODE_SEARCH
        bool returns_indices; // NODE_SORT
        struct {
            uint32_t simulator, result_count;
        } call;
    };
} Node;

// The operands of NODE_LOOP and NODE_WRITE.
enum { LOOP_GUARD, LOOP_EXIT, LOOP_FIRST_CARRIED };
enum { WRITE_ARRAY, WRITE_INDEX, WRITE_VALUE, WRITE_GUARD };

// A loop region. In each lane it means:
//
//     carried = initial
//     if guard is true:
//         for counter in 0 .. trip_count - 1:
//             carried = next                     (all at once; `exit` uses the old values too)
//             if exit is true: break
//     final = carried
//
// If `guard` or `exit` is NaN, the lane leaves the loop and all its final values are NaN. Simulator
// calls are made only in the iterations that a lane executes. A backend stops the loop when every
// lane has left it. A loop of one iteration with a guard is a conditional region.
typedef struct {
    uint32_t trip_count;
    LoopId parent; // the region of `node`: the innermost loop on which anything inside depends
    NodeId counter;
    NodeId node; // its NODE_LOOP; NAN_NODE while the loop is open
    uint32_t carried_count;
} Loop;

// Creating a graph

// Returns an empty graph. Beyond `node_limit` nodes, or the memory that so many would take, the
// graph is exhausted: it stops growing, and every builder returns NAN_NODE. So a caller only has to
// check graph_is_exhausted periodically.
Graph *graph_new(uint64_t node_limit);

// Returns an empty graph that shares the arena of `source`, so that its nodes may refer to the same
// functions and data. Either graph may be freed first. While threads share `source`, the new graph
// may only copy nodes, since other builders can allocate from that arena.
Graph *graph_new_derived(const Graph *source, uint64_t node_limit);

// Frees `graph`, which may be null.
void graph_free(Graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Graph, graph_free)

// Returns whether the node limit has been exceeded.
bool graph_is_exhausted(const Graph *graph);

// Counts work that makes no node, such as building a table, as `node_count` nodes.
void graph_charge(Graph *graph, uint64_t node_count);

// Returns the arena that lives as long as the graph: the storage for a Function and its state.
Arena *graph_get_arena(Graph *graph);

// Sets the line of the model text to which new nodes are attributed.
void graph_set_line(Graph *graph, uint32_t line);

// Leaves

// Returns the constant `value`.
NodeId graph_make_constant(Graph *graph, double value);

// Writes the nodes of `count` constants to `constants`, with their cache misses overlapped.
void graph_make_constants(Graph *graph, const double *values, size_t count, NodeId *constants);

// Returns a uniform placeholder for a constant that is not yet known, such as the number of
// coordinates that one iteration of an open loop takes. graph_resolve_constant must follow.
NodeId graph_defer_constant(Graph *graph);

// Turns the placeholder `deferred` into the constant `value`. Its users are not folded again.
void graph_resolve_constant(Graph *graph, NodeId deferred, double value);

// Returns run-time parameter `index` if `length` is 0, or else the array of `length` parameters
// from `index`. The values are supplied at evaluation, so one compilation serves all of them.
NodeId graph_make_parameter(Graph *graph, uint32_t index, uint32_t length);

// Returns one coordinate of the unit cube.
NodeId graph_make_coordinate(Graph *graph, uint32_t coordinate);

// Returns coordinate `base` + `offset`. The offset is a uniform node with nonnegative integer
// values, usually counter * stride summed over the enclosing loops. In every iteration up to the
// trip counts, the coordinate must exist and belong to the same input as `base`.
NodeId graph_make_coordinate_at(Graph *graph, uint32_t base, NodeId offset);

// Scalar operations

// Each returns `operation` of its operands, folded or in a cheaper form where one exists.
NodeId graph_make_unary(Graph *graph, Operation operation, NodeId a);
NodeId graph_make_binary(Graph *graph, Operation operation, NodeId a, NodeId b);
NodeId graph_make_ternary(Graph *graph, Operation operation, NodeId a, NodeId b, NodeId c);

// Returns `function` of its `operands`. Nodes are shared if `function` is the same pointer.
NodeId graph_make_function(Graph *graph, const Function *function, const NodeId *operands);

// Returns `value` where `condition` is true, and NaN elsewhere. `requirement` is a literal, such as
// "sd must not be negative", that explains the failure.
NodeId graph_make_require(Graph *graph, NodeId value, NodeId condition, const char *requirement);

// Returns the sum of a[i] * b[i], accumulated in order by FMA.
NodeId graph_make_dot(Graph *graph, const NodeId *a, const NodeId *b, size_t count);

// As graph_make_dot with the constant `weights`, which are copied, and no node for each of them.
NodeId graph_make_weighted_sum(Graph *graph, const double *weights, const NodeId *terms,
                               size_t count);

// Arrays. Their lengths are at least 1.

// Returns a constant array, as one node that holds a copy of `values`. Equal arrays are shared, at
// the cost of hashing them: a caller that uses a table repeatedly keeps the node.
NodeId graph_make_data(Graph *graph, const double *values, size_t length);

// Returns the array of the scalar nodes `items`; NODE_DATA if they are all constants.
NodeId graph_make_array(Graph *graph, const NodeId *items, size_t length);

// Returns the array of `length` copies of the scalar `value`.
NodeId graph_make_filled_array(Graph *graph, NodeId value, size_t length);

// Returns an array of `length` zeros that a backend need not initialize, because the caller writes
// every element before reading it. Passes treat it as any other filled array.
NodeId graph_make_scratch_array(Graph *graph, size_t length);

// Returns array[index], or NaN where `index` is invalid. A constant index into NODE_DATA or
// NODE_ARRAY gives the element's own node.
NodeId graph_make_read(Graph *graph, NodeId array, NodeId index);

// Returns items[index]: graph_make_read of graph_make_array.
NodeId graph_make_select(Graph *graph, NodeId index, const NodeId *items, size_t count);

// Returns `array` with element `index` replaced by `value` where `guard` is true, and unchanged
// where it is 0. Where `guard` is NaN, or is true with an invalid `index`, every element is NaN.
//
// A write takes constant time if all other uses of `array` are reads that can precede it; otherwise
// the array is copied. So write(a, i, read(a, i) + x) is an efficient scatter-add, and a carried
// array that is written at the counter is efficient per-iteration storage.
NodeId graph_make_write(Graph *graph, NodeId array, NodeId index, NodeId value, NodeId guard);

// Returns how many elements of the ascending `array` are less than `value` or, if `is_right_sided`,
// at most `value`, as NumPy's searchsorted does; NaN if `value` or the last element is NaN.
NodeId graph_make_search(Graph *graph, NodeId array, NodeId value, bool is_right_sided);

// Returns `array` in ascending order with -0 replaced by 0 or, if `returns_indices`, the stable
// permutation that sorts it. If any element is NaN, every element of the result is NaN.
NodeId graph_make_sort(Graph *graph, NodeId array, bool returns_indices);

// Loops. Open loops form a stack. After a loop has ended, the nodes that depend on it must not be
// used as operands: graph_make_final gives their values. A loop whose final values are unused costs
// nothing at run time, so a tentative loop is abandoned by ending it.

// Opens a loop of at most `trip_count` iterations, which is at least 1.
LoopId graph_begin_loop(Graph *graph, uint32_t trip_count);

// Adds a carried scalar or array to the open `loop`, and returns its NODE_CARRIED. `initial` must
// not depend on `loop`. This may be called at any time before the loop ends, even while an inner
// loop is open. The value stays the same unless graph_set_next is called.
NodeId graph_make_carried(Graph *graph, LoopId loop, NodeId initial);

// Sets the value that `carried`, of an open loop, has after an iteration. The lengths are equal.
void graph_set_next(Graph *graph, NodeId carried, NodeId next);

// Ends the innermost open `loop`. `guard` must not depend on it. For a loop that always runs to its
// trip count, pass the constants 1 and 0.
void graph_end_loop(Graph *graph, LoopId loop, NodeId guard, NodeId exit);

// Returns the value of `carried` after its loop, which has ended.
NodeId graph_make_final(Graph *graph, NodeId carried);

// Simulator calls

// Calls a simulator where `guard` is true and every input is finite; elsewhere the `results` are
// NaN. A call is never shared or moved out of the loops that are open.
void graph_make_call(Graph *graph, uint32_t simulator, NodeId guard, const NodeId *inputs,
                     size_t input_count, NodeId *results, size_t result_count);

// Inspection. A returned pointer is valid until the next node is made.

// Returns the number of nodes; their ids are the integers below it.
size_t graph_get_node_count(const Graph *graph);

// Returns node `id`.
const Node *graph_get_node(const Graph *graph, NodeId id);

// Returns the `operand_count` operands of node `id`.
const NodeId *graph_get_operands(const Graph *graph, NodeId id);

// Returns roughly the memory that `graph` holds, with its arrays and all that graph_charge counted.
size_t graph_get_bytes(const Graph *graph);

// Returns the number of regions: the loops, and NO_LOOP. A loop's id is greater than its parent's.
size_t graph_get_loop_count(const Graph *graph);

// Returns `loop`.
const Loop *graph_get_loop(const Graph *graph, LoopId loop);

// Returns whether a lane can skip `loop`, which has ended, or leave it early.
bool graph_is_loop_masked(const Graph *graph, LoopId loop);

// Returns the NODE_CARRIED number `index` of `loop`.
NodeId graph_get_carried(const Graph *graph, LoopId loop, uint32_t index);

// Returns the value that `carried` has after an iteration.
NodeId graph_get_next(const Graph *graph, NodeId carried);

// Returns whether node `id` is a scalar constant. If so, writes it to `value` unless that is null.
bool graph_is_constant(const Graph *graph, NodeId id, double *value);

// Returns whether graph_make_function was called, even if its node was folded.
bool graph_has_used_function(const Graph *graph);

// Returns whether `index` is an integer in [0, length).
static inline bool is_valid_index(double index, size_t length) {
    return index >= 0 && index < (double)(int64_t)length && index == (double)(int64_t)index;
}
