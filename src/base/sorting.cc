// C has no selection, and qsort calls a function for each comparison.
#include <algorithm>
#include <compare>

extern "C" {
#include "base/sorting.h"
}

namespace {
constexpr auto is_greater = [](double a, double b) { return std::strong_order(a, b) > 0; };
} // namespace

void sort_descending(double *values, size_t count) {
    std::sort(values, values + count, is_greater);
}

double select_descending(double *values, size_t count, size_t rank) {
    std::nth_element(values, values + rank, values + count, is_greater);
    return values[rank];
}
