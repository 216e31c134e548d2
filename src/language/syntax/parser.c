// Token matching, syntax errors and node construction for the parsers.
#include "language/syntax/parser.h"

#include <inttypes.h>

bool parser_accept_token(Parser *parser, TokenKind kind) {
    if (!parser_is_at(parser, kind))
        return false;
    lexer_advance(&parser->lexer);
    return true;
}

// Returns a hint for the probable cause of an unexpected token, or an empty string.
static const char *find_token_hint(const Lexer *lexer) {
    bool in_brackets = lexer->open_bracket_count > 0;
    switch (lexer->token.kind) {
    case TOKEN_COLON:
        return " Write range(1, n + 1) in a loop, or arange(1, n + 1) for a vector, in place of "
               "1:n.";
    case TOKEN_COMMA:
        return " Write a vector in square brackets, decimals with a point, and numbers with no "
               "thousands separator.";
    case TOKEN_SEMICOLON:
        return in_brackets ? " Write a matrix as [[1, 2], [3, 4]]." : "";
    case TOKEN_ASSIGN:
        return " Write '==' to compare.";
    case TOKEN_TILDE:
        return " Declare an input on a line of its own, and write 'not' to negate.";
    case TOKEN_MODULO:
        return " A comment starts with '#'.";
    case TOKEN_FOR:
        return in_brackets ? " Compute on whole vectors, or fill zeros(n) in a loop." : "";
    case TOKEN_IF:
        return " 'if' starts a statement. In an expression, write where(condition, a, b).";
    case TOKEN_ELSE:
        return " 'else' must follow the '}' of an 'if' statement.";
    case TOKEN_NAME:
    case TOKEN_NUMBER:
    case TOKEN_LEFT_PAREN:
        return in_brackets ? " Is a comma or an operator missing?" : " Is an operator missing?";
    default:
        return "";
    }
}

void parser_reject_token(Parser *parser, const char *expected) {
    Token token = parser->lexer.token;
    if (token.kind == TOKEN_END || token.kind == TOKEN_NEWLINE)
        PARSER_REJECT(parser, token.location, "Expected %s, but the %s ends here.", expected,
                      token.kind == TOKEN_END ? "text" : "line");
    else
        PARSER_REJECT(parser, token.location, "Expected %s, but found '%.*s'.%s", expected,
                      (int)MIN(token.length, 60), parser->lexer.text + token.location.offset,
                      find_token_hint(&parser->lexer));
}

void parser_close_bracket(Parser *parser, Token opener, TokenKind closer) {
    if (parser_accept_token(parser, closer) || parser->lexer.has_failed)
        return;
    const char *opening = token_get_spelling(opener.kind);
    if (parser_is_at(parser, TOKEN_END)) {
        PARSER_REJECT(parser, opener.location, "This '%s' is never closed.", opening);
        return;
    }
    g_autofree char *expected =
        g_strdup_printf("'%s' to close the '%s' on line %u", token_get_spelling(closer), opening,
                        opener.location.line);
    parser_reject_token(parser, expected);
}

void parser_enter_level(Parser *parser) {
    // A top-level expression has depth 1, which does not count as nesting.
    if (parser->nesting_depth++ > MAX_NESTING_DEPTH)
        lexer_set_error(&parser->lexer, ERROR_LIMIT_EXCEEDED, parser->lexer.token.location,
                        "The nesting here is deeper than the limit of %d levels. Assign the inner "
                        "parts to variables.",
                        MAX_NESTING_DEPTH);
}

AstNode *ast_node_new(Parser *parser, AstKind kind, SourceLocation location) {
    if (++parser->node_count > parser->max_node_count)
        lexer_set_error(&parser->lexer, ERROR_LIMIT_EXCEEDED, location,
                        "The text is longer than the limit of %" PRIu64
                        " terms. Put data in params, and use vectors or loops.",
                        parser->max_node_count);
    AstNode *node = ARENA_NEW(parser->arena, AstNode, 1);
    node->kind = (uint8_t)kind;
    node->location = location;
    return node;
}

AstNode *ast_append_child(AstNode *parent, AstNode *child) {
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->child_count++;
    return parent;
}

AstNode *parse_name(Parser *parser, AstKind kind) {
    Token token = parser->lexer.token;
    AstNode *node = ast_node_new(parser, kind, token.location);
    if (parser_accept_token(parser, TOKEN_NAME))
        node->symbol = symbol_table_intern(
            parser->symbols, parser->lexer.text + token.location.offset, token.length);
    else
        parser_reject_token(parser, "a name");
    return node;
}
