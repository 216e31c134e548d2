// std::from_chars rounds correctly, as strtod does, and is several times faster.
#include <charconv>
#include <cmath>

extern "C" {
#include "dataset/parse_double.h"
}

double parse_double(const char *text, size_t length) {
    double value = 0;
    auto [end, status] = std::from_chars(text, text + length, value);
    return status == std::errc() && end == text + length && std::isfinite(value) ? value : NAN;
}
