// The state of one compilation, its errors, and the budgets that bound its time and memory.
//
// The compiler interprets the syntax tree once, on values that hold graph nodes in place of
// numbers. Shapes and functions are resolved here and do not appear in the graph. A lowering
// function that fails sets the compiler's error, and returns false or null.
#pragma once

#include "distributions/distributions.h"
#include "language/model.h"
#include "language/syntax/ast.h"

typedef struct Compiler Compiler;
typedef struct Value Value;

// Costs against the work budget, in approximate nanoseconds.
enum { COST_COPY = 1, COST_READ = 8, COST_AST_NODE = 32, COST_NODE = 24 };

// Scalar nodes run faster than array nodes, because they are scheduled one by one and unused ones
// are removed. So arrays up to MAX_EXPANDED_LENGTH have a node per element, and some loops are
// unrolled. Both stop once the graph has MAX_EXPANDED_NODE_COUNT nodes: then only arrays up to
// MIN_EXPANDED_LENGTH are expanded. So the choice costs a bounded compile time.
enum { MAX_EXPANDED_LENGTH = 1024, MIN_EXPANDED_LENGTH = 32, MAX_EXPANDED_NODE_COUNT = 200000 };

// An array that is filled or sampled element by element, or is a matrix product, keeps a node per
// element up to this length.
enum { MAX_SPECIALIZED_LENGTH = 4096 };

// Up to this length, a write by a computed index is a choice for each element, and keeps the array
// as scalar nodes.
enum { MAX_SELECTED_WRITE_LENGTH = 16 };

// A branch of `where` that is being lowered.
typedef struct WhereBranch {
    const struct WhereBranch *outer;
    Value *condition;
    bool is_true_branch;
} WhereBranch;

// Where the statements that are being lowered execute, and where their jumps go.
typedef struct {
    // 1 in the lanes that execute the current statement, 0 in the others, and NaN where a condition
    // was NaN. Inside a loop region it is relative to the lanes that execute the iteration.
    NodeId mask;
    struct JumpTarget *break_target, *continue_target; // `return` jumps to `break_target`
    bool is_unreachable;     // no lane executes the code, which is lowered for its coordinates
    bool may_skip_iteration; // an enclosing loop region has a guard or an exit
    unsigned branch_depth;   // enclosing `if` statements
    unsigned loop_depth;     // enclosing `for` statements
    unsigned region_depth;   // of those, the ones that are lowered to loop regions
    size_t unroll_factor;    // the product of the trip counts of the enclosing short loops
    // The coordinates that earlier iterations of the enclosing regions took.
    NodeId coordinate_offset;
} ControlState;

struct Compiler {
    const ModelSource *source;
    const Limits *limits;
    Error *error;
    Graph *graph;
    Sampler *sampler; // see compiler_get_sampler
    Script script;
    bool is_derived_expression; // it is lowered to scalar nodes only

    NodeId zero, one;

    // The entry points of the recursive descent, through which each construct lowers its children.
    Value *(*lower_expression)(Compiler *compiler, const AstNode *expression);
    bool (*lower_block)(Compiler *compiler, const AstNode *block);

    Arena *arena; // freed with the compiler; the graph's arena holds what outlives it
    SymbolTable *symbols;
    GPtrArray *bindings;      // of Binding, in the order of first use
    GPtrArray *temporaries;   // of Value: references that end with the current expression
    GArray *draws;            // of InputDraw, in the order of execution
    GPtrArray *sampled_names; // of Symbol: the names that took coordinates, by input index
    GPtrArray *loop_origins;  // of AstNode, by LoopId
    GArray *knot_lookups;     // of KnotLookup
    CoordinateLayout *layout;
    bool *simulator_used;
    bool has_sampling_def; // a `def` with a sampling statement has been defined

    const AstNode *current_node; // to which errors are attributed
    uint32_t line;               // to which new nodes are attributed
    struct CallFrame *frame;     // of the innermost function call, or null
    const WhereBranch *where_branch;
    ControlState control;
    unsigned depth; // of expressions and blocks, with functions expanded
    uint64_t last_generation;
    bool needs_constant; // the error would not occur if the enclosing loops were unrolled

    uint64_t step_budget; // limits->steps within fixed bounds; the other budgets are multiples
    uint64_t work;
    uint64_t folding_work; // spent on optional constant folding
    size_t value_bytes;    // held by live values
};

// Lowers `expression`, and leaves it as the current node. The result is a temporary.
static inline Value *lower_expression(Compiler *compiler, const AstNode *expression) {
    return compiler->lower_expression(compiler, expression);
}

// Lowers the statements of `block`, except a final expression.
static inline bool lower_block(Compiler *compiler, const AstNode *block) {
    return compiler->lower_block(compiler, block);
}

// Attributes new nodes to `line`.
static inline void compiler_set_line(Compiler *compiler, uint32_t line) {
    compiler->line = line;
    graph_set_line(compiler->graph, line);
}

// Attributes later errors and new nodes to `node`.
static inline void compiler_set_current_node(Compiler *compiler, const AstNode *node) {
    compiler->current_node = node;
    compiler_set_line(compiler, node->location.line);
}

// Returns whether optional expansion and unrolling may add `node_count` nodes to the graph.
static inline bool compiler_can_expand(const Compiler *compiler, size_t node_count) {
    return graph_get_node_count(compiler->graph) + node_count <= MAX_EXPANDED_NODE_COUNT;
}

// Sets the error, located at `node`.
void compiler_set_error(Compiler *compiler, const AstNode *node, ErrorCode code, const char *format,
                        ...) G_GNUC_PRINTF(4, 5);

// Locates an error that a lower layer has set at the current node. Returns false.
bool compiler_locate_error(Compiler *compiler);

// Each sets the error and gives a null pointer, which also converts to false.
#define REJECT_AT(compiler, node, ...)                                                             \
    (compiler_set_error(compiler, node, ERROR_MODEL, __VA_ARGS__), (void *)nullptr)
#define REJECT(compiler, ...) REJECT_AT(compiler, (compiler)->current_node, __VA_ARGS__)
#define REJECT_OVER_LIMIT(compiler, ...)                                                           \
    (compiler_set_error(compiler, (compiler)->current_node, ERROR_LIMIT_EXCEEDED, __VA_ARGS__),    \
     (void *)nullptr)

// Adds `count` times `unit_cost` to the work done. Returns whether all budgets still hold. It sets
// no error, so a caller may stop early with an incomplete result: compiler_check_budgets follows
// every expression and statement.
bool compiler_charge_work(Compiler *compiler, uint64_t count, uint64_t unit_cost);

// Returns whether the work, memory and node budgets hold, and sets the error if not.
bool compiler_check_budgets(Compiler *compiler);

// Returns whether an array of `shape` is within the limit on elements, and sets the error if not.
bool compiler_check_shape(Compiler *compiler, Shape shape);

// Increments `depth`, which the caller decrements even on failure. Fails beyond the limit.
bool compiler_enter_level(Compiler *compiler);

// Attributes the loops that were opened since the last call to the current node.
void compiler_record_loop_origins(Compiler *compiler);

// Returns the sampler, which is created on first use and lives as long as the graph.
Sampler *compiler_get_sampler(Compiler *compiler);
