// Builds the sketch of each slice of a chunk, as sketch_from_values does. A slice is the rows that
// the host would buffer and compact together.
//
// The quicksort is sequential, so one work-item does it. Each slice has ROW_LANE_COUNT work-items, of
// which the others idle, so that no two slices diverge within one SIMD group of a GPU.

enum {
    WINDOW_STANDARD_ERRORS = 10,
    WINDOW_RANKS = 16,
    MAX_INSERTION_SORT_COUNT = 12,
    MAX_PARTITION_DEPTH = 64,
    LOAD_COUNT = 8, // values that are loaded together, so that their latencies overlap
};

typedef struct {
    global const SummaryLayout *layout;
    uint next; // the index of the first quantile that is not below the current range
    ulong key;
    global SketchItem *items;
    uint item_count; // may exceed the capacity, in which case the sketch is invalid
} Compaction;

static uint count_slice_values(global const SummaryLayout *layout) {
    return layout->slice_block_count * BLOCK_POINTS * layout->unit_member_count;
}

// Returns the values of `output` in `slice`, followed by as much space for their partition.
static global double *get_slice_values(const Batch *batch, uint slice, uint output) {
    return get_block_scratch(batch, batch->chunk_count * batch->layout->chunk_block_count) +
           ((ulong)slice * batch->layout->sketch_output_count + output) * 2 *
               count_slice_values(batch->layout);
}

// One work-item for each value, which it copies to its position in the host's buffer.
kernel void gather_slices(BATCH_PARAMETERS) {
    const Batch batch = BATCH;
    const uint count = count_slice_values(layout), position = get_global_id(0) % count;
    uint output = get_global_id(0) / count % layout->sketch_output_count;
    uint slice = get_global_id(0) / count / layout->sketch_output_count;
    uint member = position / BLOCK_POINTS % layout->unit_member_count;
    ulong block = slice * layout->slice_block_count + position / BLOCK_POINTS / layout->unit_member_count;
    get_slice_values(&batch, slice, output)[position] =
        get_output_column(&batch, output, member)[block * BLOCK_POINTS + position % BLOCK_POINTS];
}

static double get_max_weight(global const SummaryLayout *layout, double p, double distance) {
    double excess = distance - WINDOW_RANKS, total = count_slice_values(layout);
    bool is_outside_window = excess > 0 && excess * excess > WINDOW_STANDARD_ERRORS *
                                                                 WINDOW_STANDARD_ERRORS * total * p *
                                                                 (1 - p);
    return is_outside_window ? INFINITY : layout->sketch_coarseness * distance;
}

static bool can_compact(Compaction *compaction, double weight_below, double weight) {
    global const SummaryLayout *layout = compaction->layout;
    global const double *p = get_probabilities(layout);
    const double total = count_slice_values(layout);
    while (compaction->next < layout->probability_count &&
           p[compaction->next] * total < weight_below)
        compaction->next++;
    uint next = compaction->next;
    return (next == 0 ||
            weight <= get_max_weight(layout, p[next - 1], weight_below - p[next - 1] * total)) &&
           (next == layout->probability_count ||
            weight <= get_max_weight(layout, p[next], p[next] * total - (weight_below + weight)));
}

static double draw_value(Compaction *compaction, global const double *values, uint count) {
    return values[hash_to_range(++compaction->key, count)];
}

static void append_item(Compaction *compaction, double value, double weight, double residual) {
    const uint count = compaction->item_count, capacity = compaction->layout->sketch_capacity;
    if (count > 0 && count <= capacity && compaction->items[count - 1].value == value) {
        compaction->items[count - 1].weight += weight;
        compaction->items[count - 1].residual += residual;
    } else if (compaction->item_count++ < capacity) {
        compaction->items[count] = (SketchItem){value, weight, residual};
    }
}

static void append_compacted(Compaction *compaction, global const double *values, uint count) {
    const double value = draw_value(compaction, values, count);
    double sums[4] = {0, 0, 0, 0};
    for (uint i = 0; compaction->layout->has_residuals && i < count; i += 4) {
#pragma unroll
        for (uint k = 0; k < 4; k++)
            sums[k] += i + k < count ? values[i + k] - value : 0;
    }
    append_item(compaction, value, count, (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void append_sorted(Compaction *compaction, global double *values, uint count) {
    for (uint i = 1; i < count; i++) {
        double larger = values[i];
        for (uint j = 0; j < i; j++) {
            double other = values[j];
            values[j] = MIN(other, larger);
            larger = MAX(other, larger);
        }
        values[i] = larger;
    }
    for (uint i = 0; i < count; i++)
        append_item(compaction, values[i], 1, 0);
}

// Moves the values below `pivot` to the front, stably, and returns their count.
static uint partition_values(global double *values, uint count, double pivot,
                             global double *scratch) {
    uint below_count = 0;
    double loaded[LOAD_COUNT];
    for (uint i = 0; i < count; i += LOAD_COUNT) {
#pragma unroll
        for (uint k = 0; k < LOAD_COUNT; k++)
            loaded[k] = values[min(i + k, count - 1)];
#pragma unroll
        for (uint k = 0; k < LOAD_COUNT; k++) {
            bool is_below = loaded[k] < pivot && i + k < count;
            if (i + k < count)
                *(is_below ? values + below_count : scratch + (i + k - below_count)) = loaded[k];
            below_count += is_below;
        }
    }
    for (uint i = below_count; i < count; i += LOAD_COUNT) {
#pragma unroll
        for (uint k = 0; k < LOAD_COUNT; k++)
            loaded[k] = scratch[min(i + k, count - 1) - below_count];
#pragma unroll
        for (uint k = 0; k < LOAD_COUNT; k++)
            values[min(i + k, count - 1)] = loaded[k];
    }
    return below_count;
}

// The host's recursion, with a stack of the ends of the enclosing ranges. Returns false if that
// overflows.
static bool compact_values(Compaction *compaction, global double *values, uint total) {
    uint ends[MAX_PARTITION_DEPTH], depth = 0;
    ends[0] = total;
    for (uint first = 0; first < total;) {
        while (first == ends[depth])
            depth--;
        global double *range = values + first;
        uint count = ends[depth] - first;
        if (can_compact(compaction, first, count)) {
            append_compacted(compaction, range, count);
        } else if (count <= MAX_INSERTION_SORT_COUNT) {
            append_sorted(compaction, range, count);
        } else {
            double a = draw_value(compaction, range, count);
            double b = draw_value(compaction, range, count);
            double c = draw_value(compaction, range, count);
            double pivot = c > MAX(a, b) ? MAX(a, b) : c < MIN(a, b) ? MIN(a, b) : c;
            uint lower_count = partition_values(range, count, pivot, values + total);
            if (lower_count > 0) {
                if (++depth == MAX_PARTITION_DEPTH)
                    return false;
                ends[depth] = first + lower_count;
                continue;
            }
            count = partition_values(range, count, nextafter(pivot, (double)INFINITY), values + total);
            append_item(compaction, pivot, count, 0);
        }
        first += count;
    }
    return true;
}

// It runs after fold_series, which tells it whether the values are finite.
kernel void sketch_slices(BATCH_PARAMETERS) {
    const Batch batch = BATCH;
    const uint slice_count = layout->chunk_block_count / layout->slice_block_count;
    const uint task = get_global_id(0) / ROW_LANE_COUNT;
    uint output = task % layout->sketch_output_count, slice = task / layout->sketch_output_count;
    if (get_global_id(0) % ROW_LANE_COUNT != 0 || slice >= chunk_count * slice_count)
        return;
    global double *record = get_record(&batch, slice / slice_count);
    global double *out = record + layout->sketch_offset +
                         task % (slice_count * layout->sketch_output_count) * layout->sketch_size;
    ulong end_row = first_row + (slice + 1UL) * layout->slice_block_count * BLOCK_POINTS;
    Compaction compaction = {layout, 0, hash_to_range(end_row, ULONG_MAX),
                             (global SketchItem *)(out + 1), 0};
    bool is_valid = ((global SeriesSummary *)record)[output].is_valid &&
                    compact_values(&compaction, get_slice_values(&batch, slice, output),
                                   count_slice_values(layout));
    *out = is_valid && compaction.item_count <= layout->sketch_capacity ? compaction.item_count : 0;
}
