// Lays out the kernels' memory for a configuration, and decodes their records.
#include "stats/summaries/summary.h"

#include <math.h>

#include "base/bytes.h"
#include "base/embedded.h"
#include "kernels/kernels.h"
#include "stats/accumulators/nets.h"
#include "stats/accumulators/pick_freeze.h"
#include "stats/accumulators/quantile_sketches.h"

extern const EmbeddedFile summary_sources[];

// The work of co-moments is quadratic, and kernels count work-items in 32 bits.
enum { MAX_TRACKED_SERIES_COUNT = 128 };

#define DOUBLE_COUNT(type) (sizeof(type) / sizeof(double))

static_assert(BLOCK_POINTS == 512 && RARE_EVENT_COUNT == 30, "prelude.cl repeats these");

void summary_append_source(GString *text) {
    for (const EmbeddedFile *file = summary_sources; file->name; file++)
        g_string_append(text, file->bytes);
}

// Returns the rows of a chunk that are compacted into one sketch.
static uint64_t count_slice_rows(const QuantileSketches *quantiles, uint64_t chunk_row_count) {
    return MIN(quantiles->max_buffered_rows, chunk_row_count);
}

static bool can_sketch(const QuantileSketches *quantiles, uint64_t chunk_row_count) {
    uint64_t slice_row_count = count_slice_rows(quantiles, chunk_row_count);
    return quantiles->sketch_config.is_exchangeable && chunk_row_count <= quantiles->group_rows &&
           slice_row_count % BLOCK_POINTS == 0 && chunk_row_count % slice_row_count == 0;
}

// Returns whether chunks are equal runs of whole blocks, most of which lie within one segment.
static bool can_summarize(const Accumulator *empty, uint64_t chunk_row_count) {
    const EstimatorConfig *config = empty->config;
    if (chunk_row_count % BLOCK_POINTS != 0 || chunk_row_count > empty->extremes.length ||
        (empty->quantiles && !can_sketch(empty->quantiles, chunk_row_count)))
        return false;
    if (config->unit != UNIT_NET)
        return empty->comoments.count <= MAX_TRACKED_SERIES_COUNT;
    return config->points % BLOCK_POINTS == 0 &&
           MAX(config->points, chunk_row_count) % MIN(config->points, chunk_row_count) == 0;
}

static SummaryLayout count_parts(const Accumulator *empty, uint64_t chunk_row_count) {
    const EstimatorConfig *config = empty->config;
    const bool has_nets = config->unit == UNIT_NET;
    const size_t unit_member_count = estimator_count_unit_members(config);
    const RowSegments *sample = &empty->row_sample;
    return (SummaryLayout){
        .sample_length = sample->length,
        .net_weight = has_nets ? nets_get_weight(config->points) : 0,
        .output_count = config->output_count,
        .series_count = empty->series_count,
        .member_count = estimator_count_members(config),
        .unit_member_count = unit_member_count,
        .has_nets = has_nets,
        .has_four_powers = !has_nets && !estimator_has_many_units(config),
        .chunk_block_count = chunk_row_count / BLOCK_POINTS,
        .net_block_count =
            MIN(has_nets ? config->points : UINT64_MAX, chunk_row_count) / BLOCK_POINTS,
        .tracked_count = has_nets ? 0 : empty->comoments.count,
        .first_sampled_output = estimator_get_sampled_outputs(config).first,
        .sampled_output_count = sample->width / unit_member_count,
        .sample_segment_count = divide_up(chunk_row_count, sample->length) + 1,
        .pick_freeze_output_count =
            config->sensitivity_count ? estimator_count_reported_outputs(config) : 0,
        .input_count = config->sensitivity_count,
    };
}

// Adds the sketches to the end of the record.
static void add_sketches(SummaryLayout *layout, const QuantileSketches *quantiles,
                         uint64_t chunk_row_count) {
    const SketchConfig *sketch_config = &quantiles->sketch_config;
    const uint64_t row_count = count_slice_rows(quantiles, chunk_row_count);
    layout->sketch_output_count = quantiles->output_count;
    layout->probability_count = sketch_config->count;
    layout->sketch_coarseness = sketch_config->coarseness;
    layout->has_residuals = sketch_config->has_residuals;
    layout->slice_block_count = row_count / BLOCK_POINTS;
    // Random pivots leave more items than a compaction does, but rarely twice its upper bound.
    const uint64_t value_count = row_count * quantiles->member_count;
    layout->sketch_capacity =
        MIN(2 * sketch_get_max_count(sketch_config, value_count), value_count);
    layout->sketch_offset = layout->record_size;
    layout->sketch_size = 1 + layout->sketch_capacity * DOUBLE_COUNT(SketchItem);
    layout->record_size +=
        chunk_row_count / row_count * quantiles->output_count * layout->sketch_size;
}

static size_t count_sketches(const SummaryLayout *layout) {
    return layout->sketch_output_count ? (size_t)layout->sketch_output_count *
                                             layout->chunk_block_count / layout->slice_block_count
                                       : 0;
}

static size_t count_sketched_values(const SummaryLayout *layout) {
    return (size_t)layout->sketch_output_count * layout->unit_member_count *
           layout->chunk_block_count * BLOCK_POINTS;
}

static size_t get_finished_bytes(const Accumulator *empty, const SummaryLayout *layout) {
    EstimatorConfig config = *empty->config;
    config.quantile_count = 0;
    size_t group_count = empty->quantiles ? empty->quantiles->group_count + 1 : 0;
    return accumulator_get_max_bytes(&config, (uint64_t)layout->chunk_block_count * BLOCK_POINTS) +
           layout->sketch_output_count *
               (group_count * sizeof(Sketch) + layout->sketch_size * sizeof(double));
}

static void assign_offsets(SummaryLayout *layout) {
    const size_t product_count = triangle_size(layout->tracked_count);
    layout->block_product_offset = layout->series_count * DOUBLE_COUNT(ColumnSums);
    layout->block_range_offset = layout->block_product_offset + product_count;
    layout->block_member_offset =
        layout->block_range_offset + (layout->input_count ? 3 * layout->output_count : 0);
    layout->block_size =
        layout->block_member_offset + 3 * layout->pick_freeze_output_count * layout->member_count;

    const size_t net_count = layout->chunk_block_count / layout->net_block_count;
    layout->net_offset = layout->series_count * DOUBLE_COUNT(SeriesSummary);
    layout->sample_offset =
        layout->net_offset + net_count * layout->series_count * DOUBLE_COUNT(PartialNetSum);
    layout->product_offset = layout->sample_offset + layout->sample_segment_count *
                                                         layout->sampled_output_count *
                                                         layout->unit_member_count;
    layout->pick_freeze_offset = layout->product_offset + product_count;
    layout->record_size =
        layout->pick_freeze_offset +
        layout->pick_freeze_output_count * pick_freeze_get_width(layout->input_count);
}

// Returns the bytes of `layout`, with the tables that follow it.
static GBytes *encode_layout(SummaryLayout layout, const Accumulator *empty) {
    const EstimatorConfig *config = empty->config;
    GByteArray *out = g_byte_array_new();
    bytes_append(out, &layout, sizeof layout);
    for (size_t i = 0; i < config->control_count; i++) {
        const ControlVariate *control = &config->controls[i];
        if (isnan(control->coefficient))
            continue;
        SummaryControl step = {empty->final_series[control->output], control->control,
                               control->mean, control->coefficient};
        bytes_append(out, &step, sizeof step);
        layout.control_count++;
    }
    if (empty->quantiles)
        bytes_append(out, empty->quantiles->sketch_config.probabilities,
                     layout.probability_count * sizeof(double));
    g_autofree unsigned *indexes = g_new0(unsigned, layout.series_count + layout.tracked_count);
    for (unsigned output = 0; output < layout.output_count; output++)
        indexes[output] = indexes[empty->final_series[output]] = output;
    for (unsigned i = 0; i < layout.tracked_count; i++)
        indexes[layout.series_count + i] = empty->comoments.series[i];
    bytes_append(out, indexes, (layout.series_count + layout.tracked_count) * sizeof *indexes);
    memcpy(out->data, &layout, sizeof layout);
    return g_byte_array_free_to_bytes(out);
}

static void add_kernel(SummaryPlan *plan, const char *name, uint64_t chunk_item_count) {
    if (chunk_item_count > 0)
        plan->kernels[plan->kernel_count++] = (SummaryKernel){name, chunk_item_count};
}

static void list_kernels(SummaryPlan *plan, const SummaryLayout *layout) {
    const uint64_t series_count = layout->series_count, block_count = layout->chunk_block_count;
    const uint64_t row_lane_count = block_count * ROW_LANE_COUNT;
    if (series_count > layout->output_count)
        add_kernel(plan, "adjust_series", plan->chunk_row_count * layout->unit_member_count);
    if (layout->has_nets)
        add_kernel(plan, "sum_rows", series_count * row_lane_count);
    else
        add_kernel(plan, layout->unit_member_count == 2 ? "sum_pairs" : "sum_samples",
                   series_count * block_count * UNIT_LANE_COUNT);
    add_kernel(plan, "fold_series", series_count);
    add_kernel(plan, "sum_products", triangle_size(layout->tracked_count) * row_lane_count);
    add_kernel(plan, "fold_products", triangle_size(layout->tracked_count));
    const uint64_t output_count = layout->pick_freeze_output_count;
    add_kernel(plan, "sum_member_ranges", output_count ? layout->output_count * row_lane_count : 0);
    add_kernel(plan, "sum_members", output_count * layout->member_count * row_lane_count);
    add_kernel(plan, "fold_members", output_count * (layout->input_count + 1));
    add_kernel(plan, "gather_slices", count_sketched_values(layout));
    add_kernel(plan, "sketch_slices", count_sketches(layout) * ROW_LANE_COUNT);
}

SummaryPlan *summary_plan_new(const EstimatorConfig *config, uint64_t chunk_row_count) {
    g_autoptr(Accumulator) empty = accumulator_new(config, 0);
    if (!can_summarize(empty, chunk_row_count))
        return nullptr;
    SummaryLayout layout = count_parts(empty, chunk_row_count);
    assign_offsets(&layout);
    if (empty->quantiles)
        add_sketches(&layout, empty->quantiles, chunk_row_count);
    SummaryPlan *plan = g_new(SummaryPlan, 1);
    *plan = (SummaryPlan){
        .chunk_row_count = chunk_row_count,
        .column_count =
            (size_t)layout.member_count * layout.output_count +
            (size_t)layout.unit_member_count * (layout.series_count - layout.output_count),
        .scratch_bytes = ((size_t)layout.chunk_block_count * layout.block_size +
                          2 * count_sketched_values(&layout)) *
                         sizeof(double),
        .record_bytes = layout.record_size * sizeof(double),
        .accumulator_bytes = get_finished_bytes(empty, &layout),
        .layout = encode_layout(layout, empty),
    };
    list_kernels(plan, &layout);
    return plan;
}

void summary_plan_free(SummaryPlan *plan) {
    if (!plan)
        return;
    g_bytes_unref(plan->layout);
    g_free(plan);
}

static bool is_in_one_segment(const RowSegments *segments, uint64_t end_row) {
    return segments_count_required(segments, end_row) <= 1;
}

static bool is_record_valid(const SummaryLayout *layout, const double *record) {
    for (size_t i = 0; i < layout->series_count; i++)
        if (!((const SeriesSummary *)record)[i].is_valid)
            return false;
    const size_t width = pick_freeze_get_width(layout->input_count);
    for (size_t i = 0; i < layout->pick_freeze_output_count; i++)
        if (((const PickFreezeSums *)(record + layout->pick_freeze_offset + i * width))->rows == 0)
            return false;
    for (size_t i = 0; i < count_sketches(layout); i++)
        if (record[layout->sketch_offset + i * layout->sketch_size] == 0)
            return false;
    return true;
}

static bool is_in_one_group(const Accumulator *accumulator, uint64_t end_row) {
    const QuantileSketches *quantiles = accumulator->quantiles;
    return !quantiles ||
           accumulator->first_row / quantiles->group_rows == (end_row - 1) / quantiles->group_rows;
}

static void add_slice_sketches(Accumulator *accumulator, const SummaryLayout *layout,
                               const double *record) {
    const uint64_t row_count = (uint64_t)layout->slice_block_count * BLOCK_POINTS;
    for (size_t i = 0; i < count_sketches(layout); i++) {
        const double *numbers = record + layout->sketch_offset + i * layout->sketch_size;
        uint64_t end_row =
            accumulator->first_row + (i / layout->sketch_output_count + 1) * row_count;
        quantile_sketches_add_sketch(accumulator, i % layout->sketch_output_count,
                                     (Sketch){(SketchItem *)(numbers + 1), (size_t)numbers[0]},
                                     row_count, end_row);
    }
}

// Copies the records of the segments that the rows before `end_row` overlap from `records`.
static void copy_segments(RowSegments *segments, uint64_t end_row, const double *records) {
    segments_grow(segments, segments_count_required(segments, end_row));
    if (segments->count > 0)
        memcpy(segments->records, records, segments->count * segments->width * sizeof(double));
}

static void add_series_summaries(Accumulator *accumulator, const SeriesSummary *summaries,
                                 uint64_t row_count) {
    segments_grow(&accumulator->extremes, 1);
    for (size_t i = 0; i < accumulator->series_count; i++) {
        SeriesAccumulator *series = &accumulator->series[i];
        const SeriesSummary *summary = &summaries[i];
        *(accumulator->config->unit == UNIT_NET ? &series->rows : &series->units) =
            (Moments){(double)row_count, {summary->pivot, 1}, summary->totals.sums};
        series->checksum = summary->totals.checksum;
        series->nonzero_count = summary->totals.nonzero_count;
        memcpy(accumulator->extremes.records + 2 * i, summary->extremes, sizeof summary->extremes);
    }
}

bool accumulator_add_summary(Accumulator *accumulator, const SummaryPlan *plan, const void *record,
                             NetConsumer *consume_net, void *context) {
    const SummaryLayout *layout = g_bytes_get_data(plan->layout, nullptr);
    const double *numbers = record;
    const uint64_t row_count = plan->chunk_row_count, end_row = accumulator->first_row + row_count;
    if (!is_record_valid(layout, numbers) || !is_in_one_segment(&accumulator->extremes, end_row) ||
        !is_in_one_segment(&accumulator->pick_freeze, end_row) ||
        !is_in_one_group(accumulator, end_row))
        return false;
    add_slice_sketches(accumulator, layout, numbers);
    add_series_summaries(accumulator, record, row_count);
    copy_segments(&accumulator->row_sample, end_row, numbers + layout->sample_offset);
    copy_segments(&accumulator->pick_freeze, end_row, numbers + layout->pick_freeze_offset);
    for (size_t i = 0; i < triangle_size(layout->tracked_count); i++)
        accumulator->comoments.products[i] = numbers[layout->product_offset + i];
    const PartialNetSum *sums = (const PartialNetSum *)(numbers + layout->net_offset);
    const uint64_t net_row_count = (uint64_t)layout->net_block_count * BLOCK_POINTS;
    for (; layout->has_nets && accumulator->rows < row_count; accumulator->rows += net_row_count) {
        nets_add_sums(accumulator, sums, net_row_count);
        sums += layout->series_count;
        if (consume_net && accumulator->net_count > 0)
            consume_net(context, accumulator->output_nets);
    }
    accumulator->rows = row_count;
    return true;
}
