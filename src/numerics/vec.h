// Vectors of doubles at the native width of the instruction set being compiled. C's operators apply
// lane by lane; this header adds the other primitives. Intrinsics appear only in vec*.h.
//
// The other headers of this directory are also compiled as OpenCL C 1.2, where a vector is one lane
// and the OpenCL backend supplies the primitives. So they must be valid in both languages: they
// reinterpret bits with vec_to_bits and vec_from_bits, never with a cast, and they qualify arrays
// with CONSTANT_ARRAY or GLOBAL_ARRAY.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// PER_ISA(name) is name_avx512, name_avx2, name_neon or name_scalar.
#if defined(ISA_AVX512)
#include <immintrin.h>
#define LANES 8
#define ISA_NAME "avx512"
#define PER_ISA(name) name##_avx512
#elif defined(ISA_AVX2)
#include <immintrin.h>
#define LANES 4
#define ISA_NAME "avx2"
#define PER_ISA(name) name##_avx2
#elif defined(ISA_NEON)
#include <arm_neon.h>
#define LANES 2
#define ISA_NAME "neon"
#define PER_ISA(name) name##_neon
#elif defined(ISA_SCALAR)
#define LANES 1
#define ISA_NAME "scalar"
#define PER_ISA(name) name##_scalar
#else
#error "vec.h is for sources that are built once per instruction set"
#endif

#define VEC_INLINE static inline __attribute__((always_inline))
#ifndef UNROLLED // builds with sanitizers leave it empty, and compile several times faster
#define UNROLLED _Pragma("GCC unroll 32")
#endif

// The address spaces of OpenCL: that of the arrays in the source, and that of a model's tables.
#define CONSTANT_ARRAY const
#define GLOBAL_ARRAY const

// A cast between these types reinterprets the bits. A comparison gives a VecInt of all ones or all
// zeros.
typedef double Vec __attribute__((vector_size(8 * LANES), may_alias));
typedef uint64_t VecBits __attribute__((vector_size(8 * LANES), may_alias));
typedef int64_t VecInt __attribute__((vector_size(8 * LANES), may_alias));

// Returns the bits of each lane.
VEC_INLINE VecBits vec_to_bits(Vec x) {
    return (VecBits)x;
}

// Returns the doubles that have these bits.
VEC_INLINE Vec vec_from_bits(VecBits bits) {
    return (Vec)bits;
}

// Returns `x` in every lane.
VEC_INLINE Vec vec_splat(double x) {
    return x - (Vec){}; // unlike adding zero, this keeps -0
}

// Loads LANES values; `source` needs no alignment.
VEC_INLINE Vec vec_load(const double *source) {
    Vec x;
    memcpy(&x, source, sizeof x);
    return x;
}

// Stores LANES values; `destination` needs no alignment.
VEC_INLINE void vec_store(double *destination, Vec x) {
    memcpy(destination, &x, sizeof x);
}

// a * b + c, rounded once.
VEC_INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
#if defined(ISA_AVX512)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(ISA_AVX2)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(ISA_NEON)
    return vfmaq_f64(c, a, b);
#else
    return (Vec){fma(a[0], b[0], c[0])};
#endif
}

// a / b, for magnitudes within [2^-400, 2^400], which is faster on a GPU. For a smaller `a`, a GPU
// may be wrong in the last bit or in the sign of 0.
VEC_INLINE Vec vec_divide_moderate(Vec a, Vec b) {
    return a / b;
}

// The correctly rounded square root.
VEC_INLINE Vec vec_sqrt(Vec x) {
#if defined(ISA_AVX512)
    return _mm512_sqrt_pd(x);
#elif defined(ISA_AVX2)
    return _mm256_sqrt_pd(x);
#elif defined(ISA_NEON)
    return vsqrtq_f64(x);
#else
    return (Vec){sqrt(x[0])};
#endif
}

#if defined(ISA_AVX512)
#define VEC_ROUND(x, x86_mode, neon, scalar) _mm512_roundscale_pd(x, x86_mode)
#elif defined(ISA_AVX2)
#define VEC_ROUND(x, x86_mode, neon, scalar) _mm256_round_pd(x, x86_mode)
#elif defined(ISA_NEON)
#define VEC_ROUND(x, x86_mode, neon, scalar) neon(x)
#else
#define VEC_ROUND(x, x86_mode, neon, scalar) ((Vec){scalar((x)[0])})
#endif

// Rounds toward negative infinity.
VEC_INLINE Vec vec_floor(Vec x) {
    return VEC_ROUND(x, _MM_FROUND_FLOOR, vrndmq_f64, floor);
}

// Rounds toward positive infinity.
VEC_INLINE Vec vec_ceil(Vec x) {
    return VEC_ROUND(x, _MM_FROUND_CEIL, vrndpq_f64, ceil);
}

// Rounds to the nearest integer, with ties to even.
VEC_INLINE Vec vec_round(Vec x) {
    return VEC_ROUND(x, _MM_FROUND_NINT, vrndnq_f64, rint);
}

// A mask holds one truth value per lane, in the instruction set's native representation.
// Masks combine with & and |. Every comparison with NaN is false.
#if defined(ISA_AVX512)
typedef __mmask8 Mask;
#define VEC_COMPARE(a, operator, b, predicate) _mm512_cmp_pd_mask(a, b, predicate)
#else
typedef VecInt Mask;
#define VEC_COMPARE(a, operator, b, predicate) ((Mask)((a) operator(b)))
#endif

// Returns the lanes where a < b.
VEC_INLINE Mask vec_less(Vec a, Vec b) {
    return VEC_COMPARE(a, <, b, _CMP_LT_OQ);
}

// Returns the lanes where a <= b.
VEC_INLINE Mask vec_less_equal(Vec a, Vec b) {
    return VEC_COMPARE(a, <=, b, _CMP_LE_OQ);
}

// Returns the lanes where a == b.
VEC_INLINE Mask vec_equal(Vec a, Vec b) {
    return VEC_COMPARE(a, ==, b, _CMP_EQ_OQ);
}

// Returns the lanes where x is NaN.
VEC_INLINE Mask vec_is_nan(Vec x) {
    return VEC_COMPARE(x, !=, x, _CMP_UNORD_Q); // NOLINT(misc-redundant-expression)
}

// Returns the mask of no lane.
VEC_INLINE Mask mask_none() {
    return (Mask){};
}

// Returns the complement of `mask`.
VEC_INLINE Mask mask_not(Mask mask) {
    return (Mask)~mask;
}

// Returns an integer whose bit i is lane i of `mask`.
VEC_INLINE unsigned mask_to_bits(Mask mask) {
#if defined(ISA_AVX512)
    return mask;
#elif defined(ISA_AVX2)
    return (unsigned)_mm256_movemask_pd((Vec)mask);
#else
    unsigned bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (unsigned)(mask[lane] & 1) << lane;
    return bits;
#endif
}

// Returns whether every lane is true.
VEC_INLINE bool mask_all(Mask mask) {
    return mask_to_bits(mask) == (1U << LANES) - 1;
}

// Returns whether at least one lane is true.
VEC_INLINE bool mask_any(Mask mask) {
    return mask_to_bits(mask) != 0;
}

// Returns `if_true` where `mask` is true, and `if_false` elsewhere.
VEC_INLINE Vec vec_select(Mask mask, Vec if_true, Vec if_false) {
#if defined(ISA_AVX512)
    return _mm512_mask_blend_pd(mask, if_false, if_true);
#elif defined(ISA_AVX2)
    return _mm256_blendv_pd(if_false, if_true, (Vec)mask);
#else
    return (Vec)((mask & (VecInt)if_true) | (~mask & (VecInt)if_false));
#endif
}

// Returns a < b ? a : b, so a NaN propagates from `b` only.
VEC_INLINE Vec vec_min(Vec a, Vec b) {
#if defined(ISA_AVX512)
    return _mm512_min_pd(a, b);
#elif defined(ISA_AVX2)
    return _mm256_min_pd(a, b);
#else
    return vec_select(vec_less(a, b), a, b);
#endif
}

// Returns a > b ? a : b, so a NaN propagates from `b` only.
VEC_INLINE Vec vec_max(Vec a, Vec b) {
#if defined(ISA_AVX512)
    return _mm512_max_pd(a, b);
#elif defined(ISA_AVX2)
    return _mm256_max_pd(a, b);
#else
    return vec_select(vec_less(b, a), a, b);
#endif
}

constexpr uint64_t SIGN_BIT = UINT64_C(1) << 63;

// Clears the sign bits.
VEC_INLINE Vec vec_abs(Vec x) {
    return (Vec)((VecBits)x & ~SIGN_BIT);
}

// Returns max(magnitude, |a|), for magnitude >= 0. The result for NaN differs between sets.
VEC_INLINE Vec vec_max_abs(Vec magnitude, Vec a) {
#if defined(ISA_AVX512)
    return _mm512_range_pd(magnitude, a, 0xb);
#else
    return vec_max(magnitude, vec_abs(a));
#endif
}

// Clamps `x` to [-bound, bound]. The result for NaN differs between sets.
VEC_INLINE Vec vec_clamp_abs(Vec x, double bound) {
#if defined(ISA_AVX512)
    return _mm512_range_pd(x, vec_splat(bound), 0x2);
#else
    return vec_max(vec_min(x, vec_splat(bound)), vec_splat(-bound));
#endif
}

// Returns |magnitude| with the sign bit of `sign`.
VEC_INLINE Vec vec_copy_sign(Vec magnitude, Vec sign) {
    return (Vec)((VecBits)vec_abs(magnitude) | ((VecBits)sign & SIGN_BIT));
}

// table[index], lane by lane.
VEC_INLINE Vec vec_gather(const double *table, VecBits index) {
    Vec x = {};
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = table[index[lane]];
    return x;
}
