// Detects ambiguous notation from the spacing around a token, which the tree does not record.
#include "language/syntax/ambiguity.h"

#include <string.h>

#define DIGITS "0123456789"

static bool is_blank(char character) {
    return character == ' ' || character == '\t';
}

// The terminating null character is in every set.
static bool is_one_of(char character, const char *set) {
    return strchr(set, character) != nullptr;
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

// `text` points to a '%'. A remainder has an operand on its right, with the same spacing as on its
// left; a percent sign is attached to its number, or is followed by another operator.
static bool is_percent_sign(const char *text, bool follows_number) {
    const char *next = skip_blanks(text + 1);
    if (*next == '+' || (*next == '-' && is_one_of(next[1], " \t\r\n")))
        return true;
    if (!follows_number)
        return false;
    bool is_attached = !is_blank(text[-1]);
    return is_one_of(*next, "*/^)],;}<>=#\r\n") || (is_attached && is_one_of(text[1], " \t-"));
}

void check_binary_operator(Parser *parser, bool is_list_item) {
    Token token = parser->lexer.token;
    const char *text = parser_get_text(parser, token.location);
    bool is_sign = token.kind == TOKEN_PLUS || token.kind == TOKEN_MINUS;
    if (token.kind == TOKEN_MODULO &&
        is_percent_sign(text, parser->lexer.previous_kind == TOKEN_NUMBER))
        PARSER_REJECT(
            parser, token.location,
            "'%%' is the remainder operator, not a percent sign. Write 5%% as 0.05, and a "
            "remainder as a %% b. A comment starts with '#'.");
    else if (is_sign && text[1] == text[0] && is_one_of(*skip_blanks(text + 2), ";}#\r\n"))
        PARSER_REJECT(parser, token.location, "Write x %c= 1 in place of x%.2s.", *text, text);
    else if (token.kind == TOKEN_PLUS && text[1] == '-' && is_blank(text[2]))
        PARSER_REJECT(parser, token.location,
                      "'+-' would subtract. Declare an uncertain value as an input, as in "
                      "x ~ normal(100, 5).");
    else if (is_list_item && token.kind == TOKEN_MINUS && g_ascii_isspace(text[-1]) &&
             !g_ascii_isspace(text[1]))
        PARSER_REJECT(parser, token.location,
                      "This '-' would subtract from the previous item. Put a comma before it to "
                      "start a new item, or a space after it to subtract.");
}

static bool is_literal(const AstNode *node, double value) {
    return node->kind == AST_NUMBER && node->number == value;
}

void check_operator_link(Parser *parser, const AstNode *chain, const AstNode *previous_link) {
    const AstNode *link = chain->last, *operand = link->first;
    if (operand->kind != AST_NUMBER)
        return;
    const AstNode *left = previous_link ? previous_link->first : chain->first;
    const char *text = parser_get_text(parser, link->location);
    if (link->token == TOKEN_DIVIDE && previous_link && previous_link->token == TOKEN_POWER &&
        is_literal(left, 1) && text[-1] == '1' && !is_literal(operand, 1))
        PARSER_REJECT(parser, previous_link->location,
                      "x^1/n is (x^1) / n. Write x^(1/n) for a root.");
    else if (link->token == TOKEN_OR && left->kind == AST_COMPARISON &&
             left->last->token == TOKEN_EQUAL && operand->number != 0 &&
             *skip_blanks(text + strlen("or")) != '(')
        PARSER_REJECT(parser, link->location,
                      "x == a or b is true whenever b is not 0. Write x == a or x == b.");
}

void check_assignment_operator(Parser *parser) {
    SourceLocation location = parser->lexer.token.location;
    const char *text = parser_get_text(parser, location);
    if ((text[1] == '+' || text[1] == '-') && is_blank(text[2]))
        PARSER_REJECT(parser, location,
                      "Write '%c=' in place of '=%c' to update a variable. For a sign, put a space "
                      "after the '='.",
                      text[1], text[1]);
}

void check_arrow_assignment(Parser *parser, const AstNode *statement) {
    if (statement->kind != AST_COMPARISON ||
        (statement->first->kind != AST_NAME && statement->first->kind != AST_INDEX))
        return;
    SourceLocation location = statement->first->next->location;
    if (strncmp(parser_get_text(parser, location), "<-", 2) == 0)
        PARSER_REJECT(parser, location,
                      "Write '=' in place of '<-'. To compare with a negative number, leave a "
                      "space: x < -1.");
}

static void reject_comma(Parser *parser, SourceLocation location) {
    PARSER_REJECT(parser, location,
                  "This comma separates two values. Write a number with no thousands separator and "
                  "with a decimal point, as in 1000.5; or put a space after the comma if two "
                  "values are meant.");
}

void record_comma(Parser *parser, CommaUsage *usage) {
    const Lexer *lexer = &parser->lexer;
    SourceLocation location = lexer->token.location;
    const char *comma = parser_get_text(parser, location);
    if (is_blank(comma[1]) && !is_one_of(*skip_blanks(comma + 1), ")]#\r\n"))
        usage->has_spaced_comma = true;
    const char *start = lexer->text + lexer->previous_offset;
    size_t lead_length = strspn(start, DIGITS);
    if (lexer->previous_kind != TOKEN_NUMBER || start + lead_length != comma ||
        !g_ascii_isdigit(comma[1]))
        return;
    bool is_zero_padded = *start == '0' && lead_length > 1; // as in the months [01,02,03]
    if (comma[1] == '0' && g_ascii_isdigit(comma[2]) && !is_zero_padded)
        reject_comma(parser, location);
    if (location.offset < usage->numeral_end)
        return;

    bool is_thousands = lead_length <= 3 && *start != '0';
    size_t comma_count = 0;
    const char *end = comma;
    for (; *end == ',' && g_ascii_isdigit(end[1]); comma_count++) {
        size_t group_length = strspn(end + 1, DIGITS);
        is_thousands &= group_length == 3;
        end += 1 + group_length;
    }
    if (usage->numeral_count++ == 0)
        usage->location = location;
    usage->thousands_count += is_thousands;
    usage->decimal_count += comma_count == 1 && *end != '.';
    usage->numeral_end = (uint32_t)(end - lexer->text);
}

static bool is_call_of(const AstNode *list, const char *first_name, const char *second_name) {
    return list->kind == AST_CALL && (strcmp(list->symbol->name, first_name) == 0 ||
                                      strcmp(list->symbol->name, second_name) == 0);
}

static size_t count_literals(const AstNode *list) {
    size_t count = 0;
    for (const AstNode *item = list->first; item; item = item->next)
        count += item->kind == AST_NUMBER;
    return count;
}

// "1,500" alone is two values, as in uniform(1,500). It is one number if other commas in the same
// list are spaced differently, or if it gives `min` or `max` a redundant constant. A call with a
// fixed number of arguments needs no check: a split number makes too many.
void check_comma_usage(Parser *parser, const AstNode *list, const CommaUsage *usage) {
    if (usage->numeral_count == 0)
        return;
    bool all_thousands = usage->thousands_count == usage->numeral_count;
    bool all_decimals = usage->decimal_count == usage->numeral_count;
    bool is_split = false;
    if (is_call_of(list, "min", "max")) {
        size_t literal_count = count_literals(list);
        bool has_redundant_constant = literal_count >= 2 && literal_count < list->child_count;
        is_split = usage->has_spaced_comma ? all_thousands || all_decimals : has_redundant_constant;
    } else if (is_call_of(list, "range", "arange")) {
        is_split = usage->has_spaced_comma && all_thousands &&
                   usage->location.offset > list->first->next->location.offset;
    } else if (list->kind == AST_LIST) {
        is_split = usage->has_spaced_comma &&
                   (all_thousands || (all_decimals && usage->numeral_count >= 2));
    }
    if (is_split)
        reject_comma(parser, usage->location);
}
