// Text utilities.
#include "base/text.h"

#include <glib.h>
#include <string.h>

enum { MAX_COMPARED_LENGTH = 64 };

void text_copy(char *out, const char *text, size_t size) {
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, size));
    g_strlcpy(out, valid, size);
    const char *valid_end;
    g_utf8_validate(out, -1, &valid_end);
    out[valid_end - out] = '\0';
}

static bool equal_ignoring_case(char a, char b) {
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

// Returns the optimal string alignment distance (insertions, deletions, substitutions and adjacent
// transpositions), ignoring case.
static size_t compute_edit_distance(const char *a, size_t a_length, const char *b,
                                    size_t b_length) {
    unsigned char cost[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !equal_ignoring_case(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && equal_ignoring_case(a[i - 1], b[j - 2]) &&
                equal_ignoring_case(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_length][b_length];
}

const char *text_find_similar(const char *name, const char *const *known) {
    size_t length = strlen(name);
    if (length > MAX_COMPARED_LENGTH)
        return nullptr;
    const char *nearest = nullptr;
    size_t distance_limit = (length + 1) / 3 + 1;
    for (; *known; known++) {
        size_t known_length = strlen(*known);
        if (known_length > MAX_COMPARED_LENGTH)
            continue;
        size_t distance = compute_edit_distance(name, length, *known, known_length);
        if (distance < distance_limit) {
            distance_limit = distance;
            nearest = *known;
        }
    }
    return nearest;
}

NumberText text_number(double value) {
    NumberText number = {};
    text_from_double(number.text, value);
    return number;
}

// External text, such as a simulator's error message, may be invalid UTF-8. The output is valid.
void text_append_quoted(GString *out, const char *text) {
    g_autofree char *valid_text =
        g_utf8_validate(text, -1, nullptr) ? nullptr : g_utf8_make_valid(text, -1);
    g_string_append_c(out, '"');
    for (const char *c = valid_text ? valid_text : text; *c; c++) {
        if (*c == '"' || *c == '\\')
            g_string_append_c(out, '\\');
        if (*c == '\n')
            g_string_append(out, "\\n");
        else if ((unsigned char)*c < ' ' || *c == '\x7f')
            g_string_append_printf(out, "\\u%04x", *c);
        else if (*c == '\xc2' && (unsigned char)c[1] < 0xa0) // C1 control characters
            g_string_append_printf(out, "\\u%04x", (unsigned char)*++c);
        else
            g_string_append_c(out, *c);
    }
    g_string_append_c(out, '"');
}

int text_find_index(const char *name, const char *const *known) {
    for (int i = 0; known[i]; i++)
        if (strcmp(known[i], name) == 0)
            return i;
    return -1;
}
