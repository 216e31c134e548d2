// The scalar point kernels, compiled again with generators that always return `constant_word`.
#pragma once

#define ISA_SCALAR
#include "kernels/points/generators.h"

static uint64_t constant_word;

static void fill_constant_words(size_t count, WordPair *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = (WordPair){bits_splat(constant_word), bits_splat(constant_word)};
}

#define philox(stream, counters, count, out)                                                       \
    ((void)(stream), (void)(counters), fill_constant_words(count, out))
#define sfc64_next(state) ((void)(state), bits_splat(constant_word))
#undef PER_ISA
#define PER_ISA(name) name##_constant

// Unrolling dominates the compile time of these kernels, and their speed does not matter here.
#undef UNROLLED
#define UNROLLED

// NOLINTBEGIN(bugprone-suspicious-include)
#include "kernels/points/binary_linear.c"
#include "kernels/points/binary_nested.c"
#include "kernels/points/digits.c"
#include "kernels/points/points.c"
#include "kernels/points/shifts.c"
#include "kernels/points/streams.c"
// NOLINTEND(bugprone-suspicious-include)
