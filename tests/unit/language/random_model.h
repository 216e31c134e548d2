// Random models with loops, branches, jumps, functions and arrays, as trees of their own. All
// numbers are small integers, so a correct compiler agrees exactly with the interpreter in
// reference_model.h.
#pragma once

#include "base/arena.h"

enum {
    SCALAR_COUNT = 3,
    VECTOR_COUNT = 2,
    MAX_VECTOR_LENGTH = 1030,
    MAX_LOOP_DEPTH = 3,
    MODULUS = 23
};

// Each row has the kind, the text, and the kinds of the children: s for a scalar, v for a vector,
// and b for a block. In the text, $ is the next child, # is the term's number, N is the vectors'
// length, and I is the innermost loop's depth.
#define SCALAR_TERMS(X)                                                                            \
    X(TERM_NUMBER, "#", "")                                                                        \
    X(TERM_SCALAR, "s#", "")                                                                       \
    X(TERM_COUNTER, "i#", "")                                                                      \
    X(TERM_SUM, "(($ + $) % 23)", "ss")                                                            \
    X(TERM_PRODUCT, "($ * $ % 23)", "ss")                                                          \
    X(TERM_LESS, "($ < $)", "ss")                                                                  \
    X(TERM_IS_MULTIPLE, "($ % 3 == 0)", "s")                                                       \
    X(TERM_ELEMENT, "$[$ % N]", "vs")                                                              \
    X(TERM_ELEMENT_FROM_END, "$[$ % N - N]", "vs")                                                 \
    X(TERM_TOTAL, "(sum($) % 23)", "v")                                                            \
    X(TERM_DOT, "($ @ $ % 23)", "vv")                                                              \
    X(TERM_ARGMIN, "(argmin($) % 23)", "v")                                                        \
    X(TERM_MEDIAN, "floor(median($))", "v")                                                        \
    X(TERM_SEARCH, "(searchsorted(sort($), $) % 23)", "vs")                                        \
    X(TERM_INTERP, "floor(interp($, 4 * arange(N), $))", "sv")                                     \
    X(TERM_PREFIX_SUM, "(sum($[:i#]) % 23)", "v")                                                  \
    X(TERM_CALL, "f($, $)", "sv")
#define VECTOR_TERMS(X)                                                                            \
    X(TERM_VECTOR, "v#", "")                                                                       \
    X(TERM_TABLE, "(arange(N) % 23)", "")                                                          \
    X(TERM_AXPY, "(($ * $ + $) % 23)", "svv")                                                      \
    X(TERM_REVERSED, "$[::-1]", "v")                                                               \
    X(TERM_CUMSUM, "(cumsum($) % 23)", "v")                                                        \
    X(TERM_CUMMIN, "cummin($)", "v")                                                               \
    X(TERM_ARGSORT, "(argsort($) % 23)", "v")                                                      \
    X(TERM_GATHER, "$[$ % N]", "vv")
#define STATEMENT_TERMS(X)                                                                         \
    X(TERM_SET_SCALAR, "s# = $", "s")                                                              \
    X(TERM_ADD_TO_SCALAR, "s# = (s# + $) % 23", "s")                                               \
    X(TERM_SET_VECTOR, "v# = $", "v")                                                              \
    X(TERM_SET_ELEMENT, "v#[$ % N] = $", "ss")                                                     \
    X(TERM_SHIFT_VECTOR, "v#[1:] = v#[:-1]", "")                                                   \
    X(TERM_DRAW_SCALAR, "e ~ uniform(0, 16); s# = (s# + e) % 23", "")                              \
    X(TERM_DRAW_VECTOR, "v#[N] ~ uniform(0, 16)", "")                                              \
    X(TERM_GUARDED_READ, "t = $; if t < 3 { s# = [7, 8, 9][t] }", "s")                             \
    X(TERM_IF, "if $ { $ }", "sb")                                                                 \
    X(TERM_IF_ELSE, "if $ { $ } else if $ { $ }\nelse { $ }", "sbsbb")                             \
    X(TERM_FOR, "for iI in range(#) {\n$\n}", "b")                                                 \
    X(TERM_BREAK, "if $ { $; break }", "sb")                                                       \
    X(TERM_CONTINUE, "if $ { $; continue }", "sb")                                                 \
    X(TERM_RETURN, "if $ { return $ }", "ss")

typedef enum {
#define X(kind, text, children) kind,
    SCALAR_TERMS(X) VECTOR_TERMS(X) STATEMENT_TERMS(X) TERM_BLOCK
#undef X
} TermKind;

static const struct {
    const char *text, *children;
} term_forms[] = {
#define X(kind, text, children) {text, children},
    SCALAR_TERMS(X) VECTOR_TERMS(X) STATEMENT_TERMS(X){"$; $", "tt"},
#undef X
};

typedef struct RandomTerm {
    TermKind kind;
    int number;
    int loop_depth; // of the enclosing loops
    const struct RandomTerm *children[5];
} RandomTerm;

typedef struct {
    GRand *random;
    Arena *arena;
    int loop_depth, iteration_count; // of the enclosing loops
    int max_iteration_count;
    bool is_in_function;
} TermGenerator;

static inline int draw_integer(TermGenerator *generator, int low, int high) {
    return g_rand_int_range(generator->random, low, high + 1);
}

static inline bool is_kind_allowed(const TermGenerator *generator, TermKind kind, int depth) {
    const char *children = term_forms[kind].children;
    bool needs_loop = kind == TERM_COUNTER || kind == TERM_PREFIX_SUM || kind == TERM_BREAK ||
                      kind == TERM_CONTINUE;
    if (depth <= 0 &&
        (kind < TERM_SET_SCALAR ? *children != '\0' : strchr(children, 'b') != nullptr))
        return false;
    return !(needs_loop && generator->loop_depth == 0) &&
           !(kind == TERM_FOR && generator->loop_depth == MAX_LOOP_DEPTH) &&
           kind != (generator->is_in_function ? TERM_CALL : TERM_RETURN);
}

// `category` is a letter of the table above, or t for a statement.
static inline TermKind choose_kind(TermGenerator *generator, char category, int depth) {
    if (category == 'b' && draw_integer(generator, 0, 2) > 0)
        return TERM_BLOCK;
    for (;;) {
        // The first few kinds of each category are the cheap ones, and are chosen more often.
        bool is_cheap = draw_integer(generator, 0, 2) > 0;
        TermKind kind =
            category == 's'
                ? draw_integer(generator, TERM_NUMBER, is_cheap ? TERM_ELEMENT : TERM_CALL)
            : category == 'v'
                ? draw_integer(generator, TERM_VECTOR, is_cheap ? TERM_VECTOR : TERM_GATHER)
            : is_cheap ? draw_integer(generator, TERM_SET_SCALAR, TERM_RETURN)
                       : draw_integer(generator, TERM_FOR, TERM_BLOCK);
        if (kind == TERM_BLOCK ? depth > 0 : is_kind_allowed(generator, kind, depth))
            return kind;
    }
}

// The trip counts lie on both sides of the one above which a loop is not unrolled.
static inline int choose_number(TermGenerator *generator, TermKind kind) {
    static const int trip_counts[] = {0, 1, 2, 3, 17, 18, 21};
    if (kind == TERM_FOR) {
        int count = trip_counts[draw_integer(generator, 0, G_N_ELEMENTS(trip_counts) - 1)];
        return count * generator->iteration_count > generator->max_iteration_count ? 2 : count;
    }
    if (kind == TERM_COUNTER || kind == TERM_PREFIX_SUM)
        return draw_integer(generator, 0, generator->loop_depth - 1);
    const char *text = term_forms[kind].text;
    return draw_integer(generator, 0,
                        kind == TERM_NUMBER ? 5 : (*text == 'v' ? VECTOR_COUNT : SCALAR_COUNT) - 1);
}

static inline const RandomTerm *generate_term(TermGenerator *generator, char category, int depth) {
    RandomTerm *term = ARENA_NEW(generator->arena, RandomTerm, 1);
    term->kind = choose_kind(generator, category, depth);
    term->number = choose_number(generator, term->kind);
    term->loop_depth = generator->loop_depth;
    TermGenerator inner = *generator;
    if (term->kind == TERM_FOR) {
        inner.loop_depth++;
        inner.iteration_count *= MAX(term->number, 1);
    }
    const char *children = term_forms[term->kind].children;
    for (size_t k = 0; children[k]; k++) {
        bool is_operand = term->kind >= TERM_SET_SCALAR && strchr("sv", children[k]);
        int child_depth = is_operand           ? 2
                          : children[k] == 't' ? depth - draw_integer(generator, 0, 1)
                                               : depth - 1;
        term->children[k] = generate_term(&inner, children[k], child_depth);
    }
    return term;
}

static inline void format_term(GString *text, const RandomTerm *term, int vector_length) {
    const RandomTerm *const *child = term->children;
    for (const char *character = term_forms[term->kind].text; *character; character++) {
        if (*character == '$')
            format_term(text, *child++, vector_length);
        else if (strchr("#NI", *character))
            g_string_append_printf(text, "%d",
                                   *character == '#'   ? term->number
                                   : *character == 'N' ? vector_length
                                                       : term->loop_depth);
        else
            g_string_append_c(text, *character);
    }
}
