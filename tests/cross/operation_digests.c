// Prints a digest of each operation's results on typical, extreme and special operands.
#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "kernels/kernels.h"
#include "kernels/math/math.h"

enum { BLOCK_COUNT = 24 };

static double draw_operand(GRand *random, int block) {
    static const double special_values[] = {
        0, 1, 0.5, 2, 0x1p-53, 0x1p63, DBL_MIN, DBL_MAX, DBL_TRUE_MIN, INFINITY, NAN, 1 - 0x1p-53};
    double sign = g_rand_boolean(random) ? 1 : -1, magnitude = g_rand_double(random);
    switch (block % 4) {
    case 0:
        return sign * special_values[g_rand_int(random) % G_N_ELEMENTS(special_values)];
    case 1:
        return sign * ldexp(magnitude, g_rand_int_range(random, -1074, 1025));
    case 2:
        return sign * ldexp(magnitude, block / 2);
    default:
        return magnitude;
    }
}

static void print_digest(const char *name, ArrayKernel *kernel) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    for (int block = 0; block < BLOCK_COUNT; block++) {
        alignas(BLOCK_ALIGNMENT) double in[MAX_OPERANDS][BLOCK_POINTS], out[BLOCK_POINTS];
        for (size_t k = 0; k < MAX_OPERANDS; k++)
            for (size_t i = 0; i < BLOCK_POINTS; i++)
                in[k][i] = draw_operand(random, block);
        kernel(nullptr, (const double *[]){in[0], in[1], in[2]}, out, BLOCK_POINTS);
        // Processors differ in the sign and payload of a new NaN, and neither reaches a result.
        for (size_t i = 0; i < BLOCK_POINTS; i++)
            out[i] = isnan(out[i]) ? NAN : out[i];
        g_checksum_update(digest, (const guchar *)out, sizeof out);
    }
    printf("%-20s %s\n", name, g_checksum_get_string(digest));
}

int main() {
    Error error;
    if (!kernels_init(&error))
        g_error("%s", error.detail);
#define X(constant, name, arity, ...)                                                              \
    print_digest(#constant, kernels_get_active()->math->operation[constant]);
    OPERATIONS(X)
#undef X
    print_digest("reflect", kernels_get_active()->math->reflect);
    print_digest("half_shift", kernels_get_active()->math->half_shift);
    return 0;
}
