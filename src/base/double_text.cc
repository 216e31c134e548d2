// C has no shortest round-trip formatter, and printf's "%.17g" is ten times slower than this one.
#include <charconv>

extern "C" {
#include "base/text.h"
}

size_t text_from_double(char out[NUMBER_TEXT_SIZE], double value) {
    char *end = std::to_chars(out, out + NUMBER_TEXT_SIZE - 1, value).ptr;
    *end = '\0';
    return static_cast<size_t>(end - out);
}
