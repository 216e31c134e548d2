// The tile kernel, and the table of the interpreter's kernels.
#include "kernels/tiles/tiles.h"

#include "kernels/tiles/array_kernels.h"
#include "numerics/functions.h"

// Enough vectors to hide an operation's latency and the next dispatch, leaving some registers free.
#if defined(ISA_AVX512) || defined(ISA_NEON)
enum { TILE_VECTORS = 16, DOT_VECTORS = 4 };
#else
enum { TILE_VECTORS = 8, DOT_VECTORS = 2 };
#endif

enum { GROUP_VECTORS = 4 }; // computed with their instructions interleaved

#define FOR_EACH_VECTOR(i) UNROLLED for (size_t i = 0; (i) < vector_count; (i)++)

typedef struct {
    double *slots;
    size_t stride;
    const double *registers;
    size_t first_lane;
} Tile;

VEC_INLINE double *locate_slot(Tile tile, TileSlot slot) {
    double *address = tile.slots + slot.index * tile.stride + (tile.first_lane & slot.lane_mask);
    __asm__("" : "+r"(address)); // one base register gives shorter instructions
    return address;
}

typedef struct {
    const double *slot;
    Vec uniform;
} OperandSource;

VEC_INLINE OperandSource locate_operand(OperandLocation location, const TileOperand *operand,
                                        Tile tile) {
    return (OperandSource){
        .slot = location == IN_SLOT ? locate_slot(tile, operand->slot) : nullptr,
        .uniform = vec_splat(location == IN_REGISTER ? tile.registers[operand->register_index] : 0),
    };
}

VEC_INLINE Vec load_operand(OperandLocation location, OperandSource source, const Vec *accumulator,
                            size_t i) {
    return location == IN_ACCUMULATOR ? accumulator[i]
           : location == IN_SLOT      ? vec_load(source.slot + i * LANES)
                                      : source.uniform;
}

[[gnu::noinline]] static void compute_special_cases(Operation operation, Vec *x,
                                                    size_t vector_count) {
    for (size_t i = 0; i < vector_count; i++) {
        x[i] = operation == OP_EXP   ? evaluate_operation(OP_EXP, x[i], x[i], x[i])
               : operation == OP_LOG ? evaluate_operation(OP_LOG, x[i], x[i], x[i])
               : operation == OP_SIN ? evaluate_operation(OP_SIN, x[i], x[i], x[i])
                                     : evaluate_operation(OP_COS, x[i], x[i], x[i]);
    }
}

// Several short chains of comparisons have less latency than one long chain.
VEC_INLINE bool is_tile_in_fast_domain(Operation operation, const Vec *accumulator,
                                       size_t vector_count) {
    const size_t group_size = vector_count < GROUP_VECTORS ? vector_count : GROUP_VECTORS;
    unsigned lane_bits = ~0U;
    UNROLLED
    for (size_t first = 0; first < vector_count; first += GROUP_VECTORS) {
        Mask is_fast = is_in_fast_domain(operation, accumulator[first], accumulator[first]);
        UNROLLED
        for (size_t i = first + 1; i < first + group_size; i++)
            is_fast &= is_in_fast_domain(operation, accumulator[i], accumulator[i]);
        lane_bits &= mask_to_bits(is_fast);
    }
    return lane_bits == (1U << LANES) - 1;
}

// Within these bounds on the magnitudes, no step of divide_by_reciprocal overflows or underflows.
constexpr double MIN_DIVISION_OPERAND = 0x1p-300;
constexpr double MAX_DIVISION_OPERAND = 0x1p300;

VEC_INLINE bool can_divide_by_reciprocal(const Vec *x, double divisor, size_t vector_count) {
    // Subtracting 1 from the bits of a magnitude makes a zero, which is safe, a NaN, which vec_min
    // drops. A NaN dividend gives NaN either way.
    Vec smallest[2] = {vec_splat(1), vec_splat(1)}, largest[2] = {};
    FOR_EACH_VECTOR (i) {
        Vec magnitude = vec_abs(x[i]);
        smallest[i % 2] = vec_min((Vec)((VecBits)magnitude - 1), smallest[i % 2]);
        largest[i % 2] = vec_max(magnitude, largest[i % 2]);
    }
    return divisor > MIN_DIVISION_OPERAND && divisor < MAX_DIVISION_OPERAND &&
           mask_all(vec_less(vec_splat(MIN_DIVISION_OPERAND), vec_min(smallest[0], smallest[1])) &
                    vec_less(vec_max(largest[0], largest[1]), vec_splat(MAX_DIVISION_OPERAND)));
}

// Divides `x` by the positive `divisor`, correctly rounded, in a third of the time of the division
// instruction: the product with the rounded reciprocal is corrected by its residual (Brisebarre,
// Muller and Raina 2004, "Accelerating correctly rounded floating-point division when the divisor
// is known in advance", Algorithm 1).
VEC_INLINE void divide_by_reciprocal(Vec *x, double divisor, size_t vector_count) {
    Vec reciprocal = vec_splat(1 / divisor);
    FOR_EACH_VECTOR (i) {
        Vec quotient = x[i] * reciprocal;
        x[i] = vec_fma(-vec_fma(quotient, vec_splat(divisor), -x[i]), reciprocal, quotient);
        if (i % GROUP_VECTORS == GROUP_VECTORS - 1)
            __asm__ volatile("");
    }
}

// The operation and the locations are constants, so arithmetic is one instruction per vector.
VEC_INLINE void compute_operation(Operation operation, OperandLocation a, OperandLocation b,
                                  OperandLocation c, const TileOperand *operands, Tile tile,
                                  Vec *accumulator, size_t vector_count) {
    if (__builtin_expect(!is_tile_in_fast_domain(operation, accumulator, vector_count), 0)) {
        Vec spilled[TILE_VECTORS];
        FOR_EACH_VECTOR (i)
            spilled[i] = accumulator[i];
        compute_special_cases(operation, spilled, vector_count);
        FOR_EACH_VECTOR (i)
            accumulator[i] = spilled[i];
        return;
    }
    OperandSource source_a = locate_operand(a, operands, tile);
    OperandSource source_b = locate_operand(b, operands + (a != IN_ACCUMULATOR), tile);
    OperandSource source_c =
        locate_operand(c, operands + (a != IN_ACCUMULATOR) + (b != IN_ACCUMULATOR), tile);
    if (operation == OP_DIVIDE && b == IN_REGISTER && LANES > 2 && vector_count > 1 &&
        __builtin_expect(can_divide_by_reciprocal(accumulator, source_b.uniform[0], vector_count),
                         1)) {
        divide_by_reciprocal(accumulator, source_b.uniform[0], vector_count);
        return;
    }
    // vec_min and vec_max drop only a NaN in their first operand, which here is tested once.
    bool is_clamp = a == IN_REGISTER && (operation == OP_MIN || operation == OP_MAX);
    if (is_clamp && __builtin_expect(isnan(source_a.uniform[0]), 0)) {
        FOR_EACH_VECTOR (i)
            accumulator[i] = source_a.uniform;
    }
    FOR_EACH_VECTOR (i) {
        Vec x = load_operand(a, source_a, accumulator, i);
        Vec y = load_operand(b, source_b, accumulator, i);
        if (is_clamp)
            accumulator[i] = operation == OP_MIN ? vec_min(x, y) : vec_max(x, y);
        else
            accumulator[i] =
                evaluate_fast_path(operation, x, y, load_operand(c, source_c, accumulator, i));
        if (i % GROUP_VECTORS == GROUP_VECTORS - 1)
            __asm__ volatile(""); // interleaving all the vectors would exhaust the registers
    }
}

// Computes `vector_count` vectors of each row, from lane `offset` of the tile. Each row is stored
// when its terms end.
VEC_INLINE void accumulate_dots(const TileDots *dots, Tile tile, size_t offset,
                                size_t vector_count) {
    Vec sums[MAX_DOT_ROWS][DOT_VECTORS];
    UNROLLED
    for (size_t row = 0; row < MAX_DOT_ROWS; row++) {
        FOR_EACH_VECTOR (i)
            sums[row][i] = vec_splat(-0.0);
    }
    size_t term = 0;
    UNROLLED
    for (size_t first_row = 0; first_row < MAX_DOT_ROWS; first_row++) {
        if (dots->lengths[first_row] == 0)
            continue;
        for (; term < dots->lengths[first_row]; term++) {
            const double *values = locate_slot(tile, dots->terms[term]) + offset;
            Vec x[DOT_VECTORS];
            FOR_EACH_VECTOR (i)
                x[i] = vec_load(values + i * LANES);
            UNROLLED
            for (size_t row = first_row; row < MAX_DOT_ROWS; row++) {
                Vec weight = vec_splat(dots->weights[row][term]);
                FOR_EACH_VECTOR (i)
                    sums[row][i] = vec_fma(weight, x[i], sums[row][i]);
                __asm__ volatile(""); // loading all the weights first would exhaust the registers
            }
        }
        double *result = locate_slot(tile, dots->results[first_row]) + offset;
        FOR_EACH_VECTOR (i)
            vec_store(result + i * LANES, sums[first_row][i]);
    }
}

[[gnu::noinline]] static void compute_dots(const TileDots *dots, double *slots, size_t stride,
                                           size_t first_lane, size_t vector_count) {
    Tile tile = {slots, stride, nullptr, first_lane};
    if (vector_count == 1)
        accumulate_dots(dots, tile, 0, 1);
    for (size_t done = 0; done + DOT_VECTORS <= vector_count; done += DOT_VECTORS)
        accumulate_dots(dots, tile, done * LANES, DOT_VECTORS);
}

#define RUN_TILES run_whole_tiles
#define VECTOR_COUNT TILE_VECTORS
#include "kernels/tiles/dispatch_loop.h"

#if defined(ISA_AVX512) // a whole tile of any other instruction set is at most that small
#define RUN_TILES run_small_tiles
#define VECTOR_COUNT (SMALL_TILE_LANES / LANES)
#include "kernels/tiles/dispatch_loop.h"
#endif

#define RUN_TILES run_single_vectors
#define VECTOR_COUNT 1
#include "kernels/tiles/dispatch_loop.h"

static void run_tiles(const TileInstruction *code, double *slots, size_t stride,
                      const double *registers, size_t count) {
    size_t done = count - count % ((size_t)TILE_VECTORS * LANES);
    if (done > 0)
        run_whole_tiles(code, slots, stride, registers, 0, done);
#if defined(ISA_AVX512)
    if (count - done >= SMALL_TILE_LANES) {
        run_small_tiles(code, slots, stride, registers, done, count - count % SMALL_TILE_LANES);
        done = count - count % SMALL_TILE_LANES;
    }
#endif
    if (done < count)
        run_single_vectors(code, slots, stride, registers, done, count);
}

const TileKernels PER_ISA(tile_kernels) = {
    .run = run_tiles,
    .fill = PER_ISA(fill_lanes),
    .blend = PER_ISA(blend_lanes),
    .list_lanes = PER_ISA(list_selected_lanes),
    .compress = PER_ISA(compress_lanes),
    .restrict_mask = PER_ISA(restrict_lanes),
    .gather = PER_ISA(gather_elements),
    .mask_write = PER_ISA(compute_write_mask),
    .scatter = PER_ISA(scatter_elements),
    .invalidate = PER_ISA(invalidate_elements),
    .search = PER_ISA(search_array),
    .search_table = PER_ISA(search_indexed_table),
    .sort = PER_ISA(sort_array),
};
