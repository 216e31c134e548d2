// Lane masks, and reading and writing arrays at indices that differ between lanes.
#include "kernels/kernels.h"
#include "kernels/tiles/array_kernels.h"
#include "numerics/vec_bits.h"
#include "numerics/vec_lookup.h"
#include "numerics/vec_pack.h"

enum { PAGE_LENGTH = 16, MAX_PAGE_COUNT = 4, MAX_BLENDED_LENGTH = 8 };

VEC_INLINE Mask is_one(Vec mask) {
    return vec_equal(mask, vec_splat(1));
}

VEC_INLINE Mask is_not_zero(Vec condition) {
    return mask_not(vec_equal(condition, vec_splat(0)));
}

VEC_INLINE Mask is_index_below(Vec index, size_t length) {
    return vec_equal(vec_floor(index), index) & vec_less_equal(vec_splat(0), index) &
           vec_less(index, vec_splat((double)length));
}

void PER_ISA(fill_lanes)(double *target, double value, size_t count) {
    for (size_t i = 0; i < count; i += LANES)
        vec_store(target + i, vec_splat(value));
}

void PER_ISA(blend_lanes)(const double *source, const double *mask, size_t count, double *target) {
    for (size_t i = 0; i < count; i += LANES)
        vec_store(target + i, vec_select(is_one(vec_load(mask + i)), vec_load(source + i),
                                         vec_load(target + i)));
}

VEC_INLINE Mask is_selected(const double *active, const double *condition, size_t lane) {
    return is_one(vec_load(active + lane)) & is_not_zero(vec_load(condition + lane));
}

LaneSelection PER_ISA(list_selected_lanes)(const double *active, const double *condition,
                                           size_t count, uint16_t *lanes) {
    size_t first = 0;
    while (first < count && !mask_any(is_selected(active, condition, first)))
        first += LANES;
    uint16_t *end = lanes;
    Mask has_nan = {};
    for (size_t i = first; i < count; i += LANES) {
        Mask selected = is_selected(active, condition, i);
        has_nan |= selected & vec_is_nan(vec_load(condition + i));
        end = append_lane_indices(end, mask_to_bits(selected), i);
    }
    return (LaneSelection){(size_t)(end - lanes), mask_any(has_nan)};
}

void PER_ISA(compress_lanes)(double *values, const double *active, size_t count) {
    for (size_t i = 0, packed_count = 0; i < count; i += LANES) {
        unsigned bits = mask_to_bits(is_one(vec_load(active + i)));
        vec_store(values + packed_count, vec_compress(vec_load(values + i), bits));
        packed_count += (size_t)__builtin_popcount(bits);
    }
}

LaneSelection PER_ISA(restrict_lanes)(const double *outer_active, const double *guard, size_t count,
                                      double *active) {
    size_t active_count = 0;
    Mask has_nan = {};
    for (size_t i = 0; i < count; i += LANES) {
        Mask selected = is_selected(outer_active, guard, i);
        has_nan |= selected & vec_is_nan(vec_load(guard + i));
        vec_store(active + i, vec_select(selected, vec_splat(1), vec_splat(0)));
        active_count += (size_t)__builtin_popcount(mask_to_bits(selected));
    }
    return (LaneSelection){active_count, mask_any(has_nan)};
}

// Returns the offsets in a varying array of the valid `indices` of the lanes from `first_lane`.
VEC_INLINE VecBits get_offsets(VecBits indices, size_t stride, size_t first_lane) {
    return bits_multiply_halves(indices, bits_splat(stride)) + bits_get_lane_indices() + first_lane;
}

// `page_count` is a constant, and a page is a table that vec_lookup_16 can read.
VEC_INLINE void gather_from_registers(ArrayView array, size_t page_count, const double *indices,
                                      size_t count, double *result) {
    double table[MAX_PAGE_COUNT * PAGE_LENGTH];
    memcpy(table, array.elements, array.length * sizeof *table);
    memset(table + array.length, 0, (page_count * PAGE_LENGTH - array.length) * sizeof *table);
    for (size_t i = 0; i < count; i += LANES) {
        Vec index = vec_load(indices + i), value = vec_splat(NAN);
        VecBits offsets = vec_to_index(index) % PAGE_LENGTH;
        UNROLLED
        for (size_t page = page_count; page-- > 0;)
            value = vec_select(vec_less(index, vec_splat((double)((page + 1) * PAGE_LENGTH))),
                               vec_lookup_16(table + page * PAGE_LENGTH, offsets), value);
        vec_store(result + i,
                  vec_select(is_index_below(index, array.length), value, vec_splat(NAN)));
    }
}

// Computes all the offsets first, so that the loads are independent scalar instructions.
static void gather_from_memory(ArrayView array, const double *indices, size_t count,
                               double *result) {
    uint64_t offsets[2 * BLOCK_POINTS];
    double bias[2 * BLOCK_POINTS]; // -0, which changes no value, or NaN for an invalid index
    Mask has_invalid = {};
    for (size_t i = 0; i < count; i += LANES) {
        Vec index = vec_load(indices + i);
        Mask is_valid = is_index_below(index, array.length);
        VecBits offset = vec_to_index(vec_select(is_valid, index, vec_splat(0)));
        bits_store(offsets + i, array.stride > 0 ? get_offsets(offset, array.stride, i) : offset);
        vec_store(bias + i, vec_select(is_valid, vec_splat(-0.0), vec_splat(NAN)));
        has_invalid |= mask_not(is_valid);
    }
#pragma GCC unroll 8
#ifndef __clang__ // the linter does not know this pragma
#pragma GCC novector
#endif
    for (size_t i = 0; i < count; i++)
        result[i] = array.elements[offsets[i]];
    for (size_t i = 0; i < count && mask_any(has_invalid); i += LANES)
        vec_store(result + i, vec_load(result + i) + vec_load(bias + i));
}

static void gather_by_blending(ArrayView array, const double *indices, size_t count,
                               double *result) {
    for (size_t i = 0; i < count; i += LANES) {
        Vec index = vec_load(indices + i), value = vec_splat(NAN);
        for (size_t k = 0; k < array.length; k++)
            value = vec_select(vec_equal(index, vec_splat((double)(int64_t)k)),
                               vec_load(array.elements + k * array.stride + i), value);
        vec_store(result + i, value);
    }
}

void PER_ISA(gather_elements)(ArrayView array, const double *indices, size_t count,
                              double *result) {
    bool fits_registers = HAS_REGISTER_LOOKUP && array.stride == 0;
    if (fits_registers && array.length <= PAGE_LENGTH)
        gather_from_registers(array, 1, indices, count, result);
    else if (fits_registers && array.length <= (size_t)MAX_PAGE_COUNT * PAGE_LENGTH)
        gather_from_registers(array, MAX_PAGE_COUNT, indices, count, result);
    else if (array.stride > 0 && array.length <= MAX_BLENDED_LENGTH)
        gather_by_blending(array, indices, count, result);
    else
        gather_from_memory(array, indices, count, result);
}

bool PER_ISA(compute_write_mask)(const double *indices, size_t length, const double *guards,
                                 const double *active, size_t count, double *mask) {
    Mask has_failed = {};
    for (size_t i = 0; i < count; i += LANES) {
        Vec guard = vec_load(guards + i);
        Mask is_requested = is_not_zero(guard);
        if (active)
            is_requested &= is_one(vec_load(active + i));
        Mask is_valid = is_index_below(vec_load(indices + i), length) & mask_not(vec_is_nan(guard));
        has_failed |= is_requested & mask_not(is_valid);
        vec_store(mask + i,
                  vec_select(is_requested, vec_select(is_valid, vec_splat(1), vec_splat(NAN)),
                             vec_splat(0)));
    }
    return mask_any(has_failed);
}

void PER_ISA(scatter_elements)(const double *values, const double *indices, const double *mask,
                               size_t count, double *elements, size_t stride) {
    for (size_t i = 0; i < count; i += LANES) {
        // A lane that does not write stores the value that its first element already has.
        Mask writes = is_one(vec_load(mask + i));
        VecBits offsets = get_offsets(
            vec_to_index(vec_select(writes, vec_load(indices + i), vec_splat(0))), stride, i);
        Vec stored = vec_select(writes, vec_load(values + i), vec_load(elements + i));
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++)
            elements[offsets[lane]] = stored[lane];
    }
}

void PER_ISA(invalidate_elements)(double *elements, size_t length, size_t stride,
                                  const double *condition, const double *active, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        Mask is_invalid = vec_is_nan(vec_load(condition + i));
        if (active)
            is_invalid &= is_one(vec_load(active + i));
        for (size_t k = 0; k < length && mask_any(is_invalid); k++) {
            double *element = elements + k * stride + i;
            vec_store(element, vec_select(is_invalid, vec_splat(NAN), vec_load(element)));
        }
    }
}
