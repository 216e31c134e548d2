// Splits a model's text into tokens, one at a time.
#pragma once

#include "language/syntax/source_location.h"

// A spelling precedes any other that is a prefix of it.
#define PUNCTUATION(X)                                                                             \
    X(TOKEN_LEFT_PAREN, "(")                                                                       \
    X(TOKEN_RIGHT_PAREN, ")")                                                                      \
    X(TOKEN_LEFT_BRACKET, "[")                                                                     \
    X(TOKEN_RIGHT_BRACKET, "]")                                                                    \
    X(TOKEN_COMMA, ",")                                                                            \
    X(TOKEN_PLUS, "+")                                                                             \
    X(TOKEN_MINUS, "-")                                                                            \
    X(TOKEN_TIMES, "*")                                                                            \
    X(TOKEN_DIVIDE, "/")                                                                           \
    X(TOKEN_POWER, "^")                                                                            \
    X(TOKEN_MODULO, "%")                                                                           \
    X(TOKEN_MATRIX_TIMES, "@")                                                                     \
    X(TOKEN_EQUAL, "==")                                                                           \
    X(TOKEN_NOT_EQUAL, "!=")                                                                       \
    X(TOKEN_LESS_EQUAL, "<=")                                                                      \
    X(TOKEN_GREATER_EQUAL, ">=")                                                                   \
    X(TOKEN_LESS, "<")                                                                             \
    X(TOKEN_GREATER, ">")                                                                          \
    X(TOKEN_ASSIGN, "=")                                                                           \
    X(TOKEN_TILDE, "~")                                                                            \
    X(TOKEN_COLON, ":")                                                                            \
    X(TOKEN_SEMICOLON, ";")                                                                        \
    X(TOKEN_LEFT_BRACE, "{")                                                                       \
    X(TOKEN_RIGHT_BRACE, "}")

#define KEYWORDS(X)                                                                                \
    X(TOKEN_AND, "and")                                                                            \
    X(TOKEN_OR, "or")                                                                              \
    X(TOKEN_NOT, "not")                                                                            \
    X(TOKEN_FOR, "for")                                                                            \
    X(TOKEN_IN, "in")                                                                              \
    X(TOKEN_IF, "if")                                                                              \
    X(TOKEN_ELSE, "else")                                                                          \
    X(TOKEN_RETURN, "return")                                                                      \
    X(TOKEN_DEF, "def")

typedef enum {
    TOKEN_END,
    TOKEN_NEWLINE, // only where it may end a statement
    TOKEN_NUMBER,
    TOKEN_NAME,
    TOKEN_STRING, // with its quotes
    TOKEN_UPDATE, // such as `+=`
#define X(kind, spelling) kind,
    PUNCTUATION(X) KEYWORDS(X)
#undef X
        TOKEN_KIND_COUNT
} TokenKind;

typedef struct {
    TokenKind kind;
    SourceLocation location;
    uint32_t length;
    double number;
    TokenKind update_operator; // of a TOKEN_UPDATE
} Token;

typedef struct {
    const char *text;    // after any byte order mark; locations are relative to this
    SourceLocation next; // of the first byte that has not been read
    Token token;
    TokenKind previous_kind; // of the token before `token`
    uint32_t previous_offset;
    size_t open_bracket_count;
    Error *error;
    bool has_failed; // from then on every token is TOKEN_END
} Lexer;

// Returns a lexer at the first token of `text`, which must outlive it. Errors go to `error`.
Lexer lexer_init(const char *text, Error *error);

// Reads the next token into `lexer->token`.
void lexer_advance(Lexer *lexer);

// Sets the lexer's error at `location`, unless one is already set.
void lexer_set_error(Lexer *lexer, ErrorCode code, SourceLocation location, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

// Returns the text of a punctuation or keyword token of `kind`.
const char *token_get_spelling(TokenKind kind);
