// Parses statements and blocks, and resolves the local variables of each `def`.
#include <string.h>

#include "language/syntax/ambiguity.h"

static AstNode *parse_block(Parser *parser, TokenKind closer);

static bool is_expression(const AstNode *statement) {
    switch (statement->kind) {
    case AST_ASSIGN:
    case AST_SAMPLE:
    case AST_FOR:
    case AST_IF:
    case AST_BREAK:
    case AST_CONTINUE:
    case AST_RETURN:
    case AST_DEF:
        return false;
    default:
        return true;
    }
}

// `usage` shows how to write the statement, for the error message.
static void expect_token(Parser *parser, TokenKind kind, const char *usage) {
    if (!parser_accept_token(parser, kind))
        PARSER_REJECT(parser, parser->lexer.token.location, "Expected '%s' here. Write %s.",
                      token_get_spelling(kind), usage);
}

static AstNode *parse_braced_block(Parser *parser, const char *usage) {
    parser_accept_token(parser, TOKEN_NEWLINE);
    Token opener = parser->lexer.token;
    expect_token(parser, TOKEN_LEFT_BRACE, usage);
    parser_enter_level(parser);
    AstNode *block = parse_block(parser, TOKEN_RIGHT_BRACE);
    parser->nesting_depth--;
    parser_close_bracket(parser, opener, TOKEN_RIGHT_BRACE);
    return block;
}

static AstNode *parse_for(Parser *parser) {
    static const char usage[] = "a loop as for i in range(n) { ... }, where i runs from 0 to n - 1";
    if (!parser_is_at(parser, TOKEN_NAME))
        PARSER_REJECT(parser, parser->lexer.token.location, "Write %s.", usage);
    AstNode *loop = parse_name(parser, AST_FOR);
    expect_token(parser, TOKEN_IN, usage);
    ast_append_child(loop, parse_expression(parser));
    parser->loop_depth++;
    ast_append_child(loop, parse_braced_block(parser, usage));
    parser->loop_depth--;
    return loop;
}

static AstNode *parse_if(Parser *parser, SourceLocation location) {
    static const char usage[] = "if condition { ... } else { ... }, or where(condition, a, b) to "
                                "choose between two values";
    AstNode *statement = ast_node_new(parser, AST_IF, location);
    parser->branch_depth++;
    for (;;) {
        ast_append_child(statement, parse_expression(parser));
        if (parser_is_at(parser, TOKEN_ASSIGN))
            parser_reject_token(parser, "'{'");
        ast_append_child(statement, parse_braced_block(parser, usage));
        parser_accept_token(parser, TOKEN_NEWLINE);
        if (!parser_accept_token(parser, TOKEN_ELSE))
            break;
        if (!parser_accept_token(parser, TOKEN_IF)) {
            ast_append_child(statement, parse_braced_block(parser, usage));
            break;
        }
    }
    parser->branch_depth--;
    return statement;
}

// `slots` maps a Symbol to its slot plus 1.
static void declare_local(GHashTable *slots, Symbol *symbol) {
    if (!g_hash_table_contains(slots, symbol))
        g_hash_table_insert(slots, symbol, GUINT_TO_POINTER(g_hash_table_size(slots) + 1));
}

// As in Python, every name that a function's body sets is local throughout that body.
static void declare_assigned_names(GHashTable *slots, const AstNode *node) {
    if (node->kind == AST_ASSIGN || node->kind == AST_SAMPLE) {
        declare_local(slots, ast_get_target_name(node)->symbol);
        return;
    }
    if (node->kind == AST_FOR)
        declare_local(slots, node->symbol);
    for (const AstNode *child = node->first; child; child = child->next)
        declare_assigned_names(slots, child);
}

static void resolve_local_names(GHashTable *slots, AstNode *node) {
    if (node->kind == AST_NAME || node->kind == AST_FOR) {
        uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(slots, node->symbol));
        node->is_local = number > 0;
        node->slot = node->is_local ? number - 1 : 0;
        if (node->is_local && node->kind == AST_NAME)
            node->kind = AST_LOCAL;
    }
    for (AstNode *child = node->first; child; child = child->next)
        resolve_local_names(slots, child);
}

static void parse_parameters(Parser *parser, AstNode *names, GHashTable *slots) {
    while (parser_is_at(parser, TOKEN_NAME)) {
        AstNode *name = parse_name(parser, AST_NAME);
        if (g_hash_table_contains(slots, name->symbol))
            PARSER_REJECT(parser, name->location, "Two parameters have this name.");
        declare_local(slots, name->symbol);
        if (ast_append_child(names, name)->child_count > MAX_DEF_PARAMETER_COUNT)
            lexer_set_error(&parser->lexer, ERROR_LIMIT_EXCEEDED, name->location,
                            "The limit is %d parameters. Pass a vector.", MAX_DEF_PARAMETER_COUNT);
        if (!parser_accept_token(parser, TOKEN_COMMA))
            break;
    }
}

// Returns whether every path through `statement` ends in a `return`. A loop may have no iterations.
static bool always_returns(const AstNode *statement) {
    if (statement->kind == AST_IF && statement->child_count % 2 == 0)
        return false;
    if (statement->kind != AST_IF && statement->kind != AST_BLOCK)
        return statement->kind == AST_RETURN;
    for (const AstNode *child = statement->first; child; child = child->next) {
        if (statement->kind == AST_BLOCK && always_returns(child))
            return true;
        if (statement->kind == AST_IF && child->kind == AST_BLOCK && !always_returns(child))
            return false;
    }
    return statement->kind == AST_IF;
}

static AstNode *parse_def(Parser *parser, SourceLocation location) {
    static const char usage[] =
        "a function as def f(a, b) = expression, or as def f(a, b) { ...; return value }";
    if (parser->is_in_def || parser->branch_depth > 0)
        PARSER_REJECT(parser, location,
                      "A function cannot be defined inside %s. Define it earlier.",
                      parser->is_in_def ? "another function" : "an 'if'");
    AstNode *def = parse_name(parser, AST_DEF), names = {};
    g_autoptr(GHashTable) slots = g_hash_table_new(nullptr, nullptr);
    expect_token(parser, TOKEN_LEFT_PAREN, usage);
    parse_parameters(parser, &names, slots);
    expect_token(parser, TOKEN_RIGHT_PAREN, usage);

    unsigned outer_loop_depth = parser->loop_depth;
    parser->loop_depth = 0;
    parser->is_in_def = true;
    ast_append_child(def, parser_accept_token(parser, TOKEN_ASSIGN)
                              ? parse_expression(parser)
                              : parse_braced_block(parser, usage));
    parser->is_in_def = false;
    parser->loop_depth = outer_loop_depth;
    if (parser->lexer.has_failed)
        return def;

    if (def->first->kind == AST_BLOCK && !always_returns(def->first))
        PARSER_REJECT(parser, def->location,
                      "'%s' can end without a value. End its body with 'return'.",
                      def->symbol->name);
    declare_assigned_names(slots, def->first);
    resolve_local_names(slots, def->first);
    def->local_count = g_hash_table_size(slots);
    for (AstNode *name = names.first; name; name = name->next)
        ast_append_child(def, name);
    return def;
}

static AstNode *parse_return(Parser *parser, SourceLocation location) {
    if (!parser->is_in_def)
        PARSER_REJECT(parser, location,
                      "'return' is valid only in a function's body. A model's value is its last "
                      "line, with no 'return'.");
    return ast_append_child(ast_node_new(parser, AST_RETURN, location), parse_expression(parser));
}

static void check_target(Parser *parser, const AstNode *target) {
    const AstNode *name = target->kind == AST_INDEX ? target->first : target;
    if (name->kind == AST_CALL)
        PARSER_REJECT(
            parser, name->location,
            "Write def f(x) = ... to define a function, or v[i] = ... to set an element.");
    else if (name->kind == AST_INDEX)
        PARSER_REJECT(parser, target->location,
                      "Write A[i, j] = ... to set an element of a matrix.");
    else if (name->kind != AST_NAME)
        PARSER_REJECT(parser, name->location,
                      "Only a name, or a name with an index, can be set. Write '==' to compare.");
}

// Parses the right side of `x += y` into `x + (y)`. The copy of the target shares its children.
static AstNode *parse_update(Parser *parser, const AstNode *target, Token update) {
    AstNode *old_value = ast_node_new(parser, target->kind, target->location);
    *old_value = *target;
    AstNode *link = ast_node_new(parser, AST_LINK, update.location);
    link->token = (uint8_t)update.update_operator;
    AstNode *chain = ast_append_child(ast_node_new(parser, AST_CHAIN, target->location), old_value);
    return ast_append_child(chain, ast_append_child(link, parse_expression(parser)));
}

// `break` and `continue` are keywords only as a whole statement in a block, where a variable's name
// is invalid. So they remain valid as names.
static AstNode *convert_loop_jump(Parser *parser, AstNode *statement) {
    if (statement->kind != AST_NAME || parser->nesting_depth == 0)
        return statement;
    const char *name = statement->symbol->name;
    if (strcmp(name, "break") != 0 && strcmp(name, "continue") != 0)
        return statement;
    if (parser->loop_depth == 0)
        PARSER_REJECT(parser, statement->location, "'%s' is valid only inside a loop.", name);
    statement->kind = strcmp(name, "break") == 0 ? AST_BREAK : AST_CONTINUE;
    return statement;
}

// Parses an assignment, a sampling statement, `break`, `continue` or an expression.
static AstNode *parse_simple_statement(Parser *parser) {
    SourceLocation location = parser->lexer.token.location;
    AstNode *target = parse_expression(parser);
    Token token = parser->lexer.token;
    if (parser->lexer.has_failed)
        return target;
    if (token.kind != TOKEN_ASSIGN && token.kind != TOKEN_UPDATE && token.kind != TOKEN_TILDE) {
        check_arrow_assignment(parser, target);
        return convert_loop_jump(parser, target);
    }
    check_target(parser, target);
    if (parser->lexer.has_failed)
        return target;
    Symbol *symbol = (target->kind == AST_INDEX ? target->first : target)->symbol;
    if (token.kind != TOKEN_UPDATE) { // the target was counted as a read
        symbol->reading_statement_count--;
        symbol->last_statement = 0;
    }
    if (token.kind == TOKEN_ASSIGN)
        check_assignment_operator(parser);
    lexer_advance(&parser->lexer);
    AstNode *value =
        token.kind == TOKEN_UPDATE ? parse_update(parser, target, token) : parse_expression(parser);
    if (token.kind == TOKEN_TILDE && value->kind != AST_CALL)
        PARSER_REJECT(parser, value->location,
                      "After '~' comes one distribution, as in z ~ normal(0, 1). Compute with the "
                      "input on the next line.");
    if (parser->branch_depth > 0 && !parser->is_in_def && token.kind != TOKEN_UPDATE &&
        symbol->conditional_assignment_line == 0)
        symbol->conditional_assignment_line = location.line;
    AstNode *statement =
        ast_node_new(parser, token.kind == TOKEN_TILDE ? AST_SAMPLE : AST_ASSIGN, location);
    return ast_append_child(ast_append_child(statement, target), value);
}

static AstNode *parse_statement(Parser *parser) {
    parser->statement_count++;
    SourceLocation location = parser->lexer.token.location;
    if (parser_accept_token(parser, TOKEN_FOR))
        return parse_for(parser);
    if (parser_accept_token(parser, TOKEN_IF))
        return parse_if(parser, location);
    if (parser_accept_token(parser, TOKEN_DEF))
        return parse_def(parser, location);
    if (parser_accept_token(parser, TOKEN_RETURN))
        return parse_return(parser, location);
    return parse_simple_statement(parser);
}

static bool ends_with_brace(const AstNode *statement) {
    return statement->kind == AST_FOR || statement->kind == AST_IF ||
           (statement->kind == AST_DEF && statement->first->kind == AST_BLOCK);
}

// A line that starts with an operator was probably meant to continue the `previous` statement. Only
// the model's value may start with '-', and then not indented under an assignment. Whether that
// line leaves the previous statement unused is checked during lowering.
static void check_line_start(Parser *parser, const AstNode *previous) {
    Token token = parser->lexer.token;
    if (!previous || token.kind < TOKEN_PLUS || token.kind > TOKEN_DIVIDE ||
        token.location.line == previous->location.line)
        return;
    const char *text = parser->lexer.text;
    bool is_indented = source_get_line_offset(text, token.location) >
                       source_get_line_offset(text, previous->location);
    if (token.kind != TOKEN_MINUS || parser->nesting_depth > 0 || is_expression(previous) ||
        (previous->kind == AST_ASSIGN && is_indented)) {
        PARSER_REJECT(parser, token.location, LEADING_OPERATOR_MESSAGE,
                      token_get_spelling(token.kind));
    } else if (!ends_with_brace(previous)) {
        parser->continued_statement = previous;
        parser->minus_location = token.location;
    }
}

static void reject_unused_expression(Parser *parser, const AstNode *statement) {
    if (!statement || !is_expression(statement))
        return;
    if (parser->is_in_def)
        PARSER_REJECT(
            parser, statement->location,
            "This value is never used. Write 'return' before it, or assign it to a name.");
    else
        PARSER_REJECT(parser, statement->location,
                      "This value is never used: only a model's last line may be a bare "
                      "expression. Assign it to a name, as in y = ...");
}

static bool accept_separator(Parser *parser) {
    return parser_accept_token(parser, TOKEN_NEWLINE) ||
           parser_accept_token(parser, TOKEN_SEMICOLON);
}

static AstNode *parse_block(Parser *parser, TokenKind closer) {
    AstNode *block = ast_node_new(parser, AST_BLOCK, parser->lexer.token.location);
    for (bool is_separated = true;;) {
        while (accept_separator(parser))
            is_separated = true;
        if (parser_is_at(parser, closer) || parser_is_at(parser, TOKEN_END))
            break;
        if (!is_separated)
            parser_reject_token(parser, "the end of the statement");
        check_line_start(parser, block->last);
        AstNode *statement = parse_statement(parser);
        reject_unused_expression(parser, block->last);
        ast_append_child(block, statement);
        is_separated = !parser->lexer.has_failed && ends_with_brace(statement);
    }
    if (closer != TOKEN_END && parser_is_at(parser, closer))
        reject_unused_expression(parser, block->last);
    return block;
}

bool parse_script(const char *text, Arena *arena, SymbolTable *symbols, uint64_t max_node_count,
                  Script *script, Error *error) {
    Parser parser = {.lexer = lexer_init(text, error),
                     .arena = arena,
                     .symbols = symbols,
                     .max_node_count = max_node_count};
    const AstNode *block = parse_block(&parser, TOKEN_END);
    bool has_value = block->last && is_expression(block->last);
    *script = (Script){.text = parser.lexer.text,
                       .block = block,
                       .value = has_value ? block->last : nullptr,
                       .continued_statement = parser.continued_statement,
                       .minus_location = parser.minus_location};
    return !parser.lexer.has_failed;
}
