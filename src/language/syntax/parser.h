// The state and helpers that the expression and statement parsers share. After an error every token
// is TOKEN_END, so the parsers unwind without checks, and the tree that they return is discarded.
#pragma once

#include "language/syntax/ast.h"

typedef struct {
    Lexer lexer;
    Arena *arena;
    SymbolTable *symbols;
    uint64_t node_count, max_node_count;
    unsigned nesting_depth;
    unsigned loop_depth;   // within the innermost `def`, or the model
    unsigned branch_depth; // enclosing `if` statements
    uint32_t statement_count;
    bool is_in_def;
    const AstNode *continued_statement; // see Script
    SourceLocation minus_location;
} Parser;

// Sets an ERROR_MODEL at `location`, unless an error is already set.
#define PARSER_REJECT(parser, location, ...)                                                       \
    lexer_set_error(&(parser)->lexer, ERROR_MODEL, location, __VA_ARGS__)

// Returns whether the current token is of `kind`.
static inline bool parser_is_at(const Parser *parser, TokenKind kind) {
    return parser->lexer.token.kind == kind;
}

// Returns a pointer to the text at `location`.
static inline const char *parser_get_text(const Parser *parser, SourceLocation location) {
    return parser->lexer.text + location.offset;
}

// Consumes the current token if it is of `kind`. Returns whether it did.
bool parser_accept_token(Parser *parser, TokenKind kind);

// Rejects the current token. `expected` describes what is valid at this position.
void parser_reject_token(Parser *parser, const char *expected);

// Consumes the `closer` that matches `opener`, or sets an error.
void parser_close_bracket(Parser *parser, Token opener, TokenKind closer);

// Increments `nesting_depth`, and sets an error above MAX_NESTING_DEPTH. The caller decrements it.
void parser_enter_level(Parser *parser);

// Returns a node with no children, owned by the parser's arena.
AstNode *ast_node_new(Parser *parser, AstKind kind, SourceLocation location);

// Appends `child` to the children of `parent`, and returns `parent`.
AstNode *ast_append_child(AstNode *parent, AstNode *child);

// Parses a name into a node of `kind`.
AstNode *parse_name(Parser *parser, AstKind kind);

// Parses an expression.
AstNode *parse_expression(Parser *parser);
