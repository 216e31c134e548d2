// Reads tokens, and rejects characters and words of other languages with a hint.
#include "language/syntax/lexer.h"

#include <math.h>
#include <string.h>

#include "language/syntax/hints.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_NAME_LENGTH = 200 };

static const char spellings[TOKEN_KIND_COUNT][8] = {
#define X(kind, spelling)                                                                          \
    [kind] = spelling, // NOLINT(bugprone-macro-parentheses): a string initialiser
    PUNCTUATION(X) KEYWORDS(X)
#undef X
};

const char *token_get_spelling(TokenKind kind) {
    return spellings[kind];
}

void lexer_set_error(Lexer *lexer, ErrorCode code, SourceLocation location, const char *format,
                     ...) {
    if (lexer->has_failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fail(lexer->error, code, "%s", detail);
    error_set_location(lexer->error, lexer->text, location);
    lexer->has_failed = true;
    lexer->token.kind = TOKEN_END;
}

#define LEXER_REJECT(lexer, ...) lexer_set_error(lexer, ERROR_MODEL, (lexer)->next, __VA_ARGS__)

// Returns the byte length of the letter or underscore at `text`, or 0 if there is none.
static size_t measure_letter(const char *text) {
    if ((unsigned char)*text < 0x80)
        return g_ascii_isalpha(*text) || *text == '_';
    gunichar character = g_utf8_get_char_validated(text, -1);
    bool is_letter = g_unichar_validate(character) && g_unichar_isalpha(character) &&
                     g_unichar_type(character) != G_UNICODE_MODIFIER_LETTER;
    return is_letter ? (size_t)(g_utf8_next_char(text) - text) : 0;
}

static size_t measure_name(const char *text) {
    size_t length = 0, character_length;
    while ((character_length = g_ascii_isdigit(text[length]) ? 1 : measure_letter(text + length)))
        length += character_length;
    return length;
}

static size_t skip_digits(const char *text, size_t length) {
    while (g_ascii_isdigit(text[length]))
        length++;
    return length;
}

static void read_number(Lexer *lexer, const char *text, Token *token) {
    size_t length = skip_digits(text, 0);
    if (text[length] == '.')
        length = skip_digits(text, length + 1);
    if (text[length] == 'e' || text[length] == 'E') {
        size_t digits = length + 1 + (text[length + 1] == '+' || text[length + 1] == '-');
        if (g_ascii_isdigit(text[digits]))
            length = skip_digits(text, digits);
    }
    token->kind = TOKEN_NUMBER;
    token->length = (uint32_t)length;
    token->number = g_ascii_strtod(text, nullptr);
    if (measure_letter(text + length) || (text[length] == '.' && g_ascii_isdigit(text[length + 1])))
        LEXER_REJECT(lexer,
                     "This is not a number. Write numbers like 1000, 0.5 or 1e-3, and a product "
                     "with '*', as in 2*x.");
    else if (isinf(token->number))
        LEXER_REJECT(lexer, "This number is too large: the largest is about 1.8e308.");
}

static void reject_dotted_name(Lexer *lexer, const char *text, size_t length) {
    static const char *const modules[] = {"np", "numpy", "math", "jnp", "scipy", "torch", nullptr};
    g_autofree char *owner = g_strndup(text, length);
    const char *last = text + length + 1;
    while (last[measure_name(last)] == '.' && measure_letter(last + measure_name(last) + 1))
        last += measure_name(last) + 1;
    g_autofree char *member = g_strndup(last, measure_name(last));
    if (g_strv_contains(modules, owner))
        LEXER_REJECT(lexer, "There are no modules. Write '%s' without '%s.'.", member, owner);
    else if (strcmp(member, "T") == 0)
        LEXER_REJECT(lexer, "Write transpose(%s) in place of %s.T.", owner, owner);
    else if (last[strlen(member)] == '(')
        LEXER_REJECT(lexer, "There are no methods. Write %s(%s).", member, owner);
    else
        LEXER_REJECT(lexer, "A name cannot contain a dot. Write %s_%s.", owner, member);
}

static void read_word(Lexer *lexer, const char *text, Token *token) {
    size_t length = measure_name(text);
    token->kind = TOKEN_NAME;
    token->length = (uint32_t)length;
    for (TokenKind kind = TOKEN_AND; length < sizeof *spellings && kind <= TOKEN_DEF; kind++) {
        if (spellings[kind][0] == text[0] && spellings[kind][length] == '\0' &&
            memcmp(spellings[kind], text, length) == 0)
            token->kind = kind;
    }
    const char *hint = find_reserved_word_hint(text, length);
    if (hint)
        LEXER_REJECT(lexer, "%s", hint);
    else if (length > MAX_NAME_LENGTH)
        LEXER_REJECT(lexer, "This name is longer than the limit of %d bytes.", MAX_NAME_LENGTH);
    else if (text[length] == '.' && measure_letter(text + length + 1))
        reject_dotted_name(lexer, text, length);
}

static bool is_value_end(TokenKind kind) {
    return kind == TOKEN_NAME || kind == TOKEN_NUMBER || kind == TOKEN_STRING ||
           kind == TOKEN_RIGHT_PAREN || kind == TOKEN_RIGHT_BRACKET;
}

static void reject_character(Lexer *lexer, const char *text) {
    gunichar character = g_utf8_get_char_validated(text, -1);
    if (!g_unichar_validate(character)) {
        LEXER_REJECT(lexer, "The model is not valid UTF-8 here. Save it as UTF-8.");
        return;
    }
    const char *hint = find_character_hint(character);
    g_autofree char *description =
        g_unichar_isgraph(character)
            ? g_strdup_printf("'%.*s' (U+%04X)", (int)(g_utf8_next_char(text) - text), text,
                              character)
            : g_strdup_printf("U+%04X", character);
    LEXER_REJECT(lexer, "The character %s is not part of the language.%s%s", description,
                 hint ? " " : "", hint ? hint : "");
}

static void read_string(Lexer *lexer, const char *text, Token *token) {
    size_t length = 1;
    while (text[length] != text[0] && g_ascii_isprint(text[length]))
        length++;
    token->kind = TOKEN_STRING;
    token->length = (uint32_t)length + 1;
    if (text[0] == '\'' && is_value_end(lexer->token.kind)) {
        LEXER_REJECT(lexer, "Write transpose(A) in place of A'.");
    } else if ((unsigned char)text[length] >= 0x80) {
        lexer->next.offset += length;
        reject_character(lexer, text + length);
    } else if (text[length] != text[0]) {
        LEXER_REJECT(lexer, "This string has no closing quote.");
    }
}

static void read_punctuation(Lexer *lexer, const char *text, Token *token) {
    const char *hint = find_operator_hint(text);
    if (hint) {
        LEXER_REJECT(lexer, "%s", hint);
        return;
    }
    TokenKind kind = TOKEN_LEFT_PAREN;
    while (kind <= TOKEN_RIGHT_BRACE &&
           (spellings[kind][0] != text[0] || (spellings[kind][1] && spellings[kind][1] != text[1])))
        kind++;
    if (kind > TOKEN_RIGHT_BRACE) {
        reject_character(lexer, text);
        return;
    }
    bool is_double_star = text[0] == '*' && text[1] == '*';
    token->kind = is_double_star ? TOKEN_POWER : kind;
    token->length = is_double_star || spellings[kind][1] ? 2 : 1;
    if (kind >= TOKEN_PLUS && kind <= TOKEN_MATRIX_TIMES && text[token->length] == '=') {
        token->update_operator = token->kind;
        token->kind = TOKEN_UPDATE;
        token->length++;
    }
    if (kind == TOKEN_LEFT_PAREN || kind == TOKEN_LEFT_BRACKET)
        lexer->open_bracket_count++;
    else if ((kind == TOKEN_RIGHT_PAREN || kind == TOKEN_RIGHT_BRACKET) &&
             lexer->open_bracket_count)
        lexer->open_bracket_count--;
}

static size_t measure_newline(const char *text) {
    return text[0] == '\r' ? 1 + (text[1] == '\n') : text[0] == '\n';
}

// Skips spaces, comments, and newlines that do not end a statement.
static const char *skip_whitespace(Lexer *lexer) {
    TokenKind last = lexer->token.kind;
    bool is_newline_significant =
        lexer->open_bracket_count == 0 && (is_value_end(last) || last == TOKEN_RIGHT_BRACE);
    const char *text = lexer->text + lexer->next.offset;
    for (;;) {
        if (*text == ' ' || *text == '\t') {
            text++;
        } else if (*text == '#') {
            text += strcspn(text, "\r\n");
        } else if (measure_newline(text) && !is_newline_significant) {
            text += measure_newline(text);
            lexer->next.line++;
        } else {
            lexer->next.offset = (uint32_t)(text - lexer->text);
            return text;
        }
    }
}

void lexer_advance(Lexer *lexer) {
    if (lexer->has_failed)
        return;
    SourceLocation previous_end = lexer->next;
    const char *text = skip_whitespace(lexer);
    Token token = {.location = lexer->next};
    if (*text == '\0') {
        token.location = previous_end;
    } else if (measure_newline(text)) {
        token.kind = TOKEN_NEWLINE;
        token.length = (uint32_t)measure_newline(text);
        lexer->next.line++;
    } else if (g_ascii_isdigit(text[0]) || (text[0] == '.' && g_ascii_isdigit(text[1]))) {
        read_number(lexer, text, &token);
    } else if (measure_letter(text)) {
        read_word(lexer, text, &token);
    } else if (*text == '"' || *text == '\'') {
        read_string(lexer, text, &token);
    } else {
        read_punctuation(lexer, text, &token);
    }
    if (!lexer->has_failed) {
        lexer->previous_kind = lexer->token.kind;
        lexer->previous_offset = lexer->token.location.offset;
        lexer->token = token;
        lexer->next.offset += token.length;
    }
}

Lexer lexer_init(const char *text, Error *error) {
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    Lexer lexer = {.text = text, .next = {.line = 1}, .error = error};
    lexer_advance(&lexer);
    return lexer;
}
