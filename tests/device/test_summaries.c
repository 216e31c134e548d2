// On PoCL, the summary kernels give the accumulators of the CPU, bit for bit.
#include <math.h>

#include "backend/opencl/driver_server.h"
#include "base/error.h"
#include "engine/device/session.h"
#include "kernels/kernels.h"
#include "stats/summaries/summary.h"
#include "support/check.h"

enum { CHUNK_COUNT = 5, TIMEOUT_SECONDS = 300 };

// The distribution of a column's values.
typedef enum {
    SPREAD_WIDE,     // both signs, and many magnitudes
    SPREAD_OFFSET,   // a large mean
    SPREAD_RARE,     // mostly zeros of both signs, with about RARE_EVENT_COUNT others in a chunk
    SPREAD_CONSTANT, // the same in every row
    SPREAD_COUNT,
} ColumnSpread;

typedef struct {
    EstimatorConfig config;
    uint64_t chunk_row_count, first_row;
    // If not null, it may change the `values` of a chunk's last column, so that it has no summary.
    bool (*spoil_chunk)(size_t chunk, double *values, size_t count);
} SummaryCase;

static DeviceSession *session;

static double draw_value(GRand *random, ColumnSpread spread, uint64_t chunk_row_count) {
    double u = g_rand_double(random);
    if (spread == SPREAD_WIDE)
        return ldexp(u - 0.5, g_rand_int_range(random, -20, 20));
    if (spread == SPREAD_OFFSET)
        return 1e9 + u;
    if (spread == SPREAD_RARE)
        return u * (double)chunk_row_count < 25 ? u : copysign(0, u - 0.5);
    return 0.1;
}

// Returns the records of the chunks whose columns are `values`. They are valid until the next call.
static const char *run_kernels(const SummaryPlan *plan, const double *values, uint64_t first_row) {
    DriverChannel channel = session_get_channel(session);
    const size_t stride = CHUNK_COUNT * plan->chunk_row_count;
    const size_t record_bytes = CHUNK_COUNT * plan->record_bytes;
    DeviceFault fault = {};
    const DriverHandle buffers[] = {
        channel_create_buffer(channel, g_bytes_get_data(plan->layout, nullptr),
                              g_bytes_get_size(plan->layout), &fault),
        channel_create_buffer(channel, values, plan->column_count * stride * sizeof *values,
                              &fault),
        channel_create_buffer(channel, nullptr, CHUNK_COUNT * plan->scratch_bytes, &fault),
        channel_create_buffer(channel, nullptr, record_bytes, &fault)};
    const KernelArgument arguments[] = {BUFFER_ARGUMENT(buffers[0]), BUFFER_ARGUMENT(buffers[1]),
                                        ULONG_ARGUMENT(stride),      ULONG_ARGUMENT(first_row),
                                        UINT_ARGUMENT(CHUNK_COUNT),  BUFFER_ARGUMENT(buffers[2]),
                                        BUFFER_ARGUMENT(buffers[3])};
    CommandList commands = {.output = {buffers[3], 0, record_bytes, record_bytes, 1}};
    for (size_t i = 0; i < plan->kernel_count; i++)
        command_list_add_launch(&commands, session_get_summary_program(session),
                                plan->kernels[i].name,
                                summary_count_groups(&plan->kernels[i], CHUNK_COUNT),
                                SUMMARY_GROUP_SIZE, arguments, G_N_ELEMENTS(arguments));
    channel_run_commands(channel, &commands, &fault);
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        channel_release_buffer(channel, buffers[i], &fault);
    assert_string_equal(fault.detail, "");
    return channel_get_memory(channel);
}

typedef struct {
    size_t output_count;
    GByteArray *bytes; // the values of the completed nets, and then the accumulator's encoding
} ChunkTrace;

static void append_net(void *context, const double *const *columns) {
    const ChunkTrace *trace = context;
    for (size_t i = 0; i < trace->output_count; i++)
        g_byte_array_append(trace->bytes, (const void *)columns[i], sizeof(double));
}

// Adds the chunk at `values`, whose columns are `stride` apart, on the CPU.
static void add_chunk_rows(const SummaryCase *test, Accumulator *accumulator, const double *values,
                           size_t stride, ChunkTrace *trace) {
    const size_t column_count = estimator_count_members(&test->config) * test->config.output_count;
    double *blocks = g_aligned_alloc(column_count * BLOCK_POINTS, sizeof(double), BLOCK_ALIGNMENT);
    g_autofree double **columns = g_new(double *, column_count);
    for (size_t row = 0; row < test->chunk_row_count; row += BLOCK_POINTS) {
        for (size_t i = 0; i < column_count; i++)
            columns[i] = memcpy(blocks + i * BLOCK_POINTS, values + i * stride + row,
                                BLOCK_POINTS * sizeof(double));
        assert_true(accumulator_add_rows(accumulator, columns, BLOCK_POINTS));
        const double *const *nets;
        if (accumulator_get_completed_nets(accumulator, &nets))
            append_net(trace, nets);
    }
    accumulator_finish(accumulator);
    g_aligned_free(blocks);
}

static void check_case(const SummaryCase *test) {
    const EstimatorConfig *config = &test->config;
    g_autoptr(SummaryPlan) plan = summary_plan_new(config, test->chunk_row_count);
    assert_non_null(plan);
    const size_t row_count = test->chunk_row_count, stride = CHUNK_COUNT * row_count;
    const size_t column_count = estimator_count_members(config) * config->output_count;
    g_autofree double *values = g_new0(double, plan->column_count *stride);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < column_count * stride; i++)
        values[i] = draw_value(random, i / stride % config->output_count % SPREAD_COUNT,
                               row_count * estimator_count_members(config));
    bool is_spoiled[CHUNK_COUNT] = {};
    for (size_t chunk = 0; test->spoil_chunk && chunk < CHUNK_COUNT; chunk++)
        is_spoiled[chunk] = test->spoil_chunk(
            chunk, values + (column_count - 1) * stride + chunk * row_count, row_count);

    const char *records = run_kernels(plan, values, test->first_row);
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++) {
        uint64_t first_row = test->first_row + chunk * row_count;
        g_autoptr(Accumulator) actual = accumulator_new(config, first_row);
        g_autoptr(Accumulator) expected = accumulator_new(config, first_row);
        g_autoptr(GByteArray) actual_bytes = g_byte_array_new();
        g_autoptr(GByteArray) expected_bytes = g_byte_array_new();
        bool is_added =
            accumulator_add_summary(actual, plan, records + chunk * plan->record_bytes, append_net,
                                    &(ChunkTrace){config->output_count, actual_bytes});
        assert_int_equal(is_added, !is_spoiled[chunk]);
        if (is_added)
            add_chunk_rows(test, expected, values + chunk * row_count, stride,
                           &(ChunkTrace){config->output_count, expected_bytes});
        accumulator_encode(actual, actual_bytes);
        accumulator_encode(expected, expected_bytes);
        assert_int_equal(actual_bytes->len, expected_bytes->len);
        assert_memory_equal(actual_bytes->data, expected_bytes->data, actual_bytes->len);
    }
}

static const ControlVariate CONTROLS[] = {
    {0, 1, 1e9, 0.3}, {2, 1, 1e9 + 0.5, -2}, {0, 3, 0.2, 1.5}, {4, 1, 0, NAN}};

static void test_samples_and_pairs(void **) {
    // Ten series have co-moments both inside and outside tiles. Few units have four power sums.
    for (UnitKind unit = UNIT_SAMPLE; unit <= UNIT_PAIR; unit++) {
        check_case(&(SummaryCase){{unit, 1 << 19, .output_count = 10}, 2048, .first_row = 6144});
        check_case(
            &(SummaryCase){{unit, 1ULL << 40, .output_count = 1}, 512, .first_row = 1ULL << 33});
        check_case(&(SummaryCase){{unit, 3000001, .output_count = 5, .hidden_count = 1,
                                   .controls = CONTROLS, .control_count = 4},
                                  .chunk_row_count = 4096});
    }
}

static void test_nets(void **) {
    for (uint64_t points = BLOCK_POINTS; points <= 8192; points *= 2)
        check_case(&(SummaryCase){{UNIT_NET, 2000, points, .output_count = 5, .controls = CONTROLS,
                                   .control_count = 4, .pilot = points == 1024},
                                  2048,
                                  .first_row = 2 * 2048});
}

static void test_sensitivity(void **) {
    check_case(&(SummaryCase){
        {UNIT_SAMPLE, 1 << 20, .output_count = 5, .hidden_count = 1, .sensitivity_count = 3},
        .chunk_row_count = 2048});
    check_case(&(SummaryCase){{UNIT_NET, 16, 1 << 16, .output_count = 2, .sensitivity_count = 1},
                              1024,
                              .first_row = 63 << 10});
}

static void test_quantiles(void **) {
    static const double probabilities[] = {0.99, 0.5, 0.001};
    EstimatorConfig config = {UNIT_SAMPLE, 1 << 24, .output_count = 4, .quantiles = probabilities,
                              .quantile_count = 3};
    check_case(&(SummaryCase){config, .chunk_row_count = 1 << 16}); // two slices in a chunk
    config.unit = UNIT_PAIR;
    config.shortfall_count = 1;
    check_case(&(SummaryCase){config, 4096, .first_row = (1 << 19) - 8192}); // across a group's end
    config.unit = UNIT_NET;
    config.points = 1024;
    check_case(&(SummaryCase){config, .chunk_row_count = 512});
}

static bool spoil_one_value(size_t chunk, double *values, size_t count) {
    static const double spoilers[CHUNK_COUNT] = {NAN, 0, -INFINITY, 1e200, INFINITY};
    values[count - 1 - 500 * chunk] = spoilers[chunk];
    return spoilers[chunk] != 0;
}

static bool spoil_first_block(size_t chunk, double *values, size_t) {
    for (size_t i = 0; chunk == 2 && i < BLOCK_POINTS; i++)
        values[i] *= 0x1p-200;
    return chunk == 2;
}

static bool is_across_groups(size_t chunk, double *, size_t) {
    return chunk == 2;
}

static void test_irregular_chunks_are_rejected(void **) {
    const EstimatorConfig configs[] = {
        {UNIT_SAMPLE, 1 << 20, .output_count = 1, .quantiles = (double[]){0.5},
         .quantile_count = 1},
        {UNIT_NET, 1 << 10, 1024, .output_count = 1},
        {UNIT_PAIR, 1 << 20, .output_count = 2},
        {UNIT_SAMPLE, 1 << 20, .output_count = 2, .hidden_count = 1, .sensitivity_count = 2},
    };
    for (size_t i = 0; i < 3; i++)
        check_case(&(SummaryCase){configs[i], 4096, 0, spoil_one_value});
    for (size_t i = 0; i < 2; i++)
        check_case(&(SummaryCase){configs[i], 4096, 0, spoil_first_block});
    EstimatorConfig sensitivity = configs[3];
    sensitivity.hidden_count = 0;
    check_case(&(SummaryCase){sensitivity, 4096, 0, spoil_one_value});
    sensitivity.units = 32 * 9000;
    check_case(&(SummaryCase){sensitivity, 2048, 4096, is_across_groups});
}

static int open_device(void **) {
    static DeviceCounters counters;
    DeviceFault fault;
    g_autoptr(Driver) driver = driver_start(&fault);
    session = driver ? session_open(driver, 0, TIMEOUT_SECONDS, &counters, &fault) : nullptr;
    if (!session)
        print_error("%s\n", fault.detail);
    return !session;
}

static int close_device(void **) {
    session_free(session);
    return 0;
}

int main(int, char **argv) {
    if (g_strcmp0(argv[1], DRIVER_COMMAND) == 0)
        driver_serve_requests();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_samples_and_pairs),
        cmocka_unit_test(test_nets),
        cmocka_unit_test(test_sensitivity),
        cmocka_unit_test(test_quantiles),
        cmocka_unit_test(test_irregular_chunks_are_rejected),
    };
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return !kernels_init(&(Error){}) || cmocka_run_group_tests(tests, open_device, close_device);
}
