// Reduces the values of consecutive chunks to one record each, with the operations of
// accumulator_add_rows in the same order, and therefore with the same bits.
//
// A sum_ kernel gives each logical lane of a block one work-item. A fold_ kernel then adds a chunk's
// blocks in order, on one work-item. The scale of every deviation is assumed to be 1; a record is
// marked invalid if the host would have chosen another.

typedef struct {
    global const SummaryLayout *layout;
    global double *values; // the model's columns, and then those of the adjusted series
    ulong stride, first_row;
    uint chunk_count;
    global double *blocks, *records;
} Batch;

#define BATCH_PARAMETERS                                                                           \
    global const SummaryLayout *layout, global double *values, ulong stride, ulong first_row,      \
        uint chunk_count, global double *blocks, global double *records
#define BATCH {layout, values, stride, first_row, chunk_count, blocks, records}

// Local memory has one row of terms for each sum. The padding avoids bank conflicts.
enum { TERM_STRIDE = SUMMARY_GROUP_SIZE + 1 };

static global const SummaryControl *get_controls(global const SummaryLayout *layout) {
    return (global const SummaryControl *)(layout + 1);
}

static global const double *get_probabilities(global const SummaryLayout *layout) {
    return (global const double *)(get_controls(layout) + layout->control_count);
}

static global const uint *get_series_outputs(global const SummaryLayout *layout) {
    return (global const uint *)(get_probabilities(layout) + layout->probability_count);
}

static uint get_tracked_series(global const SummaryLayout *layout, uint position) {
    return get_series_outputs(layout)[layout->series_count + position];
}

static global double *get_output_column(const Batch *batch, uint output, uint member) {
    return batch->values + (member * batch->layout->output_count + output) * batch->stride;
}

static global double *get_series_column(const Batch *batch, uint series, uint member) {
    global const SummaryLayout *layout = batch->layout;
    if (series < layout->output_count)
        return get_output_column(batch, series, member);
    return get_output_column(batch, 0, layout->member_count) +
           ((series - layout->output_count) * layout->unit_member_count + member) * batch->stride;
}

static global double *get_block_scratch(const Batch *batch, uint block) {
    return batch->blocks + (ulong)block * batch->layout->block_size;
}

static global ColumnSums *get_block_sums(const Batch *batch, uint block, uint series) {
    return (global ColumnSums *)get_block_scratch(batch, block) + series;
}

static global double *get_record(const Batch *batch, uint chunk) {
    return batch->records + (ulong)chunk * batch->layout->record_size;
}

// Returns the first value of `series` in the net or chunk that contains `block`.
static double get_pivot(const Batch *batch, uint block, uint series) {
    ulong row = (ulong)(block - block % batch->layout->net_block_count) * BLOCK_POINTS;
    double first = get_series_column(batch, series, 0)[row];
    if (batch->layout->unit_member_count == 1)
        return first;
    return 0.5 * first + 0.5 * get_series_column(batch, series, 1)[row];
}

// One work-item's part in a sum_ kernel: a lane of one of the `item_count` reductions of a block.
typedef struct {
    uint block, item, lane;
    bool is_padding; // it repeats the last reduction, only so that it reaches the barrier
} LaneTask;

static LaneTask get_lane_task(const Batch *batch, uint item_count, uint lane_count) {
    uint count = batch->chunk_count * batch->layout->chunk_block_count * item_count;
    uint index = get_group_id(0) * (SUMMARY_GROUP_SIZE / lane_count) + get_local_id(0) / lane_count;
    uint clamped = min(index, count - 1);
    return (LaneTask){clamped / item_count, clamped % item_count, get_local_id(0) % lane_count,
                      index >= count};
}

// Adds lane i + half to lane i, for successively smaller halves.
static double add_lanes(local double *terms, uint lane_count) {
    for (uint distance = lane_count / 2; distance > 0; distance /= 2)
        for (uint i = 0; i < distance; i++)
            terms[i] += terms[i + distance];
    return terms[0];
}

static double find_max_lane(local const double *terms, uint lane_count) {
    double high = terms[0];
    for (uint i = 1; i < lane_count; i++)
        high = MAX(high, terms[i]);
    return high + 0.0;
}

static bool needs_no_scaling(double pivot, const PowerSums *range) {
    double deviation = MAX(range->high - pivot, pivot - range->low);
    deviation = MAX(deviation, range->max_half_difference);
    return (deviation > 0x1p-100 && deviation < 0x1p100) || !(deviation > 0);
}

// One work-item for each member of each row.
kernel void adjust_series(BATCH_PARAMETERS) {
    const Batch batch = BATCH;
    uint member = get_group_id(0) % layout->unit_member_count;
    ulong row = get_group_id(0) / layout->unit_member_count * SUMMARY_GROUP_SIZE + get_local_id(0);
    for (uint series = layout->output_count; series < layout->series_count; series++) {
        double value = get_output_column(&batch, get_series_outputs(layout)[series], member)[row];
        for (uint i = 0; i < layout->control_count; i++) {
            SummaryControl control = get_controls(layout)[i];
            if (control.series == series)
                value = fma(-control.coefficient,
                            get_output_column(&batch, control.control, member)[row] - control.mean,
                            value);
        }
        get_series_column(&batch, series, member)[row] = value;
    }
}

// The members of a ColumnSums, in order.
enum {
    FIELD_LOW = 4,
    FIELD_HIGH,
    FIELD_HALF_DIFFERENCE_SQUARES,
    FIELD_MAX_HALF_DIFFERENCE,
    FIELD_CHECKSUM,
    FIELD_NONZERO_COUNT,
    FIELD_COUNT,
};

// Writes the ColumnSums of one lane to `terms`, with its minimum negated.
__attribute__((always_inline)) static void sum_lane(const Batch *batch, LaneTask task,
                                                    const bool has_nets, const bool has_pairs,
                                                    local double *terms) {
    const uint lane_count = has_nets ? ROW_LANE_COUNT : UNIT_LANE_COUNT;
    const ulong row = (ulong)task.block * BLOCK_POINTS + task.lane;
    global const double *values = get_series_column(batch, task.item, 0) + row;
    global const double *mirrors = get_series_column(batch, task.item, has_pairs) + row;
    const double pivot = get_pivot(batch, task.block, task.item);
    const ulong first_key = FIRST_KEY + (batch->first_row + row) * KEY_STEP;
    PowerSums sums = {{0, 0, 0, 0}, INFINITY, -INFINITY, 0, 0};
    ulong checksum = 0;
    uint nonzero_count = 0;
#pragma unroll 8
    for (uint i = 0; i < BLOCK_POINTS; i += lane_count) {
        double x = values[i];
        nonzero_count += x != 0;
        if (has_pairs) {
            double mirror = mirrors[i];
            nonzero_count += mirror != 0;
            x = fma(mirror, 0.5, 0.5 * x);
            sums.half_difference_squares = fma(x - mirror, x - mirror, sums.half_difference_squares);
            sums.max_half_difference = MAX(sums.max_half_difference, fabs(x - mirror));
        }
        double deviation = x - pivot;
        sums.powers[0] += deviation;
        sums.powers[1] = fma(deviation, deviation, sums.powers[1]);
        sums.low = MIN(sums.low, x);
        sums.high = MAX(sums.high, x);
        if (has_nets)
            continue;
        double square = deviation * deviation;
        sums.powers[2] = fma(square, deviation, sums.powers[2]);
        sums.powers[3] = fma(square, square, sums.powers[3]);
        ulong keyed = as_ulong(x) ^ (first_key + i * KEY_STEP);
        checksum += (ulong)(uint)keyed * (uint)(keyed >> 32);
    }
    for (uint i = 0; i < 4; i++)
        terms[i * TERM_STRIDE] = i < 2 || batch->layout->has_four_powers ? sums.powers[i] : 0;
    terms[FIELD_LOW * TERM_STRIDE] = -sums.low;
    terms[FIELD_HIGH * TERM_STRIDE] = sums.high;
    terms[FIELD_HALF_DIFFERENCE_SQUARES * TERM_STRIDE] = sums.half_difference_squares;
    terms[FIELD_MAX_HALF_DIFFERENCE * TERM_STRIDE] = sums.max_half_difference;
    terms[FIELD_CHECKSUM * TERM_STRIDE] = as_double(checksum);
    terms[FIELD_NONZERO_COUNT * TERM_STRIDE] = as_double((ulong)nonzero_count);
}

// Returns the bits of `field`, from its terms in each lane. The three reductions run together, so
// that the work-items of different fields do not diverge.
__attribute__((always_inline)) static ulong reduce_field(local const double *terms, uint field,
                                                         const uint lane_count) {
    double sums[ROW_LANE_COUNT], high = terms[0];
    ulong integer_sum = 0;
#pragma unroll
    for (uint i = 0; i < lane_count; i++) {
        sums[i] = terms[i];
        high = MAX(high, sums[i]);
        integer_sum += as_ulong(sums[i]);
    }
#pragma unroll
    for (uint i = lane_count - 1; i > 0; i--)
        sums[i - (1U << (31 - clz(i)))] += sums[i];
    if (field >= FIELD_CHECKSUM)
        return integer_sum;
    if (field < FIELD_LOW || field == FIELD_HALF_DIFFERENCE_SQUARES)
        return as_ulong(sums[0]);
    return as_ulong(field == FIELD_LOW ? 0.0 - high : high + 0.0);
}

#define DEFINE_SERIES_KERNEL(name, has_nets, has_pairs, lane_count)                                \
    kernel void name(BATCH_PARAMETERS) {                                                           \
        local double terms[FIELD_COUNT * TERM_STRIDE];                                             \
        const Batch batch = BATCH;                                                                 \
        LaneTask task = get_lane_task(&batch, layout->series_count, lane_count);                   \
        sum_lane(&batch, task, has_nets, has_pairs, terms + get_local_id(0));                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (task.lane < FIELD_COUNT && !task.is_padding)                                           \
            ((global ulong *)get_block_sums(&batch, task.block, task.item))[task.lane] =           \
                reduce_field(terms + task.lane * TERM_STRIDE + get_local_id(0) - task.lane,        \
                             task.lane, lane_count);                                               \
    }

DEFINE_SERIES_KERNEL(sum_rows, true, false, ROW_LANE_COUNT)
DEFINE_SERIES_KERNEL(sum_samples, false, false, UNIT_LANE_COUNT)
DEFINE_SERIES_KERNEL(sum_pairs, false, true, UNIT_LANE_COUNT)

static void add_sums(PowerSums *sums, const PowerSums *next) {
    for (uint i = 0; i < 4; i++)
        sums->powers[i] += next->powers[i];
    sums->half_difference_squares += next->half_difference_squares;
    sums->low = MIN(sums->low, next->low);
    sums->high = MAX(sums->high, next->high);
    sums->max_half_difference = MAX(sums->max_half_difference, next->max_half_difference);
}

// Converts the power sums of x into those of x + shift.
static void shift_powers(double *powers, double count, double shift) {
    double s1 = powers[0], s2 = powers[1], s3 = powers[2], total_shift = count * shift;
    powers[3] += shift * (4 * s3 + shift * (6 * s2 + shift * (4 * s1 + total_shift)));
    powers[2] += shift * (3 * s2 + shift * (3 * s1 + total_shift));
    powers[1] += shift * (2 * s1 + total_shift);
    powers[0] += total_shift;
}

// Adds `term` by Knuth's TwoSum.
static void add_term(PartialNetSum *partial, double term) {
    double sum = partial->sum + term, rounded_term = sum - partial->sum;
    partial->compensation += (partial->sum - (sum - rounded_term)) + (term - rounded_term);
    partial->sum = sum;
}

// Adds the blocks of `series` in the net or chunk that starts at `first_block` to `summary`, which
// has `earlier_row_count` rows. Returns their sum.
static PartialNetSum fold_net(const Batch *batch, uint series, uint first_block,
                              double earlier_row_count, SeriesSummary *summary) {
    PowerSums *sums = &summary->totals.sums;
    PartialNetSum net = {get_pivot(batch, first_block, series), -0.0, 0};
    const PowerSums first = get_block_sums(batch, first_block, series)->sums;
    summary->is_valid &= needs_no_scaling(net.pivot, &first);
    if (earlier_row_count > 0)
        shift_powers(sums->powers, earlier_row_count, summary->pivot - net.pivot);
    summary->pivot = net.pivot;
    const uint end_block = first_block + batch->layout->net_block_count;
#pragma unroll 4
    for (uint block = first_block; block < end_block; block++) {
        const ColumnSums next = *get_block_sums(batch, block, series);
        add_sums(sums, &next.sums);
        summary->is_valid &= needs_no_scaling(net.pivot, sums);
        summary->totals.checksum += next.checksum;
        add_term(&net, next.sums.powers[0] * batch->layout->net_weight);
        double half_difference = next.sums.max_half_difference;
        summary->extremes[0] = MIN(summary->extremes[0], next.sums.low - half_difference);
        summary->extremes[1] = MAX(summary->extremes[1], next.sums.high + half_difference);
        summary->totals.nonzero_count += next.nonzero_count;
        // The host counts nothing in a block whose only non-zero members are lost to underflow.
        summary->is_valid &= !next.nonzero_count | next.sums.low != 0 | next.sums.high != 0 |
                             half_difference != 0;
    }
    return net;
}

// Returns the count of a chunk of pairs that has more than RARE_EVENT_COUNT non-zero evaluations.
// Counting stops after a whole pair, so it may exceed that number by one.
static ulong count_nonzero_members(const Batch *batch, uint series, uint block) {
    ulong count = 0;
    while (count + get_block_sums(batch, block, series)->nonzero_count < RARE_EVENT_COUNT)
        count += get_block_sums(batch, block++, series)->nonzero_count;
    for (ulong row = (ulong)block * BLOCK_POINTS; count < RARE_EVENT_COUNT; row++)
        count += (get_series_column(batch, series, 0)[row] != 0) +
                 (get_series_column(batch, series, 1)[row] != 0);
    return count;
}

// Writes the values of the sampled output `position` for each segment that `chunk` overlaps.
static void sample_rows(const Batch *batch, uint chunk, uint position) {
    global const SummaryLayout *layout = batch->layout;
    const ulong row_count = (ulong)layout->chunk_block_count * BLOCK_POINTS;
    const ulong offset = chunk * row_count, first_row = batch->first_row + offset;
    const uint member_count = layout->unit_member_count;
    global double *out = get_record(batch, chunk) + layout->sample_offset + position * member_count;
    for (uint i = 0; i < layout->sample_segment_count; i++) {
        ulong length = layout->sample_length, segment = first_row / length + i;
        ulong row = segment * length + hash_to_range(segment, length) - first_row;
        for (uint member = 0; member < member_count; member++) {
            global const double *column =
                get_output_column(batch, layout->first_sampled_output + position, member);
            out[i * layout->sampled_output_count * member_count + member] =
                row < row_count ? column[offset + row] : 0;
        }
    }
}

// One work-item for each series of each chunk.
kernel void fold_series(BATCH_PARAMETERS) {
    const Batch batch = BATCH;
    uint chunk = get_global_id(0) / layout->series_count;
    uint series = get_global_id(0) % layout->series_count;
    if (chunk >= chunk_count)
        return;
    SeriesSummary summary = {
        1, 0, {{{0, 0, 0, 0}, INFINITY, -INFINITY, 0, 0}, 0, 0}, {INFINITY, -INFINITY}};
    global double *record = get_record(&batch, chunk);
    global PartialNetSum *nets = (global PartialNetSum *)(record + layout->net_offset) + series;
    const uint first_block = chunk * layout->chunk_block_count;
    for (uint block = 0; block < layout->chunk_block_count; block += layout->net_block_count) {
        *nets =
            fold_net(&batch, series, first_block + block, (double)block * BLOCK_POINTS, &summary);
        nets += layout->series_count;
    }
    summary.is_valid &= isfinite(summary.totals.sums.powers[0]);
    if (summary.totals.nonzero_count > RARE_EVENT_COUNT)
        summary.totals.nonzero_count = layout->unit_member_count == 2
                                           ? count_nonzero_members(&batch, series, first_block)
                                           : RARE_EVENT_COUNT;
    ((global SeriesSummary *)record)[series] = summary;
    if (series - layout->first_sampled_output < layout->sampled_output_count)
        sample_rows(&batch, chunk, series - layout->first_sampled_output);
}

static uint count_pairs(uint count) {
    return count * (count - 1) / 2;
}

// Returns the row and the column of `entry` in a strict lower triangle.
static uint2 find_pair(uint entry) {
    uint row = 1;
    for (; entry >= row; row++)
        entry -= row;
    return (uint2)(row, entry);
}

static double get_unit_value(const Batch *batch, uint series, ulong row) {
    double value = get_series_column(batch, series, 0)[row];
    if (batch->layout->unit_member_count == 1)
        return value;
    return fma(get_series_column(batch, series, 1)[row], 0.5, 0.5 * value);
}

// Each block's dot product of the centred values of each pair of tracked series.
kernel void sum_products(BATCH_PARAMETERS) {
    local double terms[SUMMARY_GROUP_SIZE];
    const Batch batch = BATCH;
    LaneTask task = get_lane_task(&batch, count_pairs(layout->tracked_count), ROW_LANE_COUNT);
    uint2 pair = find_pair(task.item);
    uint tile_row = pair.x - pair.x % PRODUCT_TILE_ROWS;
    bool is_tiled = pair.y < tile_row && tile_row + PRODUCT_TILE_ROWS <= layout->tracked_count;
    uint lane_count = is_tiled ? TILE_LANE_COUNT : ROW_LANE_COUNT;
    uint a = get_tracked_series(layout, pair.x), b = get_tracked_series(layout, pair.y);
    double2 pivots = (double2)(get_pivot(&batch, task.block, a), get_pivot(&batch, task.block, b));
    double2 means = (double2)(get_block_sums(&batch, task.block, a)->sums.powers[0],
                              get_block_sums(&batch, task.block, b)->sums.powers[0]) /
                    (double)BLOCK_POINTS;
    double sum = 0;
    for (uint i = task.lane < lane_count ? task.lane : BLOCK_POINTS; i < BLOCK_POINTS;
         i += lane_count) {
        ulong row = (ulong)task.block * BLOCK_POINTS + i;
        sum = fma(get_unit_value(&batch, a, row) - pivots.x - means.x,
                  get_unit_value(&batch, b, row) - pivots.y - means.y, sum);
    }
    terms[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (task.lane == 0 && !task.is_padding)
        get_block_scratch(&batch, task.block)[layout->block_product_offset + task.item] =
            add_lanes(terms + get_local_id(0), lane_count);
}

// One work-item for each pair of tracked series of each chunk, with the pairwise update of Chan,
// Golub and LeVeque.
kernel void fold_products(BATCH_PARAMETERS) {
    const Batch batch = BATCH;
    uint pair_count = count_pairs(layout->tracked_count);
    uint chunk = get_global_id(0) / pair_count, entry = get_global_id(0) % pair_count;
    if (chunk >= chunk_count)
        return;
    uint2 pair = find_pair(entry);
    uint a = get_tracked_series(layout, pair.x), b = get_tracked_series(layout, pair.y);
    double2 sums = 0;
    double product = 0;
    for (uint i = 0; i < layout->chunk_block_count; i++) {
        uint block = chunk * layout->chunk_block_count + i;
        double2 next = (double2)(get_block_sums(&batch, block, a)->sums.powers[0],
                                 get_block_sums(&batch, block, b)->sums.powers[0]);
        double count = (double)i * BLOCK_POINTS, next_count = BLOCK_POINTS;
        if (i > 0) {
            double2 between =
                (next / next_count - sums / count) * sqrt(count * next_count / (count + next_count));
            product += between.x * between.y;
        }
        product += get_block_scratch(&batch, block)[layout->block_product_offset + entry];
        sums += next;
    }
    get_record(&batch, chunk)[layout->product_offset + entry] = product;
}

static global double *get_member_range(const Batch *batch, uint block, uint output) {
    return get_block_scratch(batch, block) + batch->layout->block_range_offset + 3 * output;
}

static global double *get_member_sums(const Batch *batch, uint block, uint output, uint member) {
    global const SummaryLayout *layout = batch->layout;
    return get_block_scratch(batch, block) + layout->block_member_offset +
           3 * (output * layout->member_count + member);
}

// Returns the midpoint of the range of `output` in the first block of the chunk of `block`.
static double get_pick_freeze_pivot(const Batch *batch, uint block, uint output) {
    global const double *range =
        get_member_range(batch, block - block % batch->layout->chunk_block_count, output);
    return 0.5 * range[0] + 0.5 * range[1];
}

// Each block's range of each output over all members, and NaN if a value is not finite.
kernel void sum_member_ranges(BATCH_PARAMETERS) {
    local double terms[3][TERM_STRIDE];
    const Batch batch = BATCH;
    LaneTask task = get_lane_task(&batch, layout->output_count, ROW_LANE_COUNT);
    double low = INFINITY, high = -INFINITY, zero = 0;
    for (uint member = 0; member < layout->member_count; member++) {
        global const double *column =
            get_output_column(&batch, task.item, member) + (ulong)task.block * BLOCK_POINTS;
        for (uint i = task.lane; i < BLOCK_POINTS; i += ROW_LANE_COUNT) {
            low = MIN(low, column[i]);
            high = MAX(high, column[i]);
            zero += column[i] * 0;
        }
    }
    const uint index = get_local_id(0);
    terms[0][index] = -low;
    terms[1][index] = high;
    terms[2][index] = zero;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (task.lane == 0 && !task.is_padding) {
        global double *range = get_member_range(&batch, task.block, task.item);
        range[0] = 0.0 - find_max_lane(terms[0] + index, ROW_LANE_COUNT);
        range[1] = find_max_lane(terms[1] + index, ROW_LANE_COUNT);
        range[2] = add_lanes(terms[2] + index, ROW_LANE_COUNT);
    }
}

// Each block's sums of x, x * y and x * x for each member of each output. For f(A) and f(B), x is
// the deviation. For the others, x is the difference from f(A), and y is the deviation of f(B).
kernel void sum_members(BATCH_PARAMETERS) {
    local double terms[3][TERM_STRIDE];
    const Batch batch = BATCH;
    LaneTask task = get_lane_task(&batch, layout->pick_freeze_output_count * layout->member_count,
                                  ROW_LANE_COUNT);
    uint output = task.item / layout->member_count, member = task.item % layout->member_count;
    double pivot = get_pick_freeze_pivot(&batch, task.block, output);
    double sum = 0, products = 0, squares = 0;
    for (uint i = task.lane; i < BLOCK_POINTS; i += ROW_LANE_COUNT) {
        ulong row = (ulong)task.block * BLOCK_POINTS + i;
        double x = get_output_column(&batch, output, member)[row] -
                   (member < 2 ? pivot : get_output_column(&batch, output, 0)[row]);
        sum += x;
        products = fma(x, get_output_column(&batch, output, 1)[row] - pivot, products);
        squares = fma(x, x, squares);
    }
    const uint index = get_local_id(0);
    terms[0][index] = sum;
    terms[1][index] = products;
    terms[2][index] = squares;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (task.lane < 3 && !task.is_padding)
        get_member_sums(&batch, task.block, output, member)[task.lane] =
            add_lanes(terms[task.lane] + index - task.lane, ROW_LANE_COUNT);
}

// Returns the header of `output` for the chunk that starts at `first_block`. It has no rows if it
// is invalid.
static PickFreezeHeader fold_pick_freeze_header(const Batch *batch, uint first_block, uint output) {
    global const SummaryLayout *layout = batch->layout;
    PickFreezeHeader header = {0, get_pick_freeze_pivot(batch, first_block, output), 1,
                               {{0, 0, 0, 0}, INFINITY, -INFINITY, 0, 0}};
    bool is_valid = true;
    for (uint block = first_block; block < first_block + layout->chunk_block_count; block++) {
        global const double *range = get_member_range(batch, block, output);
        header.sums.low = MIN(header.sums.low, range[0]);
        header.sums.high = MAX(header.sums.high, range[1]);
        is_valid &= needs_no_scaling(header.pivot, &header.sums);
        // Hidden outputs have no sums of their own, but must be finite too.
        for (uint i = output; i < layout->output_count; i += layout->pick_freeze_output_count)
            is_valid &= get_member_range(batch, block, i)[2] == 0;
        for (uint member = 0; member < 2; member++) {
            header.sums.powers[0] += get_member_sums(batch, block, output, member)[0];
            header.sums.powers[1] += get_member_sums(batch, block, output, member)[2];
        }
    }
    header.rows = is_valid ? (double)layout->chunk_block_count * BLOCK_POINTS : 0;
    return header;
}

// For each output of each chunk, one work-item for each input and one for the header.
kernel void fold_members(BATCH_PARAMETERS) {
    const Batch batch = BATCH;
    const uint input_count = layout->input_count, input = get_global_id(0) % (input_count + 1);
    uint output = get_global_id(0) / (input_count + 1) % layout->pick_freeze_output_count;
    uint chunk = get_global_id(0) / (input_count + 1) / layout->pick_freeze_output_count;
    if (chunk >= chunk_count)
        return;
    const uint header_size = sizeof(PickFreezeHeader) / sizeof(double);
    const uint first_block = chunk * layout->chunk_block_count;
    global double *out = get_record(&batch, chunk) + layout->pick_freeze_offset +
                         output * (header_size + 3 * input_count);
    if (input == input_count) {
        *(global PickFreezeHeader *)out = fold_pick_freeze_header(&batch, first_block, output);
        return;
    }
    double3 sums = 0;
    for (uint block = first_block; block < first_block + layout->chunk_block_count; block++)
        sums += vload3(0, get_member_sums(&batch, block, output, 2 + input));
    vstore3(sums, input, out + header_size);
}
