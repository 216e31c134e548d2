// Searching and sorting arrays, without a branch that depends on a lane.
#include "kernels/kernels.h"
#include "kernels/tiles/array_kernels.h"
#include "numerics/vec_bits.h"

enum { MAX_VECTOR_COUNT = 2 * BLOCK_POINTS / LANES };

VEC_INLINE Mask precedes(Vec element, Vec value, bool is_right_sided) {
    return is_right_sided ? vec_less_equal(element, value) : vec_less(element, value);
}

// Advances each of `positions` past the elements that precede its value, in the window of `length`
// that starts there. A position is an offset in `elements`, which are `step` apart. The probes are
// those of search_elements, taken for all lanes at each level so that their loads overlap.
VEC_INLINE void bisect_windows(const double *elements, size_t length, size_t step,
                               const double *values, bool is_right_sided, size_t count,
                               VecBits *positions) {
    for (; length > 0; length = length > 1 ? length - length / 2 : 0) {
        size_t advance = (length > 1 ? length / 2 : 1) * step;
        for (size_t v = 0; v < count / LANES; v++) {
            Vec probe = vec_gather(elements + advance - step, positions[v]);
            Mask is_past = precedes(probe, vec_load(values + v * LANES), is_right_sided);
            positions[v] =
                (VecBits)vec_select(is_past, (Vec)(positions[v] + advance), (Vec)positions[v]);
        }
    }
}

void PER_ISA(search_array)(ArrayView array, const double *values, bool is_right_sided, size_t count,
                           double *result) {
    VecBits positions[MAX_VECTOR_COUNT];
    size_t step = array.stride > 0 ? array.stride : 1;
    for (size_t v = 0; v < count / LANES; v++)
        positions[v] = (bits_get_lane_indices() + v * LANES) & (array.stride > 0 ? UINT64_MAX : 0);
    bisect_windows(array.elements, array.length, step, values, is_right_sided, count, positions);

    const double *last = array.elements + (array.length - 1) * step;
    for (size_t i = 0; i < count; i += LANES) {
        // A lane's offset is less than the stride, so the floor removes it.
        Vec position = vec_floor(vec_from_index(positions[i / LANES]) / (double)step);
        Mask has_nan = vec_is_nan(vec_load(values + i)) |
                       vec_is_nan(array.stride > 0 ? vec_load(last + i) : vec_splat(*last));
        vec_store(result + i, vec_select(has_nan, vec_splat(NAN), position));
    }
}

void PER_ISA(search_indexed_table)(const SearchTable *table, const double *values,
                                   bool is_right_sided, size_t count, double *result) {
    VecBits positions[MAX_VECTOR_COUNT];
    for (size_t i = 0; i < count; i += LANES) {
        Vec bucket = (vec_load(values + i) - table->origin) * table->scale;
        bucket = vec_min(vec_max(bucket, vec_splat(0)), vec_splat(table->bucket_count - 1));
        VecBits buckets = vec_to_index(vec_floor(bucket)); // 0 for a NaN
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++)
            positions[i / LANES][lane] = table->first_candidates[buckets[lane]];
    }
    bisect_windows(table->elements, table->window_length, 1, values, is_right_sided, count,
                   positions);
    for (size_t i = 0; i < count; i += LANES)
        vec_store(result + i, vec_select(vec_is_nan(vec_load(values + i)), vec_splat(NAN),
                                         vec_from_index(positions[i / LANES])));
}

// Orders keys[i] and keys[j], and with them `indices` unless that is null. The indices break ties.
VEC_INLINE void compare_exchange(Vec *keys, Vec *indices, size_t i, size_t j) {
    Vec a = keys[i], b = keys[j];
    keys[i] = vec_min(a, b);
    keys[j] = vec_max(a, b);
    if (indices) {
        Vec first = indices[i], second = indices[j];
        Mask swaps = vec_less(b, a) | (vec_equal(a, b) & vec_less(second, first));
        indices[i] = vec_select(swaps, second, first);
        indices[j] = vec_select(swaps, first, second);
    }
}

// Sorts each lane of `keys` by Batcher's merge exchange (Knuth, TAOCP 5.2.2, Algorithm M), in about
// length * log2(length)^2 / 4 comparisons. The names p, q, r and d are Knuth's.
VEC_INLINE void run_sorting_network(Vec *keys, Vec *indices, size_t length,
                                    const atomic_bool *stop) {
    size_t top = length > 1 ? (size_t)1 << (63 - __builtin_clzll(length - 1)) : 0;
    for (size_t p = top; p > 0; p /= 2) {
        for (size_t q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
            if (stop && atomic_load_explicit(stop, memory_order_relaxed))
                return;
            for (size_t i = r; i + d < length; i = (((i | p) + 1) & ~p) | r)
                compare_exchange(keys, indices, i, i + d);
        }
    }
}

void PER_ISA(sort_array)(ArrayView array, bool returns_indices, size_t count, double *scratch,
                         const atomic_bool *stop, double *result) {
    Vec *keys = (void *)scratch, *indices = keys + array.length;
    for (size_t lane = 0; lane < count; lane += LANES) {
        Mask has_nan = {};
        for (size_t i = 0; i < array.length; i++) {
            keys[i] = vec_load(array.elements + i * array.stride + lane) + 0.0;
            has_nan |= vec_is_nan(keys[i]);
        }
        if (returns_indices) {
            for (size_t i = 0; i < array.length; i++)
                indices[i] = vec_splat((double)(int64_t)i);
            run_sorting_network(keys, indices, array.length, stop);
        } else {
            run_sorting_network(keys, nullptr, array.length, stop);
        }
        const Vec *sorted = returns_indices ? indices : keys;
        for (size_t i = 0; i < array.length; i++)
            vec_store(result + i * array.stride + lane,
                      vec_select(has_nan, vec_splat(NAN), sorted[i]));
    }
}
