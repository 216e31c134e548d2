// The cost and the chunk bounds of a stage. They depend on the model's estimated cost and on the
// spec, never on a backend or a machine. A change here moves bits, and so raises NUMERICS_VERSION.
#include "engine/stage.h"

#include <math.h>

#include "engine/chunk.h"
#include "kernels/kernels.h"

enum {
    TARGET_CHUNK_NANOSECONDS = 2000000,
    // An expensive model takes up to this long for a chunk, rather than evaluate a partial block.
    MAX_SHORT_CHUNK_NANOSECONDS = 16000000,
    MIN_CHUNK_ROW_COUNT = 64,       // fewer rows cannot amortize the dispatch of an instruction
    MAX_CHUNK_UNIT_BYTES = 1 << 20, // so that a chunk's units stay in cache until they are stored
    MAX_REORDER_BYTES = 8 << 20,
    ACCUMULATOR_BYTES_PER_OUTPUT = 8 << 10, // a high estimate, for the reorder window
};

// Returns the estimated time to add one row to an accumulator.
static double estimate_accumulation_nanoseconds(const EstimatorConfig *config) {
    double output_count = (double)config->output_count;
    double product_count =
        output_count <= MAX_COVARIANCE_OUTPUTS ? output_count * (output_count - 1) / 2 : 0;
    double quantile_cost = 2 * sqrt((double)MIN(config->quantile_count, 100)) * output_count;
    return (double)estimator_count_members(config) * (0.1 * output_count + quantile_cost) +
           0.04 * product_count;
}

static double estimate_row_nanoseconds(const Stage *stage, double coordinate_nanoseconds) {
    const EstimatorConfig *config = &stage->config;
    const Program *program = stage->model->compilation->program;
    double draw_count = (double)program_count_draws(program) * (config->sensitivity_count ? 2 : 1);
    return draw_count * coordinate_nanoseconds + estimate_accumulation_nanoseconds(config) +
           (double)estimator_count_members(config) * program_get_nanoseconds(program);
}

// Returns the largest power of two that is at most max(`bound`, 1).
static uint64_t floor_to_power_of_two(double bound) {
    return UINT64_C(1) << (g_bit_storage((uint64_t)MAX(bound, 1)) - 1);
}

// Returns the preferred rows of a chunk, a power of two, regardless of unit boundaries.
static uint64_t choose_chunk_row_count(const Stage *stage) {
    const EstimatorConfig *config = &stage->config;
    if (stage->model->has_external_calls)
        return floor_to_power_of_two((double)MAX_EXTERNAL_CHUNK_EVALUATIONS /
                                     (double)estimator_count_members(config));
    double row_bytes = (double)(stage_count_stored_columns(stage) * sizeof(double)) /
                       (double)estimator_count_unit_rows(config);
    double row_count =
        MIN(TARGET_CHUNK_NANOSECONDS / stage->row_nanoseconds, MAX_CHUNK_UNIT_BYTES / row_bytes);
    if (row_count < BLOCK_POINTS)
        row_count = CLAMP(MAX_SHORT_CHUNK_NANOSECONDS / stage->row_nanoseconds, MIN_CHUNK_ROW_COUNT,
                          BLOCK_POINTS);
    return floor_to_power_of_two(row_count);
}

static uint64_t divide_rounding_up(uint64_t dividend, uint64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

static void divide_into_chunks(Stage *stage) {
    uint64_t row_count = choose_chunk_row_count(stage);
    uint64_t unit_row_count = estimator_count_unit_rows(&stage->config);
    stage->chunks_per_unit = divide_rounding_up(unit_row_count, row_count);
    if (unit_row_count > row_count) {
        stage->chunk_row_count = row_count;
        stage->chunk_count = stage->config.units * stage->chunks_per_unit;
    } else {
        stage->chunk_row_count = row_count / unit_row_count * unit_row_count;
        stage->chunk_count = divide_rounding_up(stage_count_rows(stage), stage->chunk_row_count);
    }
}

Stage stage_make(const StageModel *model, StageRole role, UnitKind unit, const PointSpec *points,
                 double coordinate_nanoseconds) {
    Stage stage = {.model = model, .role = role, .config = model->config, .points = *points};
    EstimatorConfig *config = &stage.config;
    config->unit = unit;
    config->units = points->units;
    config->points = unit == UNIT_NET ? points->points : 0;
    config->caller_draws = points->draws.values != nullptr;
    config->linear_scramble = g_strcmp0(points->randomization, "linear") == 0;
    config->has_clustered_rows =
        points->design &&
        g_strv_contains((const char *const[]){"custom", "faure", "halton", nullptr},
                        points->design);
    config->pilot = role == STAGE_TUNING;
    if (role == STAGE_TUNING)
        config->sensitivity_count = config->input_pair_count = 0;
    if (role == STAGE_TUNING && !model->is_targeted)
        config->quantile_count = config->shortfall_count = 0;
    if (unit == UNIT_PAIR)
        config->exact = model->exact_for_pairs;
    stage.row_nanoseconds = estimate_row_nanoseconds(&stage, coordinate_nanoseconds);
    divide_into_chunks(&stage);
    return stage;
}

bool stage_has_long_chunks(const Stage *stage) {
    return stage->row_nanoseconds * (double)stage_count_max_chunk_rows(stage) >
           MAX_SHORT_CHUNK_NANOSECONDS;
}

size_t stage_get_reorder_window(const Stage *stage) {
    const EstimatorConfig *config = &stage->config;
    double row_count = (double)stage->chunk_row_count;
    double value_count = stage->stores_units || config->quantile_count
                             ? row_count * (double)estimator_count_members(config)
                             : 0;
    double chunk_bytes = (double)config->output_count *
                         (ACCUMULATOR_BYTES_PER_OUTPUT + value_count * sizeof(double));
    return (size_t)MIN(MAX_SHORT_CHUNK_NANOSECONDS / (row_count * stage->row_nanoseconds),
                       MAX_REORDER_BYTES / chunk_bytes);
}

RowRange stage_get_chunk_rows(const Stage *stage, uint64_t index) {
    index -= stage->first_chunk;
    uint64_t first = index * stage->chunk_row_count, end = stage_count_rows(stage);
    if (stage->chunks_per_unit > 1) {
        uint64_t unit_first_row = index / stage->chunks_per_unit * stage->config.points;
        first = unit_first_row + index % stage->chunks_per_unit * stage->chunk_row_count;
        end = unit_first_row + stage->config.points;
    }
    return (RowRange){first, MIN(stage->chunk_row_count, end - first)};
}

uint64_t stage_find_unit_chunk(const Stage *stage, uint64_t unit) {
    unit -= stage->first_unit;
    if (stage->chunks_per_unit > 1)
        return stage->first_chunk + unit * stage->chunks_per_unit;
    return stage->first_chunk +
           unit * estimator_count_unit_rows(&stage->config) / stage->chunk_row_count;
}
