// Control flow by if-conversion. Every lane computes both sides of a branch, and the variables are
// merged with `where` at the point where the paths join. The mask (see ControlState) tells which
// lanes are on the current path. It guards array writes, loops and simulator calls.
#pragma once

#include "language/lowering/variables.h"

// The states of some variables at one point of the model.
typedef struct {
    GPtrArray *variables;
    VariableState states[];
} VariableSnapshot;

// Returns the current states of `variables`. It adds references to the array and to the values.
VariableSnapshot *snapshot_new(Compiler *compiler, GPtrArray *variables);

// Frees `snapshot`, which may be null.
void snapshot_free(VariableSnapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VariableSnapshot, snapshot_free)

// Resets the variables to `snapshot`, to discard everything that was lowered since.
void snapshot_roll_back(const VariableSnapshot *snapshot);

// Resets the variables to `snapshot`, to lower a path for other lanes than those since.
void snapshot_resume(Compiler *compiler, const VariableSnapshot *snapshot);

// Sets each variable to its state in `snapshot` where `condition` is true.
void snapshot_merge(Compiler *compiler, const VariableSnapshot *snapshot, NodeId condition);

// Returns the mask that is `inner` where `outer` is 1, and `outer` elsewhere.
NodeId intersect_masks(Compiler *compiler, NodeId outer, NodeId inner);

// Returns the mask of the lanes that are in `a` or in `b`.
NodeId unite_masks(Compiler *compiler, NodeId a, NodeId b);

// Returns whether `mask` is the constant 0.
bool is_empty_mask(const Compiler *compiler, NodeId mask);

// Returns 0 where `condition` is 0, NaN where it is NaN, and 1 elsewhere.
NodeId make_truth_value(Compiler *compiler, NodeId condition);

// Returns the mask of the lanes in which the enclosing `where` calls select the current expression
// for any element.
NodeId make_where_mask(Compiler *compiler);

// The point after a loop, an iteration or a function body, and the lanes that have jumped to it.
typedef struct JumpTarget {
    GPtrArray *variables;       // those whose values at a jump matter; not owned
    VariableSnapshot *snapshot; // null until a jump is lowered
    NodeId mask;
} JumpTarget;

// Frees the snapshot of `target`.
void jump_target_clear(JumpTarget *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JumpTarget, jump_target_clear)

// Makes the current lanes jump to `target` where the truth value `condition` is 1.
void jump_to_target(Compiler *compiler, JumpTarget *target, NodeId condition);

// Joins the paths that jumped to `target` with the current one.
void join_jump_target(Compiler *compiler, const JumpTarget *target);

// Code that no lane executes is lowered only so that its inputs take their coordinates.
typedef struct {
    ControlState outer_control;
    VariableSnapshot *snapshot;
    JumpTarget target;
} UnreachableScope;

// Returns whether lowering `node` may take coordinates.
bool may_take_coordinates(Compiler *compiler, const AstNode *node);

// Starts to lower unreachable code that may set `variables`.
void begin_unreachable_scope(Compiler *compiler, UnreachableScope *scope, GPtrArray *variables);

// Ends `scope`, and discards the code's effects on variables.
void end_unreachable_scope(Compiler *compiler, UnreachableScope *scope);

// Returns whether the error that was just set is in unreachable code, and can be ignored.
bool is_error_ignorable(const Compiler *compiler);
