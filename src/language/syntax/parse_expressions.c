// Parses expressions by precedence climbing, with Python's operator precedence.
#include "language/syntax/ambiguity.h"

enum { MAX_CONSECUTIVE_SUBSCRIPTS = 8 };

typedef enum {
    PRECEDENCE_NONE,
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_NOT,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_SIGN,
    PRECEDENCE_POWER,
} Precedence;

static const Precedence infix_precedence[TOKEN_KIND_COUNT] = {
    [TOKEN_OR] = PRECEDENCE_OR,
    [TOKEN_AND] = PRECEDENCE_AND,
    [TOKEN_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_NOT_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_LESS] = PRECEDENCE_COMPARISON,
    [TOKEN_LESS_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_GREATER] = PRECEDENCE_COMPARISON,
    [TOKEN_GREATER_EQUAL] = PRECEDENCE_COMPARISON,
    [TOKEN_PLUS] = PRECEDENCE_SUM,
    [TOKEN_MINUS] = PRECEDENCE_SUM,
    [TOKEN_TIMES] = PRECEDENCE_PRODUCT,
    [TOKEN_DIVIDE] = PRECEDENCE_PRODUCT,
    [TOKEN_MODULO] = PRECEDENCE_PRODUCT,
    [TOKEN_MATRIX_TIMES] = PRECEDENCE_PRODUCT,
    [TOKEN_POWER] = PRECEDENCE_POWER,
};

// Parses an expression whose binary operators all have a higher precedence than `outer_precedence`.
static AstNode *parse_operators(Parser *parser, Precedence outer_precedence, bool is_list_item);

static AstNode *parse_argument(Parser *parser) {
    bool starts_with_name = parser_is_at(parser, TOKEN_NAME);
    AstNode *argument = parse_expression(parser);
    if (!starts_with_name || argument->kind != AST_NAME ||
        !parser_accept_token(parser, TOKEN_ASSIGN))
        return argument;
    argument->kind = AST_NAMED;
    return ast_append_child(argument, parse_expression(parser));
}

static AstNode *parse_slice_part(Parser *parser) {
    if (parser_is_at(parser, TOKEN_COLON) || parser_is_at(parser, TOKEN_COMMA) ||
        parser_is_at(parser, TOKEN_RIGHT_BRACKET))
        return ast_node_new(parser, AST_OMITTED, parser->lexer.token.location);
    return parse_expression(parser);
}

static AstNode *parse_subscript(Parser *parser) {
    SourceLocation location = parser->lexer.token.location;
    AstNode *start = parse_slice_part(parser);
    if (!parser_accept_token(parser, TOKEN_COLON)) {
        if (start->kind == AST_OMITTED)
            PARSER_REJECT(parser, location,
                          "An index is missing. Write ':' for all, as in A[:, j] or A[i, :].");
        return start;
    }
    AstNode *slice = ast_append_child(ast_node_new(parser, AST_SLICE, location), start);
    ast_append_child(slice, parse_slice_part(parser));
    return ast_append_child(slice, parser_accept_token(parser, TOKEN_COLON)
                                       ? parse_slice_part(parser)
                                       : ast_node_new(parser, AST_OMITTED, location));
}

// Parses the items between the current token, an opening bracket, and `closer` as children of
// `parent`. A comma may follow the last item.
static void parse_items(Parser *parser, AstNode *parent, AstNode *parse_item(Parser *),
                        TokenKind closer) {
    Token opener = parser->lexer.token;
    CommaUsage comma_usage = {};
    lexer_advance(&parser->lexer);
    while (!parser_is_at(parser, closer) && !parser_is_at(parser, TOKEN_END)) {
        ast_append_child(parent, parse_item(parser));
        if (!parser_is_at(parser, TOKEN_COMMA))
            break;
        record_comma(parser, &comma_usage);
        lexer_advance(&parser->lexer);
    }
    if (parser_is_at(parser, closer))
        check_comma_usage(parser, parent, &comma_usage);
    parser_close_bracket(parser, opener, closer);
}

static AstNode *parse_list_item(Parser *parser) {
    return parse_operators(parser, PRECEDENCE_NONE, true);
}

static AstNode *parse_call(Parser *parser, AstNode *call) {
    call->kind = AST_CALL;
    parse_items(parser, call, parse_argument, TOKEN_RIGHT_PAREN);
    for (const AstNode *argument = call->first; argument; argument = argument->next) {
        if (argument->kind == AST_NAMED && argument->next && argument->next->kind != AST_NAMED)
            PARSER_REJECT(parser, argument->next->location,
                          "This argument follows a named one, so it needs its name too.");
    }
    return call;
}

static AstNode *parse_name_or_call(Parser *parser) {
    AstNode *name = parse_name(parser, AST_NAME);
    if (parser_is_at(parser, TOKEN_LEFT_PAREN))
        return parse_call(parser, name);
    // The name has no symbol if its node exceeded the limit on terms.
    if (name->symbol && name->symbol->last_statement != parser->statement_count) {
        name->symbol->last_statement = parser->statement_count;
        name->symbol->reading_statement_count++;
    }
    return name;
}

static AstNode *parse_atom(Parser *parser) {
    Token token = parser->lexer.token;
    if (token.kind == TOKEN_NAME)
        return parse_name_or_call(parser);
    if (parser_accept_token(parser, TOKEN_LEFT_PAREN)) {
        AstNode *inner = parse_expression(parser);
        parser_close_bracket(parser, token, TOKEN_RIGHT_PAREN);
        return inner;
    }
    AstNode *atom = ast_node_new(parser, AST_NUMBER, token.location);
    if (token.kind == TOKEN_LEFT_BRACKET) {
        atom->kind = AST_LIST;
        parse_items(parser, atom, parse_list_item, TOKEN_RIGHT_BRACKET);
    } else if (parser_accept_token(parser, TOKEN_NUMBER)) {
        atom->number = token.number;
    } else if (parser_accept_token(parser, TOKEN_STRING)) {
        atom->kind = AST_STRING;
        atom->symbol = symbol_table_intern(
            parser->symbols, parser->lexer.text + token.location.offset + 1, token.length - 2);
    } else {
        parser_reject_token(parser, "a value");
    }
    return atom;
}

static AstNode *parse_postfix_expression(Parser *parser) {
    AstNode *value = parse_atom(parser);
    for (unsigned count = 1; parser_is_at(parser, TOKEN_LEFT_BRACKET); count++) {
        SourceLocation location = parser->lexer.token.location;
        value = ast_append_child(ast_node_new(parser, AST_INDEX, location), value);
        parse_items(parser, value, parse_subscript, TOKEN_RIGHT_BRACKET);
        if (value->child_count < 2 || value->child_count > 3)
            PARSER_REJECT(parser, location,
                          "These brackets take one number for a vector, or two for a matrix.");
        if (count > MAX_CONSECUTIVE_SUBSCRIPTS)
            lexer_set_error(&parser->lexer, ERROR_LIMIT_EXCEEDED, location,
                            "The limit is %d subscripts in a row. Assign a part to a variable.",
                            MAX_CONSECUTIVE_SUBSCRIPTS);
    }
    return value;
}

// Parses the current operator and its right operand into a node of `kind`.
static AstNode *parse_operator(Parser *parser, AstKind kind, Precedence precedence) {
    AstNode *node = ast_node_new(parser, kind, parser->lexer.token.location);
    node->token = (uint8_t)parser->lexer.token.kind;
    lexer_advance(&parser->lexer);
    return ast_append_child(node, parse_operators(parser, precedence, false));
}

static AstNode *parse_prefix_expression(Parser *parser) {
    if (parser_accept_token(parser, TOKEN_PLUS))
        return parse_operators(parser, PRECEDENCE_SIGN, false);
    if (parser_is_at(parser, TOKEN_MINUS))
        return parse_operator(parser, AST_UNARY, PRECEDENCE_SIGN);
    if (parser_is_at(parser, TOKEN_NOT))
        return parse_operator(parser, AST_UNARY, PRECEDENCE_NOT);
    return parse_postfix_expression(parser);
}

static AstNode *parse_operators(Parser *parser, Precedence outer_precedence, bool is_list_item) {
    parser_enter_level(parser);
    SourceLocation start = parser->lexer.token.location;
    AstNode *left = parse_prefix_expression(parser);
    const AstNode *link = nullptr; // the last link of `left`, unless `left` is in parentheses
    Precedence precedence;
    while ((precedence = infix_precedence[parser->lexer.token.kind]) > outer_precedence) {
        check_binary_operator(parser, is_list_item);
        AstKind kind = precedence == PRECEDENCE_COMPARISON ? AST_COMPARISON : AST_CHAIN;
        if (!link || left->kind != kind) {
            left = ast_append_child(ast_node_new(parser, kind, start), left);
            link = nullptr;
        }
        bool is_right_associative = precedence == PRECEDENCE_POWER;
        ast_append_child(left, parse_operator(parser, AST_LINK,
                                              is_right_associative ? PRECEDENCE_SIGN : precedence));
        check_operator_link(parser, left, link);
        link = left->last;
    }
    parser->nesting_depth--;
    return left;
}

AstNode *parse_expression(Parser *parser) {
    return parse_operators(parser, PRECEDENCE_NONE, false);
}
