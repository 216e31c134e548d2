// What the generated code of a model calls: draws, loop states and arrays.
//
// A lane's arrays are in the `scratch` buffer. They are interleaved with those of the group's other
// lanes, so that a warp accesses consecutive addresses.
#include "backend/opencl/source/kernel/operations.cl"

#define GROUP_LANES (BLOCK_POINTS * LANE_MEMBERS)
#define SCRATCH(offset) (scratch + (offset) * GROUP_LANES + lane * GROUP_SIZE + ITEM)
#define DATA(offset) ((global const double *)data + (offset))
#define SLOT(slot) get_entry(block, slot, LANE_ROW)->value

// The state of a lane in a loop with a guard or an exit.
enum { FINISHED, RUNNING, FAILED };

VEC_INLINE int get_state_from_guard(double guard) {
    return guard == 0 ? FINISHED : isnan(guard) ? FAILED : RUNNING;
}

VEC_INLINE int get_state_from_exit(double exit) {
    return exit == 0 ? RUNNING : isnan(exit) ? FAILED : FINISHED;
}

// Returns whether any lane of the work-group is RUNNING. All work-items call it.
VEC_INLINE bool is_any_lane_running(Block block, const int *states) {
    bool is_running = false;
    FOR_EACH_LANE
    is_running |= states[lane] == RUNNING;
    return is_true_in_any_item(block, is_running);
}

// Returns `index` as an integer, or -1 if it is invalid for `length`.
VEC_INLINE int convert_index(double index, int length) {
    return index >= 0 && index < length && index == (int)index ? (int)index : -1;
}

// In these functions, an array that may be constant has a `stride`, and any other is a lane's.

VEC_INLINE double read_element(global const double *array, int stride, int index) {
    return index < 0 ? vec_splat(NAN) : array[index * stride];
}

VEC_INLINE void fill_array(global double *target, int length, double value) {
    ROLLED
    for (int i = 0; i < length; i++)
        target[i * GROUP_LANES] = value;
}

VEC_INLINE void copy_array(global double *restrict target, global const double *restrict array,
                           int stride, int length) {
    UNROLLED_BY(4)
for (int i = 0; i < length; i++) target[i * GROUP_LANES] = array[i * stride];
}

// See graph_make_write. `is_always_valid` removes the check of `index`.
VEC_INLINE void write_element(global double *target, int length, int index, bool is_always_valid,
                              double value, double guard) {
    if (guard == 0)
        return;
    if (isnan(guard) || (!is_always_valid && index < 0))
        fill_array(target, length, NAN);
    else
        target[index * GROUP_LANES] = value;
}

// See search_elements. The result is also NaN if any element that it reads is, since that may stand
// for a number that the device could not compute.
VEC_INLINE double search_array(global const double *array, int stride, int length, double value,
                               bool is_right_sided) {
    bool has_nan = isnan(value) || isnan(array[(length - 1) * stride]);
    int first = 0;
    ROLLED
    for (; length > 0; length = length > 1 ? length - length / 2 : 0) {
        int step = max(length / 2, 1);
        double element = array[(first + step - 1) * stride];
        has_nan |= isnan(element);
        first += (is_right_sided ? element <= value : element < value) ? step : 0;
    }
    return has_nan ? vec_splat(NAN) : first;
}

// Orders two elements of `keys` and, unless it is null, of `indices`, which break ties.
VEC_INLINE void order_elements(global double *keys, global double *indices, int low, int high) {
    double a = keys[low * GROUP_LANES], b = keys[high * GROUP_LANES];
    bool is_swapped = b < a;
    if (indices) {
        double i = indices[low * GROUP_LANES], j = indices[high * GROUP_LANES];
        is_swapped |= a == b && j < i;
        indices[low * GROUP_LANES] = is_swapped ? j : i;
        indices[high * GROUP_LANES] = is_swapped ? i : j;
    }
    keys[low * GROUP_LANES] = is_swapped ? b : a;
    keys[high * GROUP_LANES] = is_swapped ? a : b;
}

// Writes the sorted `array` to `keys` and, unless `indices` is null, the stable permutation to it;
// see graph_make_sort. Batcher's merge exchange makes the same comparisons in every lane.
NOT_INLINE void sort_array(global double *keys, global double *indices,
                                                 global const double *array, int stride,
                                                 int length) {
    bool has_nan = false;
    for (int i = 0; i < length; i++) {
        has_nan |= isnan(array[i * stride]);
        keys[i * GROUP_LANES] = array[i * stride] + 0.0;
        if (indices)
            indices[i * GROUP_LANES] = i;
    }
    for (int run = 1; run < length; run *= 2)
        for (int gap = run; gap > 0; gap /= 2)
            for (int first = gap % run; first + gap < length; first += 2 * gap)
                for (int i = first; i < min(first + gap, length - gap); i++)
                    if ((i ^ (i + gap)) < 2 * run)
                        order_elements(keys, indices, i, i + gap);
    if (has_nan)
        fill_array(indices ? indices : keys, length, NAN);
}

// Writes the products of `row_count` rows of weights with `terms` to `results`, each accumulated
// as NODE_DOT defines. The weights of `tile_rows` rows are interleaved, and padded with zeros.
VEC_INLINE void multiply_row_tiles(global double *results, global const double *weights,
                                   global const double *terms, int length, int row_count,
                                   int tile_rows) {
    ROLLED
    for (int first = 0; first < row_count; first += tile_rows) {
        double sums[MATRIX_TILE_ROWS];
        UNROLLED
        for (int i = 0; i < MATRIX_TILE_ROWS; i++)
            sums[i] = -0.0;
        UNROLLED_BY(4)
for (int k = 0; k < length; k++, weights += tile_rows) {
            UNROLLED
            for (int i = 0; i < MATRIX_TILE_ROWS; i++)
                if (i < tile_rows)
                    sums[i] = fma(weights[i], terms[k * GROUP_LANES], sums[i]);
        }
        UNROLLED
        for (int i = 0; i < MATRIX_TILE_ROWS; i++)
            if (i < tile_rows && first + i < row_count)
                results[(first + i) * GROUP_LANES] = sums[i];
    }
}

// The tiles have MATRIX_TILE_ROWS rows, unless there is only one row.
NOT_INLINE void multiply_matrix(global double *results,
                                                      global const double *weights,
                                                      global const double *terms, int length,
                                                      int row_count) {
    if (row_count == 1)
        multiply_row_tiles(results, weights, terms, length, 1, 1);
    else
        multiply_row_tiles(results, weights, terms, length, row_count, MATRIX_TILE_ROWS);
}
