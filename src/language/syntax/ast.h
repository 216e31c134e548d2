// The abstract syntax tree of a model. Statements and expressions share one node type.
#pragma once

#include "language/syntax/lexer.h"
#include "language/syntax/symbols.h"

enum { MAX_NESTING_DEPTH = 200, MAX_DEF_PARAMETER_COUNT = 64 };

// Each comment lists the node's members and children. The character values are part of stored
// problem hashes, so they never change.
typedef enum {
    AST_NUMBER = '0',
    AST_STRING = 's', // symbol
    AST_NAME = 'n',   // symbol
    AST_LOCAL = 'p',  // symbol, slot: a parameter or local variable of the enclosing `def`
    AST_LIST = 'l',   // the items
    AST_UNARY = 'u',  // token; the operand
    // An operand, then links that apply from the left, so that a long sum is not a deep tree.
    AST_CHAIN = 'h',
    AST_COMPARISON = '<', // an operand, then links that each compare with the previous operand
    AST_LINK = 'k',       // token; the right operand
    AST_CALL = 'c',       // symbol; the arguments
    AST_NAMED = 'a',      // symbol; the argument's value
    AST_INDEX = 'i',      // the indexed value, then one or two subscripts
    AST_SLICE = ':',      // start, stop and step
    AST_OMITTED = '_',    // an omitted part of a slice
    AST_ASSIGN = '=',     // a name or an indexed name, then the value
    AST_SAMPLE = '~',     // a name or an indexed name, then a call
    AST_FOR = 'f',        // symbol, slot; the iterable, then a block
    AST_IF = '?',         // pairs of a condition and a block, then an optional `else` block
    AST_BREAK = 'B',
    AST_CONTINUE = 'C',
    AST_RETURN = 'r', // the value
    AST_DEF = 'd',    // symbol, local_count; an expression or a block, then the parameter names
    AST_BLOCK = 'b',  // the statements
} AstKind;

typedef struct AstNode AstNode;
struct AstNode {
    uint8_t kind;  // an AstKind
    uint8_t token; // a TokenKind
    bool is_local; // `symbol` names the local variable `slot` of the enclosing `def`
    uint32_t child_count;
    SourceLocation location;
    AstNode *first, *last; // children
    AstNode *next;         // sibling
    union {
        double number;
        Symbol *symbol;
    };
    union {
        uint32_t slot;
        uint32_t local_count; // including the parameters, which have the first slots
    };
};

typedef struct {
    const char *text; // the text that locations refer to
    const AstNode *block;
    const AstNode *value; // the last statement, if it is an expression
    // If `value` starts a line with '-', the previous statement, which it may be meant to continue.
    const AstNode *continued_statement;
    SourceLocation minus_location;
} Script;

// The error for a line that starts with a binary operator, which is the format's argument.
#define LEADING_OPERATOR_MESSAGE                                                                   \
    "This '%s' starts a new statement. To continue the previous line, put the operator at its "    \
    "end, or put the whole expression in brackets."

// Parses `text` into `script`, whose tree is owned by `arena` and has at most `max_node_count`
// nodes. Names are interned in `symbols`. Returns false and sets `error` if the text is invalid.
bool parse_script(const char *text, Arena *arena, SymbolTable *symbols, uint64_t max_node_count,
                  Script *script, Error *error);

// Returns the node that names the variable or function that `statement` sets. The statement is an
// assignment, a sampling statement or a `def`.
static inline AstNode *ast_get_target_name(const AstNode *statement) {
    if (statement->kind == AST_DEF)
        return (AstNode *)statement;
    return statement->first->kind == AST_INDEX ? statement->first->first : statement->first;
}
