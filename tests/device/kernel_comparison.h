// Runs generated kernels on the first OpenCL device, and compares them with the interpreter.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <inttypes.h>

#include "backend/opencl/source/kernel_source.h"
#include "unit/backend/comparison.h"

typedef struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    GHashTable *kernels; // by source text
} TestDevice;

static inline const TestDevice *get_test_device() {
    static TestDevice test_device;
    if (test_device.context)
        return &test_device;
    cl_platform_id platform;
    assert_int_equal(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
    assert_int_equal(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &test_device.device, nullptr),
                     CL_SUCCESS);
    test_device.context =
        clCreateContext(nullptr, 1, &test_device.device, nullptr, nullptr, nullptr);
    test_device.queue = clCreateCommandQueue(test_device.context, test_device.device, 0, nullptr);
    test_device.kernels = g_hash_table_new(g_str_hash, g_str_equal);
    return &test_device;
}

static inline cl_kernel get_compiled_kernel(const char *text) {
    const TestDevice *device = get_test_device();
    cl_kernel kernel = g_hash_table_lookup(device->kernels, text);
    if (kernel)
        return kernel;
    cl_program program = clCreateProgramWithSource(device->context, 1, &text, nullptr, nullptr);
    if (clBuildProgram(program, 0, nullptr, "-cl-std=CL1.2", nullptr, nullptr) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device->device, CL_PROGRAM_BUILD_LOG, sizeof log, log,
                              nullptr);
        fail_msg("The kernel does not compile: %s", log);
    }
    kernel = clCreateKernel(program, KERNEL_ENTRY_POINT, nullptr);
    clReleaseProgram(program);
    g_hash_table_insert(device->kernels, g_strdup(text), kernel);
    return kernel;
}

typedef struct {
    uint64_t first;
    uint32_t count;
} TestBlocks;

// Returns the columns of `blocks`. Two work-groups share the tasks.
static inline double *run_on_device(const KernelSource *source, TestBlocks blocks) {
    const TestDevice *device = get_test_device();
    cl_kernel kernel = get_compiled_kernel(source->text);
    size_t data_size, group_size = source->group_size, item_count = 2 * group_size;
    void *data = (void *)g_bytes_get_data(source->data, &data_size);
    cl_ulong stride = (cl_ulong)blocks.count * BLOCK_POINTS;
    size_t size = source->column_count * stride * sizeof(double);
    cl_mem buffers[] = {
        clCreateBuffer(device->context, CL_MEM_COPY_HOST_PTR, data_size, data, nullptr),
        clCreateBuffer(device->context, 0, size, nullptr, nullptr),
        clCreateBuffer(device->context, 0, 2 * source->group_scratch_bytes + 1, nullptr, nullptr)};
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]);
    clSetKernelArg(kernel, 1, sizeof blocks.first, &blocks.first);
    clSetKernelArg(kernel, 2, sizeof blocks.count, &blocks.count);
    clSetKernelArg(kernel, 3, sizeof(cl_mem), &buffers[1]);
    clSetKernelArg(kernel, 4, sizeof stride, &stride);
    clSetKernelArg(kernel, 5, sizeof(cl_mem), &buffers[2]);
    assert_int_equal(clEnqueueNDRangeKernel(device->queue, kernel, 1, nullptr, &item_count,
                                            &group_size, 0, nullptr, nullptr),
                     CL_SUCCESS);
    double *values = g_malloc(size);
    assert_int_equal(
        clEnqueueReadBuffer(device->queue, buffers[1], true, 0, size, values, 0, nullptr, nullptr),
        CL_SUCCESS);
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        clReleaseMemObject(buffers[i]);
    return values;
}

typedef struct {
    const KernelRequest *request;
    PointCursor *cursor;
    uint64_t first_row;
    unsigned member;
} DrawContext;

static inline void draw_points(void *data, uint32_t coordinate, size_t first, size_t count,
                               double *out) {
    const DrawContext *context = data;
    const KernelRequest *request = context->request;
    if (request->map_coordinate)
        coordinate = request->map_coordinate(request->map_context, context->member, coordinate);
    points_draw(context->cursor, coordinate, context->first_row + first, count, out);
}

// Returns the same columns as run_on_device.
static inline double *run_on_interpreter(const KernelRequest *request, TestBlocks blocks) {
    g_autoptr(Executable) executable = backend_compile(request->program);
    g_autoptr(Executor) executor =
        executor_new(executable, &(ExecutorOptions){request->mirrors, request->parameters});
    g_autoptr(PointCursor) cursor = point_cursor_new(request->points);
    size_t output_count = program_count_outputs(request->program);
    unsigned member_count = request->mirrors          ? 2
                            : request->map_coordinate ? request->member_count
                                                      : 1;
    double *values = g_new(double, member_count * output_count * blocks.count * BLOCK_POINTS);
    for (unsigned member = 0; member < member_count; member++) {
        for (size_t block = 0; block < blocks.count; block++) {
            DrawContext context = {request, cursor, (blocks.first + block) * BLOCK_POINTS, member};
            executor_evaluate(executor, BLOCK_POINTS,
                              &(ExecutorHooks){.draw = draw_points, .context = &context});
            for (size_t k = 0; k < output_count; k++)
                memcpy(values + ((member * output_count + k) * blocks.count + block) * BLOCK_POINTS,
                       executor_get_output(executor, k, request->mirrors ? member : 0),
                       BLOCK_POINTS * sizeof *values);
        }
    }
    return values;
}

typedef struct {
    size_t computed_count; // of the values that are not NaN on the device
    size_t deferred_count; // of those that are NaN only on the device
} ComparisonCounts;

// Asserts that each value of `blocks` on the device has the interpreter's bits, or is NaN.
static inline ComparisonCounts assert_kernel_matches(const KernelRequest *request,
                                                     TestBlocks blocks) {
    const char *unsupported_feature;
    g_autoptr(KernelSource) source = kernel_source_new(request, &unsupported_feature);
    if (!source)
        fail_msg("Not supported: %s", unsupported_feature);
    g_autofree double *actual = run_on_device(source, blocks);
    g_autofree double *expected = run_on_interpreter(request, blocks);
    size_t row_count = (size_t)blocks.count * BLOCK_POINTS;
    ComparisonCounts counts = {};
    for (size_t i = 0; i < source->column_count * row_count; i++) {
        if (!isnan(actual[i]) && !have_same_bits(actual[i], expected[i]))
            fail_msg("Column %zu of row %zu, with %" PRIu64 " points, is %a; expected %a",
                     i / row_count, blocks.first * BLOCK_POINTS + i % row_count,
                     point_set_get_info(request->points)->spec.points, actual[i], expected[i]);
        counts.computed_count += !isnan(actual[i]);
        counts.deferred_count += isnan(actual[i]) && !isnan(expected[i]);
    }
    return counts;
}
