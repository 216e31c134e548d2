// Lets the headers of src/numerics compile as OpenCL C 1.2. It defines what they use of C23, and
// the primitives of numerics/vec*.h for a vector of one lane.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define uint32_t uint
#define int64_t long
#define uint64_t ulong
#define constexpr static constant
#define static_assert(condition)
#define unreachable() __builtin_unreachable()

#define VEC_INLINE static inline __attribute__((always_inline))
#define NOT_INLINE static __attribute__((noinline))
#define PRAGMA(text) _Pragma(#text)
#define ROLLED PRAGMA(unroll 1)
#if defined(__x86_64__) || defined(__aarch64__) // a CPU runtime then compiles four times faster
#define UNROLLED ROLLED
#define UNROLLED_BY(factor) ROLLED
#else
#define UNROLLED PRAGMA(unroll)
#define UNROLLED_BY(factor) PRAGMA(unroll factor)
#endif
#define CONSTANT_ARRAY constant
#define GLOBAL_ARRAY global const

typedef double Vec;
typedef ulong VecBits;
typedef bool Mask;

typedef struct {
    Vec first, second;
} VecPair;

#define vec_to_bits as_ulong
#define vec_from_bits as_double
#define vec_splat(x) ((double)(x))
#define vec_fma fma
#define vec_sqrt sqrt
#define vec_floor floor
#define vec_ceil ceil
#define vec_round rint
#define vec_abs fabs
#define vec_copy_sign copysign
#define vec_less(a, b) ((a) < (b))
#define vec_less_equal(a, b) ((a) <= (b))
#define vec_equal(a, b) ((a) == (b))
#define vec_is_nan isnan
#define vec_select(mask, if_true, if_false) ((mask) ? (if_true) : (if_false))
#define vec_gather(table, index) ((table)[index])
#define vec_lookup_16 vec_gather
#define mask_none() false
#define mask_not(mask) (!(mask))
#define mask_all(mask) (mask)
#define mask_any(mask) (mask)
#define bits_splat(x) ((ulong)(x))
#define bits_rotate_24(x) rotate(x, 24UL)
#define bits_xor3(a, b, c) ((a) ^ (b) ^ (c))
#define bits_multiply_halves(a, b) ((ulong)(uint)(a) * (uint)(b))

VEC_INLINE Vec vec_min(Vec a, Vec b) {
    return a < b ? a : b;
}

VEC_INLINE Vec vec_max(Vec a, Vec b) {
    return a > b ? a : b;
}

VEC_INLINE Vec vec_clamp_abs(Vec x, double bound) {
    return vec_max(vec_min(x, bound), -bound);
}

VEC_INLINE VecPair vec_gather_pairs(global const double *table, VecBits index) {
    return (VecPair){table[index], table[index + 1]};
}

#if defined(__NV_CL_C_VERSION) || defined(__NVPTX__)

// The instructions of NVIDIA's correctly rounded division, without the branch for extreme
// exponents. A branch keeps the compiler from interleaving lanes, which then share no constants.
VEC_INLINE Vec vec_divide_moderate(Vec a, Vec b) {
    double reciprocal;
    __asm__("rcp.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(b));
    reciprocal = as_double(as_ulong(reciprocal) | 1);
    double error = fma(-b, reciprocal, 1.0);
    reciprocal = fma(reciprocal, fma(error, error, error), reciprocal);
    reciprocal = fma(reciprocal, fma(-b, reciprocal, 1.0), reciprocal);
    double quotient = a * reciprocal;
    return fma(reciprocal, fma(-b, quotient, a), quotient);
}

// NVIDIA's compiler takes three instructions for bitselect with a constant mask.
VEC_INLINE uint select_bits(uint zeros, uint ones, uint mask) {
    uint result;
    __asm__("lop3.b32 %0, %1, %2, %3, 0xd8;" : "=r"(result) : "r"(zeros), "r"(ones), "r"(mask));
    return result;
}

#else
#define vec_divide_moderate(a, b) ((a) / (b))
#define select_bits bitselect
#endif
