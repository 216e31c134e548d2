// Rejects notation that the grammar accepts, but with another meaning than its usual one: percent
// signs, thousands separators, decimal commas and common typing errors. Each function sets the
// lexer's error if it finds such notation. Each message gives a spelling that is accepted.
#pragma once

#include "language/syntax/parser.h"

// Checks the current token, a binary operator. `is_list_item` tells
// whether the operator is at the top level of an item in square brackets.
void check_binary_operator(Parser *parser, bool is_list_item);

// Checks the last link of `chain`, once its operand is parsed. `previous_link` may be null.
void check_operator_link(Parser *parser, const AstNode *chain, const AstNode *previous_link);

// Checks the current token, the '=' of an assignment.
void check_assignment_operator(Parser *parser);

// Checks an expression `statement` for R's assignment operator, "<-".
void check_arrow_assignment(Parser *parser, const AstNode *statement);

// The spacing of the commas in one bracketed list. The initial state is all zeros.
typedef struct {
    bool has_spaced_comma;   // followed by a space and another item on the same line
    size_t numeral_count;    // runs of digits joined by commas, such as "1,500" or "0,5"
    size_t thousands_count;  // of them, those with the grouping of a thousands separator
    size_t decimal_count;    // of them, those with one comma
    SourceLocation location; // the first comma of the first such run
    uint32_t numeral_end;    // the offset after the latest run
} CommaUsage;

// Adds the current token, a comma, to `usage`. Rejects a group that starts with 0, as in "1,000".
void record_comma(Parser *parser, CommaUsage *usage);

// Checks the commas of `list`, a parsed list or call, where the number of items is not fixed.
void check_comma_usage(Parser *parser, const AstNode *list, const CommaUsage *usage);
