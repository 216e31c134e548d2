// Interprets the trees of random_model.h directly, with ordinary control flow. It shares no code
// with the compiler.
#pragma once

#include <math.h>
#include <stdlib.h>

#include "unit/language/random_model.h"

typedef struct {
    int elements[MAX_VECTOR_LENGTH];
} IntegerVector;

typedef enum { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN, FLOW_SKIPPED } ReferenceFlow;

typedef struct {
    int scalars[SCALAR_COUNT], counters[MAX_LOOP_DEPTH];
    IntegerVector vectors[VECTOR_COUNT];
    // Unless it is FLOW_NEXT, statements only take their coordinates.
    ReferenceFlow flow;
    int result;
    int length; // of the vectors
    const RandomTerm *function_body;
    size_t *dimension; // the coordinates taken so far
} ReferenceState;

// Returns the integer from 1 to 15 that is 16 times the test's point at `coordinate`.
static inline int get_input_value(size_t coordinate) {
    return 1 + (int)((coordinate * 0x9e3779b97f4a7c15 >> 40) % 15);
}

static inline int interpret_scalar(ReferenceState *state, const RandomTerm *term);
static inline void interpret_statement(ReferenceState *state, const RandomTerm *term);

// Returns the number of elements that a stable sort puts before element `index`.
static inline int find_rank(const ReferenceState *state, const IntegerVector *vector, int index) {
    int rank = 0;
    for (int i = 0; i < state->length; i++)
        rank += vector->elements[i] < vector->elements[index] + (i < index);
    return rank;
}

static inline IntegerVector interpret_vector(ReferenceState *state, const RandomTerm *term) {
    if (term->kind == TERM_VECTOR)
        return state->vectors[term->number];
    const RandomTerm *const *child = term->children;
    int factor = term->kind == TERM_AXPY ? interpret_scalar(state, *child++) : 0;
    IntegerVector a = child[0] ? interpret_vector(state, child[0]) : (IntegerVector){};
    IntegerVector b = child[1] ? interpret_vector(state, child[1]) : (IntegerVector){};
    IntegerVector result = {};
    for (int i = 0, total = 0, smallest = INT_MAX; i < state->length; i++) {
        total += a.elements[i];
        smallest = MIN(smallest, a.elements[i]);
        int *element = &result.elements[term->kind == TERM_ARGSORT ? find_rank(state, &a, i) : i];
        *element = term->kind == TERM_AXPY       ? factor * a.elements[i] + b.elements[i]
                   : term->kind == TERM_REVERSED ? a.elements[state->length - 1 - i]
                   : term->kind == TERM_CUMSUM   ? total
                   : term->kind == TERM_CUMMIN   ? smallest
                   : term->kind == TERM_GATHER   ? a.elements[b.elements[i] % state->length]
                                                 : i;
        *element %= MODULUS;
    }
    return result;
}

static inline int compare_integers(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

// The terms whose first child is a vector.
static inline int interpret_reduction(ReferenceState *state, const RandomTerm *term) {
    IntegerVector a = interpret_vector(state, term->children[0]), b = {};
    const char *children = term_forms[term->kind].children;
    int scalar = children[1] == 's' ? interpret_scalar(state, term->children[1]) : 0, result = 0;
    if (children[1] == 'v')
        b = interpret_vector(state, term->children[1]);
    if (term->kind == TERM_ELEMENT || term->kind == TERM_ELEMENT_FROM_END)
        return a.elements[scalar % state->length];
    if (term->kind == TERM_MEDIAN) {
        qsort(a.elements, (size_t)state->length, sizeof(int), compare_integers);
        return (a.elements[(state->length - 1) / 2] + a.elements[state->length / 2]) / 2;
    }
    for (int i = 0; i < state->length; i++) {
        int element = a.elements[i];
        if (term->kind == TERM_ARGMIN)
            result = element < a.elements[result] ? i : result;
        else
            result += term->kind == TERM_DOT      ? element * b.elements[i]
                      : term->kind == TERM_SEARCH ? element < scalar
                      : term->kind == TERM_PREFIX_SUM
                          ? element * (i < state->counters[term->number])
                          : element;
    }
    return result % MODULUS;
}

// The function's other variables start as the test's preamble sets them.
static inline int interpret_call(ReferenceState *state, const RandomTerm *term) {
    int scalar = interpret_scalar(state, term->children[0]);
    IntegerVector vector = interpret_vector(state, term->children[1]);
    g_autofree ReferenceState *callee = g_memdup2(state, sizeof *state);
    for (int k = 0; k < SCALAR_COUNT; k++)
        callee->scalars[k] = k == 0 ? scalar : k;
    callee->vectors[0] = callee->vectors[1] = vector;
    callee->flow = state->flow == FLOW_NEXT ? FLOW_NEXT : FLOW_SKIPPED;
    interpret_statement(callee, state->function_body);
    return callee->flow == FLOW_RETURN ? callee->result : callee->scalars[1];
}

static inline int interpret_scalar(ReferenceState *state, const RandomTerm *term) {
    if (term->kind == TERM_CALL)
        return interpret_call(state, term);
    const char *children = term_forms[term->kind].children;
    if (children[0] == 'v')
        return interpret_reduction(state, term);
    int a = children[0] ? interpret_scalar(state, term->children[0]) : 0;
    if (term->kind == TERM_INTERP) {
        IntegerVector values = interpret_vector(state, term->children[1]);
        int lower = values.elements[MIN(a / 4, state->length - 1)];
        int upper = values.elements[MIN(a / 4 + 1, state->length - 1)];
        return ((4 - a % 4) * lower + a % 4 * upper) / 4;
    }
    int b = children[0] && children[1] ? interpret_scalar(state, term->children[1]) : 0;
    return term->kind == TERM_NUMBER    ? term->number
           : term->kind == TERM_SCALAR  ? state->scalars[term->number]
           : term->kind == TERM_COUNTER ? state->counters[term->number]
           : term->kind == TERM_SUM     ? (a + b) % MODULUS
           : term->kind == TERM_PRODUCT ? a * b % MODULUS
           : term->kind == TERM_LESS    ? a < b
                                        : a % 3 == 0;
}

// Runs `body` if `is_taken`, and otherwise only lets it take its coordinates.
static inline void interpret_branch(ReferenceState *state, bool is_taken, const RandomTerm *body) {
    ReferenceFlow flow = state->flow;
    state->flow = is_taken ? flow : FLOW_SKIPPED;
    interpret_statement(state, body);
    state->flow = is_taken ? state->flow : flow;
}

static inline void interpret_loop(ReferenceState *state, const RandomTerm *loop) {
    bool is_entered = state->flow == FLOW_NEXT;
    for (int i = 0; i < loop->number; i++) {
        state->counters[loop->loop_depth] = i;
        interpret_statement(state, loop->children[0]);
        state->flow = is_entered && state->flow == FLOW_CONTINUE ? FLOW_NEXT : state->flow;
    }
    state->flow = is_entered && state->flow == FLOW_BREAK ? FLOW_NEXT : state->flow;
}

static inline void interpret_conditional(ReferenceState *state, const RandomTerm *term) {
    const RandomTerm *const *child = term->children;
    bool is_true = interpret_scalar(state, child[0]);
    if (term->kind == TERM_RETURN) {
        ReferenceFlow flow = state->flow;
        state->flow = is_true ? flow : FLOW_SKIPPED;
        int result = interpret_scalar(state, child[1]);
        state->result = state->flow == FLOW_NEXT ? result : state->result;
        state->flow = state->flow == FLOW_NEXT ? FLOW_RETURN : flow;
        return;
    }
    interpret_branch(state, is_true, child[1]);
    if (term->kind == TERM_IF_ELSE) {
        bool is_second_true = interpret_scalar(state, child[2]);
        interpret_branch(state, !is_true && is_second_true, child[3]);
        interpret_branch(state, !is_true && !is_second_true, child[4]);
    } else if (term->kind != TERM_IF && is_true && state->flow == FLOW_NEXT) {
        state->flow = term->kind == TERM_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    }
}

static inline void interpret_assignment(ReferenceState *state, const RandomTerm *term) {
    const char *children = term_forms[term->kind].children;
    int scalar = state->scalars[term->number];
    IntegerVector vector = state->vectors[term->number % VECTOR_COUNT];
    int operand = children[0] == 's' ? interpret_scalar(state, term->children[0]) : 0;
    switch (term->kind) {
    case TERM_SET_SCALAR:
        scalar = operand;
        break;
    case TERM_ADD_TO_SCALAR:
        scalar = (scalar + operand) % MODULUS;
        break;
    case TERM_DRAW_SCALAR:
        scalar = (scalar + get_input_value((*state->dimension)++)) % MODULUS;
        break;
    case TERM_GUARDED_READ:
        scalar = operand < 3 ? 7 + operand : scalar;
        break;
    case TERM_SET_VECTOR:
        vector = interpret_vector(state, term->children[0]);
        break;
    case TERM_SET_ELEMENT:
        vector.elements[operand % state->length] = interpret_scalar(state, term->children[1]);
        break;
    case TERM_SHIFT_VECTOR:
        memmove(vector.elements + 1, vector.elements, (size_t)(state->length - 1) * sizeof(int));
        break;
    default:
        for (int i = 0; i < state->length; i++)
            vector.elements[i] = get_input_value((*state->dimension)++);
    }
    if (state->flow == FLOW_NEXT) {
        state->scalars[term->number] = scalar;
        state->vectors[term->number % VECTOR_COUNT] = vector;
    }
}

static inline void interpret_statement(ReferenceState *state, const RandomTerm *term) {
    if (term->kind == TERM_BLOCK) {
        interpret_statement(state, term->children[0]);
        interpret_statement(state, term->children[1]);
    } else if (term->kind == TERM_FOR) {
        interpret_loop(state, term);
    } else {
        (term->kind >= TERM_IF ? interpret_conditional : interpret_assignment)(state, term);
    }
}
