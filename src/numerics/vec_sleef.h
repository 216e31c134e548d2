// SLEEF's deterministic functions at this instruction set's width. SLEEF_1(exp, u10, x) is
// Sleef_finz_expd8_u10avx512f(x) on AVX-512, where u10 bounds the error by 1.0 ulp.
#pragma once

#include "numerics/vec.h"

// SLEEF declares its scalar forms under this name, which Clang does not define.
#ifndef FP_FAST_FMA
#define FP_FAST_FMA 1
#endif
#include <sleef.h>

#if defined(ISA_AVX512)
#define SLEEF_NAME(name, ulps) Sleef_finz_##name##d8_##ulps##avx512f
#elif defined(ISA_AVX2)
#define SLEEF_NAME(name, ulps) Sleef_finz_##name##d4_##ulps##avx2
#elif defined(ISA_NEON)
#define SLEEF_NAME(name, ulps) Sleef_finz_##name##d2_##ulps##advsimd
#else
#define SLEEF_NAME(name, ulps) Sleef_finz_##name##d1_##ulps##purecfma
#endif

#if defined(ISA_SCALAR)
#define SLEEF_1(name, ulps, a) ((Vec){SLEEF_NAME(name, ulps)((a)[0])})
#define SLEEF_2(name, ulps, a, b) ((Vec){SLEEF_NAME(name, ulps)((a)[0], (b)[0])})
#else
#define SLEEF_1(name, ulps, a) ((Vec)SLEEF_NAME(name, ulps)(a))
#define SLEEF_2(name, ulps, a, b) ((Vec)SLEEF_NAME(name, ulps)(a, b))
#endif

// The C library's fmod is exact, and therefore portable. SLEEF's has a bounded domain.
VEC_INLINE Vec vec_fmod(Vec a, Vec b) {
    for (int lane = 0; lane < LANES; lane++)
        a[lane] = fmod(a[lane], b[lane]);
    return a;
}
