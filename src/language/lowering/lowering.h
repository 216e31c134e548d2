// The lowering of each construct of the language. A function that is given a node of the syntax
// tree lowers the children through lower_expression and lower_block.
#pragma once

#include "language/lowering/variables.h"

// Parses `text` and binds the params of `source`. compiler_clear must follow, even on failure.
bool compiler_init(Compiler *compiler, const char *text, const ModelSource *source,
                   const Limits *limits, Error *error);

// Frees the members of `compiler`, including the graph unless the caller has taken it.
void compiler_clear(Compiler *compiler);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compiler, compiler_clear)

// The implementation of lower_expression.
Value *dispatch_expression(Compiler *compiler, const AstNode *expression);

// The implementation of lower_block.
bool dispatch_block(Compiler *compiler, const AstNode *block);

// Returns the value of the AST_NAME or AST_LOCAL `name`, for a use of only some of its elements.
Value *lower_name(Compiler *compiler, const AstNode *name);

// Lowers an AST_CALL of a `def`, a builtin or a simulator, looked up in that order.
Value *lower_call(Compiler *compiler, const AstNode *call);

// Lowers the AST_INDEX `index` of `source`, the value of its first child.
Value *lower_index(Compiler *compiler, const AstNode *index, Value *source);

// Lowers an AST_ASSIGN whose target is an AST_INDEX.
bool lower_element_assignment(Compiler *compiler, const AstNode *statement);

// Lowers an AST_FOR.
bool lower_loop(Compiler *compiler, const AstNode *statement);

// Lowers an AST_SAMPLE.
bool lower_sample(Compiler *compiler, const AstNode *statement);
